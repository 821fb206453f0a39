// --input, --output and --grads.
#pragma once

#include "runtime/executor/Batch.h"
#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

struct SingleBatchOptions {
  std::string input;
  std::string output;
  bool grads = false;
};

Status runSingleBatch(const CommonOptions &common, const SingleBatchOptions &options);

/// Warns of tensors that the plan has no use for.
Result<Batch> readBatch(const PlanFile &plan, const std::string &path);

} // namespace hlx
