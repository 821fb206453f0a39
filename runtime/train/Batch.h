// One batch of a model's inputs, outside a training loop.
#pragma once

#include "runtime/executor/Session.h"

namespace hlx {

struct Batch {
  NamedTensors inputs;
  /// The file's tensors that are no input of the plan.
  std::vector<std::string> unknownNames;

  /// Checks the shapes and types of the inputs that a safetensors file has.
  static Result<Batch> read(const PlanFile &plan, const std::string &path);

  /// Fails if the session's entries read one of the model's inputs that the batch lacks.
  Status checkComplete(const Session &session) const;
};

} // namespace hlx
