#include "runtime/tensor/Encodings.h"

#include "runtime/support/Parallel.h"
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
    // These come from GGUF files, and nothing is quantised to them.
    {"q2_k", ElementType::Q2_K},
    {"q3_k", ElementType::Q3_K},
    {"q4_1", ElementType::Q4_1},
    {"q5_0", ElementType::Q5_0},
    {"q5_1", ElementType::Q5_1},
    {"iq4_nl", ElementType::IQ4_NL},
    {"iq4_xs", ElementType::IQ4_XS},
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

Shape WeightEncoding::storedShape(Shape shape) const {
  if (isBlockType(storedType))
    shape.back() = int64_t(storedBytes(storedType, shape.back()));
  return shape;
}

Shape WeightEncoding::decodedShape(Shape stored) const {
  if (auto length = int64_t(blockLength(storedType)); length > 1 && !stored.empty())
    stored.back() = stored.back() / int64_t(storedBytes(storedType, length)) * length;
  return stored;
}

Result<EncodedWeight> WeightEncoding::encode(const HostTensor &weight, const Shape &scaleShape) const {
  if (hasChannelScales)
    return toScaledFloat8(weight, scaleShape);
  HLX_ASSIGN(HostTensor stored, weight.convertedTo(storedType));
  if (storedType == ElementType::F16 && !std::ranges::all_of(stored.toFloats(), isFinite))
    return Status::error("it holds a value beyond f16's range");
  return EncodedWeight{stored};
}

HostTensor applyScales(const HostTensor &stored, const HostTensor &scales) {
  std::vector<float> values = stored.toFloats(), factors = scales.toFloats();
  int64_t columns = stored.shape.back(), columnsOfScale = columns / scales.shape.back();
  parallelFor(stored.rowCount(), [&](size_t row) {
    int64_t firstScale = 0, stride = scales.shape.back();
    for (int64_t axis = std::ssize(stored.shape) - 2, rest = int64_t(row); axis >= 0; --axis) {
      firstScale += rest % stored.shape[axis] / (stored.shape[axis] / scales.shape[axis]) * stride;
      stride *= scales.shape[axis];
      rest /= stored.shape[axis];
    }
    for (int64_t column = 0; column < columns; ++column)
      values[row * columns + column] *= factors[firstScale + column / columnsOfScale];
  });
  return {ElementType::F32, stored.shape, SharedBytes::adopt(std::move(values))};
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
