#include "runtime/data/TensorDataset.h"

#include "runtime/plan/PackingProtocol.h"
#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {
namespace {

Status checkIntegers(const HostTensor &tensor, const BatchInput &input, bool isClassLabels) {
  if (isFloatType(tensor.type))
    return Status::error("is ", typeName(tensor.type), ", but the model takes integers");
  const int64_t count = tensor.size();
  const double low = input.indexLimit > 0 || input.type == ElementType::U32 ? 0 : INT32_MIN;
  const double high = input.indexLimit > 0 ? input.indexLimit - 1 : input.type == ElementType::U32 ? 1 : INT32_MAX;
  for (int64_t i = 0; i < count; ++i)
    if (double value = tensor.at(i); (value < low || value > high) && !(isClassLabels && value == step::kIgnoredLabel))
      return Status::error("has the value ", formatted("%.0f", value), " in example ",
                           tensor.shape.empty() ? 0 : i / (count / tensor.shape[0]),
                           ", which is out of range: ", formatted("%.0f to %.0f", low, high),
                           isClassLabels ? ", or -100 to ignore it" : "");
  return {};
}

/// Whether `rows` entries along the tensor's first axis make up the input. Axes may be merged or added, but not
/// swapped.
bool holdsExamples(const Shape &stored, const Shape &input, int64_t rows) {
  if (stored.empty() || input.empty())
    return false;
  if (stored.size() == input.size())
    return input[0] == rows && std::ranges::equal(std::span(stored).subspan(1), std::span(input).subspan(1));
  return elementCount(input) % rows == 0 && elementCount(std::span(stored).subspan(1)) == elementCount(input) / rows;
}

} // namespace

std::span<const std::byte> ExampleTensors::Column::row(uint64_t example) const {
  const size_t bytes = rowElements * elementBytes(tensor.type);
  return tensor.data.bytes.subspan(isShared ? 0 : example * bytes, bytes);
}

class ExampleTensors::Slice final : public Dataset {
public:
  Slice(ExampleTensors source, uint64_t begin, uint64_t end) : source(std::move(source)), begin(begin), end(end) {}

  uint64_t size() const override { return end - begin; }

  ExampleSize measure(Example example) const override {
    ExampleSize size{source.tokensPerExample, 1};
    if (labels)
      size.labels = labels->rowElements;
    if (labels && labels->isClassLabels)
      for (int64_t i = 0; i < labels->rowElements; ++i)
        size.labels -= labels->tensor.at((begin + example) * labels->rowElements + i) == step::kIgnoredLabel;
    return size;
  }

  Status fill(Example example, int64_t row, bool isFiller, Batch batch) const override {
    for (size_t i = 0; i < source.columns.size(); ++i) {
      const Column &column = source.columns[i];
      if (column.isShared && row > 0)
        continue;
      std::byte *target = batch[i].data() + row * column.rowElements * elementBytes(column.batchType);
      if (isFiller && column.isClassLabels)
        std::fill_n(reinterpret_cast<int32_t *>(target), column.rowElements, step::kIgnoredLabel);
      else
        HLX_TRY(convertElements(column.tensor.type, column.row(begin + example), column.batchType, target));
    }
    return {};
  }

private:
  ExampleTensors source;
  uint64_t begin, end;
  const Column *labels = source.labelColumn ? &source.columns[*source.labelColumn] : nullptr;
};

Result<ExampleTensors> ExampleTensors::match(const NamedTensors &tensors, std::span<const BatchInput> inputs,
                                             const std::string &name, const Notify &notify) {
  const int64_t rows = batchRows(inputs);
  ExampleTensors result;
  const BatchInput *counted = nullptr;
  for (const BatchInput &input : inputs) {
    auto fail = [&](const auto &...cause) {
      return Status::error(printable(name), ": the tensor ", inQuotes(input.name), " ", cause...);
    };
    if (input.name == step::kRecordStarts) { // Each example is one record.
      const HostTensor zeros = HostTensor::fromInts(input.shape, std::vector<int32_t>(elementCount(input.shape)));
      result.columns.push_back({zeros, input.type, true, false, zeros.size()});
      continue;
    }
    auto found = tensors.find(input.name);
    if (found == tensors.end())
      return fail("is missing; the model takes it as ", describeShape(input.shape));
    const HostTensor &tensor = found->second;
    const bool isLabels = step::isLabels(input.name), isShared = !holdsExamples(tensor.shape, input.shape, rows);
    if (isShared && (isLabels || tensor.shape != input.shape))
      return fail("is ", describeShape(tensor.shape), ", but the model takes ", describeShape(input.shape),
                  ", and only the first axis, the example, may differ");
    if (!isShared && counted && std::cmp_not_equal(tensor.shape[0], result.exampleCount))
      return fail("has ", tensor.shape[0], " examples, but ", inQuotes(counted->name), " has ", result.exampleCount);

    const Column column{tensor, input.type, isShared, isLabels && input.type == ElementType::I32,
                        elementCount(input.shape) / (isShared ? 1 : rows)};
    if (!isFloatType(input.type))
      if (Status status = checkIntegers(tensor, input, column.isClassLabels); !status.ok())
        return fail(status.message());
    if (!isShared && !counted) {
      counted = &input;
      result.exampleCount = tensor.shape[0];
      result.tokensPerExample = isFloatType(input.type) ? 1 : column.rowElements;
    }
    // With pairs, the loss is a mean over the examples.
    if (isLabels && !tensors.contains(joined(step::kRejectedPrefix, step::kLabels)))
      result.labelColumn = result.columns.size();
    result.columns.push_back(column);
  }
  if (result.exampleCount == 0)
    return Status::error(printable(name), ": the file holds no examples");
  for (const auto &entry : tensors)
    if (std::ranges::find(inputs, entry.first, &BatchInput::name) == inputs.end())
      notify(joined(printable(name), ": the tensor ", inQuotes(entry.first), " is not used: no input has its name"));
  return result;
}

std::unique_ptr<Dataset> ExampleTensors::slice(uint64_t begin, uint64_t end) const {
  return std::make_unique<Slice>(*this, begin, end);
}

} // namespace hlx::data
