#pragma once

#include "runtime/data/Dataset.h"

namespace hlx::data {

/// The tensors of a safetensors file, matched with the model's inputs by name. Their first axis is the example.
class ExampleTensors {
public:
  /// Checks the shapes, and that every index and label is in range.
  static Result<ExampleTensors> match(const NamedTensors &tensors, std::span<const BatchInput> inputs,
                                      const std::string &name, const Notify &notify);

  uint64_t size() const { return exampleCount; }
  std::unique_ptr<Dataset> slice(uint64_t begin, uint64_t end) const;

private:
  struct Column {
    HostTensor tensor;
    ElementType batchType;
    /// Whether the tensor is the whole input, the same for every batch, such as a causal mask.
    bool isShared;
    bool isClassLabels;
    /// The elements of one example, or all of them if shared.
    int64_t rowElements;

    std::span<const std::byte> row(uint64_t example) const;
  };
  class Slice;

  std::vector<Column> columns;
  std::optional<size_t> labelColumn;
  uint64_t exampleCount = 0;
  uint64_t tokensPerExample = 1;
};

} // namespace hlx::data
