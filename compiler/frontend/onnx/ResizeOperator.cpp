// Resize, one axis at a time: each output is a weighted sum of a few inputs, with weights known at compile time.
#include "compiler/frontend/onnx/Operators.h"

#include <numeric>

namespace hlx::importer {
namespace {

struct ResizedAxis {
  int64_t axis, from, to;
  double scale;
  /// The region of interest, as shares of the axis.
  double start = 0, end = 1;
};

class Resizer {
public:
  explicit Resizer(Call &call)
      : call(call), mode(call.choice("mode", {"nearest", "linear", "cubic"})),
        transform(call.choice("coordinate_transformation_mode",
                              {"half_pixel", "half_pixel_symmetric", "asymmetric", "pytorch_half_pixel",
                               "align_corners", "tf_half_pixel_for_nn", kCrop})),
        rounding(call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubicSlope(call.real("cubic_coeff_a", -0.75)) {}

  Value run() {
    Value result = mode == "nearest" ? call.input(0) : call.toFloats(call.numbers(0));
    require(sizeOf(result) > 0, "the input is empty");
    for (const ResizedAxis &axis : readAxes())
      if (axis.from != axis.to || axis.scale != 1 || axis.start != 0 || axis.end != 1)
        result = resize(result, axis);
    return call.convert(result, elementOf(call.input(0)));
  }

private:
  static constexpr StringRef kCrop = "tf_crop_and_resize";

  bool isGiven(size_t input) const { return call.has(input) && sizeOf(call.input(input)) > 0; }

  SmallVector<ResizedAxis> readAxes() {
    ArrayRef<int64_t> shape = shapeOf(call.input(0));
    Dims axes =
        Call::checkedAxes(call.integers("axes", SIZE_MAX).value_or(axisRange(0, std::ssize(shape))), std::ssize(shape));
    require(isGiven(2) != isGiven(3), "it needs either scales or sizes");
    const Elements &numbers = call.known(isGiven(2) ? 2 : 3);
    require(numbers.size() == axes.size(), "it needs a scale or a size for each axis");
    Elements scales = numbers;
    if (isGiven(3))
      for (auto [scale, axis] : llvm::zip(scales, axes))
        scale /= double(shape[axis]);
    StringRef policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (isGiven(3) && policy != "stretch")
      scales.assign(scales.size(), policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));

    SmallVector<ResizedAxis> resized;
    for (auto [index, axis] : llvm::enumerate(axes)) {
      // Scales are f32, and so is their product in the runtimes.
      double exact = scales[index] * double(shape[axis]), size = std::floor(isGiven(3) ? exact + 0.5 : float(exact));
      require(size >= 1 && size < double(kMaxAxisLength), "axis ", axis, " cannot take the size ", size);
      resized.push_back({axis, shape[axis], int64_t(size), scales[index]});
      if (transform == "align_corners" && std::abs(exact - size) > 1e-3)
        mlir::emitWarning(call.location) << "with align_corners and a scale that gives no whole size, ONNX aligns the "
                                            "unrounded size and PyTorch the rounded one; resize to a size instead";
      if (transform == kCrop) {
        const Elements &region = call.known(1);
        require(region.size() == 2 * axes.size(), "the region needs a start and an end for each axis");
        resized.back().start = region[index];
        resized.back().end = region[index + axes.size()];
      }
    }
    return resized;
  }

  double sourceOf(const ResizedAxis &axis, double x) const {
    auto last = double(axis.from - 1);
    double exactSize = axis.scale * double(axis.from);
    // Scales are f32, so 11 / 1.1 must not fall short of 10.
    if (transform == "asymmetric" || transform == "tf_half_pixel_for_nn")
      return float((transform == "asymmetric" ? x : x + 0.5) / axis.scale);
    if (transform == "align_corners")
      return axis.to == 1 ? 0 : x * last / (exactSize - 1);
    if (transform == kCrop)
      return last * (axis.start + (axis.end - axis.start) * (axis.to == 1 ? 0.5 : x / double(axis.to - 1)));
    if (transform == "pytorch_half_pixel" && axis.to == 1)
      return 0;
    double shift = transform == "half_pixel_symmetric" ? double(axis.from) / 2 * (1 - double(axis.to) / exactSize) : 0;
    return shift + (x + 0.5) / axis.scale - 0.5;
  }

  double nearest(const ResizedAxis &axis, double x) const {
    // Opset 10 has no choice of rounding, and its tests round up where an axis shrinks.
    if (call.node.opset == 10 && axis.scale < 1)
      return std::ceil(x);
    if (rounding.starts_with("round"))
      return rounding == "round_prefer_floor" ? std::ceil(x - 0.5) : std::floor(x + 0.5);
    return rounding == "floor" ? std::floor(x) : std::ceil(x);
  }

  double weightAt(double distance) const {
    double x = std::abs(distance), a = cubicSlope;
    if (mode == "linear")
      return std::max(1 - x, 0.0);
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
  }

  Value resize(Value input, const ResizedAxis &axis) {
    constexpr double kMaxWeights = 1 << 22;
    // Antialiasing stretches the filter over all the inputs that an output covers.
    double density = call.flag("antialias") ? std::min(axis.scale, 1.0) : 1;
    double reach = std::ceil((mode == "linear" ? 1 : 2) / density), count = mode == "nearest" ? 1 : 2 * reach;
    require(count * double(axis.to) <= kMaxWeights, "axis ", axis.axis, " is too long to resize");
    auto taps = int64_t(count);
    auto last = double(axis.from - 1);
    Elements indices, weights, inside;
    for (int64_t output = 0; output < axis.to; ++output) {
      double x = sourceOf(axis, double(output));
      require(std::isfinite(x), "the region is not finite");
      inside.push_back(transform != kCrop || (x >= 0 && x <= last));
      for (int64_t tap = 0; tap < taps; ++tap) {
        double index = mode == "nearest" ? nearest(axis, x) : std::floor(x) + 1 - reach + double(tap);
        indices.push_back(std::clamp(index, 0.0, last));
        weights.push_back(call.flag("exclude_outside") && index != indices.back() ? 0
                                                                                  : weightAt((index - x) * density));
      }
      double total = std::accumulate(weights.end() - taps, weights.end(), 0.0);
      for (double &weight : llvm::MutableArrayRef(weights).take_back(taps))
        weight = total == 0 ? 0 : weight / total;
    }

    Dims trailing(rankOf(input) - axis.axis - 1, 1);
    Value result;
    if (mode == "nearest") {
      result = call.take(input, axis.axis, call.constant(call.getI32Type(), {axis.to}, indices));
    } else {
      result = call.take(input, axis.axis, call.constant(call.getI32Type(), {axis.to, taps}, indices));
      result = call.mul(result, call.constant(call.getF32Type(), joinDims({axis.to, taps, trailing}), weights));
      result = call.sum(result, {axis.axis + 1});
    }
    if (!llvm::is_contained(inside, 0))
      return result;
    return call.select(call.constant(call.getI1Type(), joinDims({axis.to, trailing}), inside), result,
                       call.real("extrapolation_value", 0));
  }

  Call &call;
  StringRef mode, transform, rounding;
  double cubicSlope;
};

const Operator kResizeOperators[] = {
    {"Resize", [](Call &call) { return Resizer(call).run(); },
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode"},
};

} // namespace

ArrayRef<Operator> resizeOperators() { return kResizeOperators; }

} // namespace hlx::importer
