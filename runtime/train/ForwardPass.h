#pragma once

#include "runtime/train/BatchStep.h"

namespace hlx::train {

/// The output that holds a model's answers: its first that is not a loss. Its first axis counts examples.
Result<const plan::Tensor *> findAnswers(const PlanFile &plan);

/// Runs a model on a dataset, in order and without dropout.
class ForwardPass {
public:
  /// `inputs` are those that the dataset fills, which may include labels that the plan does not take.
  ForwardPass(Session session, const data::Dataset &dataset, std::vector<data::BatchInput> inputs)
      : session(std::move(session)), dataset(dataset), filled(std::move(inputs)) {}

  /// Gets the answers of a batch, of whose rows the first `examples` count.
  using Handler = std::function<Status(const HostTensor &answers, int64_t examples)>;
  Status run(const Handler &onBatch);

  /// An input of the batch that the handler has. It must be one of `inputs`.
  HostTensor input(std::string_view name) const;

private:
  Session session;
  const data::Dataset &dataset;
  HostBatch filled;
};

struct RowSummary {
  int64_t likeliest;
  /// A class's log-probability is its logit less this.
  double logSumExp;
};

/// Fails unless the logits are sound.
Result<RowSummary> summarizeLogits(std::span<const float> logits, const plan::Program &program);
/// The values of an F32 tensor.
std::span<const float> floatsIn(const HostTensor &tensor);

} // namespace hlx::train
