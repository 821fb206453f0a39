#include "runtime/executor/Overflow.h"

#include "runtime/executor/Encoding.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

#include <cmath>

namespace hlx {
namespace {

/// Converts a few values at a time, since logits can take gigabytes.
bool allRuns(const HostTensor &tensor, int64_t runLength, bool (*holds)(std::span<const float>)) {
  if (!isFloatType(tensor.type) || tensor.size() == 0)
    return true;
  const size_t width = elementBytes(tensor.type);
  std::vector<float> run;
  for (int64_t first = 0, size = tensor.size(); first < size; first += runLength) {
    run.resize(std::min(runLength, size - first));
    const Status converted = convertElements(tensor.type, tensor.data.bytes.subspan(first * width, run.size() * width),
                                             ElementType::F32, reinterpret_cast<std::byte *>(run.data()));
    if (!converted.ok() || !holds(run))
      return false;
  }
  return true;
}

bool areFinite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

} // namespace

bool isSoundRow(std::span<const float> row) {
  return std::ranges::all_of(row, [](float value) { return value < INFINITY; }) &&
         std::ranges::any_of(row, [](float value) { return value > -INFINITY; });
}

bool isSound(const HostTensor &tensor) {
  return allRuns(tensor, tensor.shape.empty() ? 1 : tensor.shape.back(), isSoundRow);
}

bool isFinite(const HostTensor &tensor) { return allRuns(tensor, 1 << 12, areFinite); }

bool computesInFloat16(const plan::Program &program) {
  return (program.features() & plan::Feature::Float16) != plan::Feature::NONE;
}

std::string float16Advice(const plan::Program &program) {
  if (!computesInFloat16(program))
    return "";
  return joined("; target ", printable(program.target()->string_view()),
                " computes in f16, which overflows above 65,504, so try the target portable");
}

Status checkOverflow(const Session &session, const plan::Tensor &output, const HostTensor &value) {
  const bool isLoss = nameOf(output) == step::kLoss;
  const bool mayHaveOverflowed = !isInternal(output) && computesInFloat16(session.program());
  if (output.role() != plan::Role::Output || !(isLoss || mayHaveOverflowed) || isSound(value))
    return {};
  return Status::error("the ", isLoss ? "loss" : describeTensor(output), " is not finite",
                       float16Advice(session.program()));
}

} // namespace hlx
