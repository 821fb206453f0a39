#pragma once

#include "runtime/train/BatchStep.h"
#include "runtime/train/mpi/ProcessGroup.h"

namespace hlx::train {

/// Measures the mean loss on held-out data, without dropout, on the same examples each time. Ranks share the work.
class Validator {
public:
  /// Takes examples at even distances if there are more than `maxBatches` hold. Zero is no limit.
  static Result<Validator> create(Session &session, const data::Dataset &dataset, uint64_t maxBatches,
                                  const mpi::ProcessGroup &group);

  uint64_t exampleCount() const { return examples; }
  Result<double> measure();

private:
  Validator(const data::Dataset &dataset, const mpi::ProcessGroup &group) : dataset(dataset), group(group) {}
  data::Dataset::Example exampleAt(uint64_t index) const;

  const data::Dataset &dataset;
  const mpi::ProcessGroup &group;
  std::vector<BatchStep> steps;
  uint64_t rows = 0, examples = 0, batches = 0;
  /// Only class labels can be ignored. With any other loss, the examples that fill the last batch count again.
  bool fillersCount = false;
};

} // namespace hlx::train
