// --input, --output and --grads.
#pragma once

#include "runtime/train/Batch.h"
#include "runtime/train/Trainer.h"
#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

struct SingleBatchOptions {
  std::string input;
  std::string output;
  bool grads = false;
};

Status runSingleBatch(const CommonOptions &common, const SingleBatchOptions &options);

/// With the plan's recipe, but for --seed and --dropout.
Result<train::Trainer> openTrainer(const CommonOptions &common, const std::shared_ptr<const PlanFile> &plan,
                                   std::vector<std::string> entries);

/// Warns of tensors that the plan has no use for.
Result<Batch> readBatch(const PlanFile &plan, const std::string &path);

} // namespace hlx
