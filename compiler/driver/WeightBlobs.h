#pragma once

#include "compiler/ir/Model.h"
#include "runtime/plan/PlanWriter.h"
#include "llvm/ADT/StringMap.h"

#include <set>

namespace hlx {

/// Gives a plan's weights their data. Each is converted only when it is written, so the model must outlive the writer.
class WeightBlobs {
public:
  /// With `sharesWeights`, frozen matrices go into a weights file.
  WeightBlobs(const Model &model, PlanWriter &writer, bool sharesWeights)
      : model(model), writer(writer), sharesWeights(sharesWeights) {}

  /// `tensor` is the whole buffer, or else one slice of a stack.
  Status attach(BufferOp buffer, plan::TensorT &tensor, std::optional<size_t> slice = std::nullopt);

  /// For the plan's table. Null if nothing is shared.
  std::unique_ptr<plan::SharedWeightsT> describeWeightsFile() const;

private:
  BlobSource encodedSource(BufferOp weight);
  void add(BufferOp buffer, plan::TensorT &tensor, BlobSource source);

  const Model &model;
  PlanWriter &writer;
  bool sharesWeights;
  /// By the symbol of their buffer. They are made with their weight, which is written before them.
  llvm::StringMap<std::shared_ptr<SharedBytes>> scales;
  /// How each shared tensor is stored, and the model's tensors that they are made from.
  std::string sharedLayout;
  std::set<std::string> sharedSources;
};

/// Whether the model has so many weights in block encodings that a plan should share them unless told otherwise.
bool hasLargeQuantisedWeights(const Model &model);

} // namespace hlx
