#pragma once

#include "runtime/support/MappedFiles.h"
#include "runtime/train/Trainer.h"
#include "runtime/train/mpi/ProcessGroup.h"

namespace hlx::train {

/// Measures the mean scores on held-out data, without dropout, on the same examples each time. Ranks share the work.
class Validator {
public:
  /// Takes examples at even distances if there are more than `maxBatches` hold. Zero is no limit. The arguments must
  /// outlive the validator.
  static Result<Validator> create(Trainer &trainer, const data::Dataset &dataset, FileWatch &files, uint64_t maxBatches,
                                  const mpi::ProcessGroup &group);

  uint64_t exampleCount() const { return examples; }
  uint64_t labelCount() const { return divisor.labels; }
  /// Of the examples that it takes. Losses can be compared only where this is the same.
  Result<std::string> checksumOfExamples() const;

  /// Gives nothing if a signal asks the process to stop meanwhile. All ranks get scores, or nothing, or a failure.
  Result<std::optional<Scores>> measure();

private:
  Validator(const Trainer &trainer, const data::Dataset &dataset, FileWatch &files, const mpi::ProcessGroup &group)
      : trainer(trainer), dataset(dataset), files(files), group(group) {}
  data::Dataset::Example exampleAt(uint64_t index) const;
  uint64_t labelsOfBatch(uint64_t batch) const;
  Status fill(BatchStep &target, uint64_t batch) const;
  /// This rank's share of the scores.
  Result<std::optional<Scores>> measureOwnBatches();

  const Trainer &trainer;
  const data::Dataset &dataset;
  FileWatch &files;
  const mpi::ProcessGroup &group;
  std::vector<BatchStep> steps;
  uint64_t rows = 0, examples = 0;
  LossDivisor divisor;
  /// Only class labels can be ignored. With any other loss, the examples that fill the last batch count again.
  bool fillersCount = false;
};

} // namespace hlx::train
