#include "runtime/executor/InitialValues.h"

#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/support/Checksum.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/RandomBits.h"

#include <cmath>
#include <numbers>

namespace hlx {

void drawNormal(uint64_t key, float mean, float stddev, std::span<float> values) {
  if (stddev == 0) {
    std::ranges::fill(values, mean);
    return;
  }
  constexpr size_t kPiece = 1 << 16;
  parallelFor((values.size() + kPiece - 1) / kPiece, [&](size_t piece) {
    size_t end = std::min(values.size(), (piece + 1) * kPiece);
    for (size_t index = piece * kPiece; index < end; index += 2) {
      // The Box-Muller transform turns two uniform numbers into two normal ones.
      uint64_t bits = randomBits(key, index / 2);
      float radius = stddev * std::sqrt(-2 * std::log(float(int64_t(bits >> 32) + 1) * 0x1p-32F));
      float angle = float(int32_t(bits)) * (std::numbers::pi_v<float> * 0x1p-31F);
      float sine = std::sin(angle), cosine = std::cos(angle);
      values[index] = mean + radius * cosine;
      if (index + 1 < end)
        values[index + 1] = mean + radius * sine;
    }
  });
}

Result<HostTensor> initialValue(const PlanFile &plan, const plan::Tensor &tensor, uint64_t seed) {
  HostTensor value{tensor.type(), shapeOf(tensor)};
  if (tensor.data()) {
    value.data = plan.read(*tensor.data());
    return value;
  }
  const plan::Initializer *initializer = tensor.initializer();
  if (!initializer) {
    value.data = SharedBytes::adopt(std::vector<std::byte>(value.size() * elementBytes(value.type)));
    return value;
  }
  // Not cleared first, so that all cores share the page faults.
  std::shared_ptr<float[]> block(new float[value.size()]);
  std::span<float> values(block.get(), value.size());
  std::string_view name = nameOf(tensor);
  if (name.starts_with(step::kReferencePrefix))
    name.remove_prefix(std::string_view(step::kReferencePrefix).size());
  drawNormal(randomBits(checksum(name), seed), initializer->mean(), initializer->stddev(), values);
  return HostTensor{ElementType::F32, value.shape, {std::as_bytes(values), block}}.convertedTo(tensor.type());
}

} // namespace hlx
