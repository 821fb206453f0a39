#pragma once

#include "compiler/ir/Model.h"
#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/interpreter/Interpreter.h"

#include <random>

namespace hlx::testing {

/// Elements by buffer symbol.
using Contents = std::map<std::string, Elements>;

/// A model for a test, with values for its inputs and weights. Its loss is a random weighted sum of its float outputs,
/// written as a penalty so that `forward` holds only what the case built.
struct Example {
  Model model;
  Contents contents;

  bool trains() const;
  plan::Loss loss() const { return trains() ? plan::Loss::Model : plan::Loss::None; }
};

/// What a case writes its `forward` entry with. Random values depend only on the order of the calls.
class Graph : public Builder {
public:
  static Example build(MLIRContext &context, llvm::function_ref<void(Graph &)> body);

  /// Floats that get a gradient.
  Value weight(ArrayRef<int64_t> shape, double low = -1, double high = 1);
  Value weightOf(ArrayRef<int64_t> shape, ArrayRef<double> values);
  /// A weight that gets none.
  Value frozen(ArrayRef<int64_t> shape, double low = -1, double high = 1);
  /// Inputs, which get none either. Integers include `high`.
  Value floats(ArrayRef<int64_t> shape, double low = -1, double high = 1);
  Value floatsOf(ArrayRef<int64_t> shape, ArrayRef<double> values);
  Value ints(ArrayRef<int64_t> shape, int64_t low, int64_t high);
  Value intsOf(ArrayRef<int64_t> shape, ArrayRef<double> values);
  Value bools(ArrayRef<int64_t> shape);
  /// A state buffer of floats that every float type holds exactly.
  BufferOp state(ArrayRef<int64_t> shape, Type element);

  void output(Value value);

private:
  Graph(Example &example, ModuleEditor &editor, EntryOp entry) : Builder(entry), example(example), editor(editor) {}

  Elements draw(ArrayRef<int64_t> shape, double low, double high);
  BufferOp addBuffer(Role role, Type element, ArrayRef<int64_t> shape, ArrayRef<double> values);

  Example &example;
  ModuleEditor &editor;
  std::mt19937_64 engine;
  int buffers = 0, outputs = 0;
  Value objective;
};

} // namespace hlx::testing
