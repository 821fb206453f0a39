#include "runtime/tensor/ScaledFloat8.h"

#include "runtime/tensor/SmallFloats.h"

namespace hlx {

Result<ScaledFloat8> toScaledFloat8(const HostTensor &weight, const Shape &scaleShape) {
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
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    return Status::error("it holds a value that is not finite");
  forEach([&](int64_t index, float &scale) { scale = std::max(scale, std::fabs(values[index])); });
  for (float &scale : scales)
    scale = std::max(scale / float(kLargestFloat8), std::numeric_limits<float>::min());

  std::vector<Float8> narrow(values.size());
  forEach([&](int64_t index, float scale) { narrow[index] = Float8::from(values[index] / scale); });
  return ScaledFloat8{{ElementType::F8_E4M3, shape, SharedBytes::adopt(std::move(narrow))},
                      HostTensor::fromFloats(scaleShape, scales)};
}

} // namespace hlx
