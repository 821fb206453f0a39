#pragma once

#include "runtime/tensor/HostTensor.h"

#include <functional>

namespace hlx::data {

/// An input of the model that the data has to fill.
struct BatchInput {
  std::string name;
  /// The type in the Batch, so never Bool, which has 32 bits there.
  ElementType type;
  Shape shape;
  /// Values must be below this, unless it is zero.
  int64_t indexLimit = 0;
};

/// The memory of each BatchInput. It may be uncached, so it is never read.
using Batch = std::span<const std::span<std::byte>>;

/// Receives what the user should know about the data, one line at a time.
using Notify = std::function<void(const std::string &)>;

struct ExampleSize {
  uint64_t tokens = 0;
  /// The labels that count in the loss.
  uint64_t labels = 0;
};

/// Examples, each one row of a batch. The example at a position of the endless training order depends on the seed and
/// the position alone, so micro-batches, ranks and resumed runs agree without sharing any state.
class Dataset {
public:
  /// A handle whose meaning is up to the dataset.
  using Example = uint64_t;

  virtual ~Dataset() = default;

  /// The number of examples in an epoch, at least one.
  virtual uint64_t size() const = 0;
  virtual Example inOrder(uint64_t position) const { return position % size(); }
  /// By default, each epoch is another permutation.
  virtual Example shuffled(uint64_t seed, uint64_t position) const;

  /// What follows the count of its records in a summary, with a space in front. May be empty.
  virtual std::string describeDetails() const { return ""; }

  /// Empty unless each example is a file of its own.
  virtual std::string fileOf(Example) const { return ""; }

  virtual ExampleSize measure(Example example) const = 0;
  /// Writes one row of every input. A filler row only pads a batch: its class labels are ignored.
  virtual Status fill(Example example, int64_t row, bool isFiller, Batch batch) const = 0;
};

/// A permutation of the numbers below `size`, which `key` chooses.
uint64_t permute(uint64_t index, uint64_t size, uint64_t key);

/// The rows of a batch: the first axis of the first input that has one.
int64_t batchRows(std::span<const BatchInput> inputs);

} // namespace hlx::data
