#pragma once

#include "compiler/frontend/onnx/Graph.h"
#include "compiler/frontend/onnx/PaddedLists.h"
#include "compiler/frontend/onnx/RangeChecks.h"
#include "compiler/frontend/onnx/Uses.h"
#include "compiler/frontend/onnx/WideIntegers.h"
#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/interpreter/Interpreter.h"
#include "llvm/ADT/MapVector.h"

#include <set>

namespace hlx::importer {

/// An ONNX value: a tensor, or a sequence of tensors whose length is known at compile time.
struct Operand {
  Value value;
  /// The type in ONNX. `value` is f32, i32 or i1.
  ElementType type = ElementType::F32;
  std::optional<std::vector<Value>> sequence;

  explicit operator bool() const { return value || sequence; }
};

/// f32, i32 or i1.
Type computeType(ElementType type, MLIRContext *context);

/// Appends the nodes of graphs to one entry.
class GraphImporter {
public:
  /// Looks up a name that the main graph's nodes and inputs do not define. It gives an empty operand for a stranger.
  using WeightLookup = std::function<Operand(const std::string &name)>;

  GraphImporter(const OnnxModel &model, ModuleEditor &editor, EntryOp entry, WeightLookup lookupWeight);

  /// The outputs of the main graph, or of a subgraph, which sees the names of the graphs around it.
  std::vector<Operand> importGraph(const Graph &graph, ArrayRef<Operand> inputs);

  /// Integers saturate, so that the ends of ONNX's slices keep their meaning.
  Value makeConstant(Builder &builder, const HostTensor &tensor);
  Value makeIntegers(Builder &builder, ArrayRef<int64_t> shape, Elements values);

  const bool fromPyTorch;
  const Uses uses;
  ModuleEditor &editor;
  EntryOp entry;
  ConstantEvaluator constants;
  PaddedLists paddedLists;
  RangeChecks checks;
  WideIntegers wideIntegers;
  /// The next values of the weights that track a batch norm's statistics, by their buffers.
  llvm::MapVector<Operation *, Value> runningStatistics;
  /// The ratios of the Dropout nodes that are in training mode.
  std::set<double> dropoutRatios;

private:
  struct Scope {
    const Graph *graph;
    llvm::StringMap<Operand> values;
  };

  void define(const std::string &name, Operand operand);
  Operand lookup(const std::string &name);
  std::vector<Operand> lookupInputs(const Node &node);
  void importNode(const Node &node);
  std::vector<Operand> runHandler(const Node &node, const std::vector<Operand> &inputs);
  std::vector<Operand> importFunctionBody(const Node &node, ArrayRef<Operand> inputs);
  [[noreturn]] void refuseUnsupported(const Node &found) const;

  const Graph &main;
  WeightLookup lookupWeight;
  std::vector<Scope> scopes;
  int64_t steps = 0;
};

} // namespace hlx::importer
