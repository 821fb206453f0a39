#include "runtime/tensor/Encodings.h"

#include "runtime/tensor/SmallFloats.h"

namespace hlx {
namespace {

constexpr WeightEncoding kEncodings[] = {
    {"f32", ElementType::F32},
    {"bf16", ElementType::BF16},
    {"f16", ElementType::F16},
    {"fp8", ElementType::F8_E4M3, true},
    {"q8_0", ElementType::Q8_0, false, "f16"},
    {"q6_k", ElementType::Q6_K, false, "q8_0"},
    {"q5_k", ElementType::Q5_K, false, "q8_0"},
    {"q4_k", ElementType::Q4_K, false, "q8_0"},
    {"q4_0", ElementType::Q4_0, false, "f16"},
};

bool isFinite(float value) { return std::isfinite(value); }

/// Scales each channel so that its largest magnitude is FP8's.
Result<EncodedWeight> toScaledFloat8(const HostTensor &weight, const Shape &scaleShape) {
  // The weight is [outer, depth, inner], and its scales are [outer, 1, inner].
  const Shape &shape = weight.shape;
  auto axis = size_t(std::ranges::mismatch(shape, scaleShape).in1 - shape.begin());
  Shape expected = shape;
  if (axis < shape.size())
    expected[axis] = 1;
  if (expected != scaleShape)
    return Status::error("scales of shape ", describeShape(scaleShape), " do not fit ", describeShape(shape));
  int64_t depth = axis < shape.size() ? shape[axis] : 1;
  int64_t inner = elementCount(std::span(shape).subspan(std::min(axis + 1, shape.size())));
  int64_t rows = weight.size() / std::max<int64_t>(inner, 1);

  std::vector<float> values = weight.toFloats(), scales(elementCount(scaleShape));
  auto forEach = [&](auto visit) {
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0, first = row / depth * inner; column < inner; ++column)
        visit(row * inner + column, scales[first + column]);
  };
  if (!std::ranges::all_of(values, isFinite))
    return Status::error("it holds a value that is not finite");
  forEach([&](int64_t index, float &scale) { scale = std::max(scale, std::fabs(values[index])); });
  for (float &scale : scales)
    scale = std::max(scale / float(kLargestFloat8), std::numeric_limits<float>::min());

  std::vector<Float8> stored(values.size());
  forEach([&](int64_t index, float scale) { stored[index] = Float8::from(values[index] / scale); });
  return EncodedWeight{{ElementType::F8_E4M3, shape, SharedBytes::adopt(std::move(stored))},
                       HostTensor::fromFloats(scaleShape, scales)};
}

} // namespace

const WeightEncoding &WeightEncoding::fitting(const Shape &shape) const {
  return fitsBlocks(storedType, shape) ? *this : findEncoding(fallback)->fitting(shape);
}

Result<EncodedWeight> WeightEncoding::encode(const HostTensor &weight, const Shape &scaleShape) const {
  if (hasChannelScales)
    return toScaledFloat8(weight, scaleShape);
  HLX_ASSIGN(HostTensor stored, weight.convertedTo(storedType));
  if (storedType == ElementType::F16 && !std::ranges::all_of(stored.toFloats(), isFinite))
    return Status::error("it holds a value beyond f16's range");
  return EncodedWeight{stored};
}

std::span<const WeightEncoding> weightEncodings() { return kEncodings; }

const WeightEncoding *findEncoding(std::string_view name) {
  const WeightEncoding *found = std::ranges::find(kEncodings, name, &WeightEncoding::name);
  return found == std::end(kEncodings) ? nullptr : found;
}

const WeightEncoding *plainEncoding(ElementType type) {
  const WeightEncoding *found = std::ranges::find(kEncodings, type, &WeightEncoding::storedType);
  return found == std::end(kEncodings) || found->hasChannelScales ? nullptr : found;
}

} // namespace hlx
