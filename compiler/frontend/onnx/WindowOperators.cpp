// Convolutions and pools, as a product or a reduction over a view of all the windows. ONNX has the channels first, and
// these compute with the channels last. Between two of them, the transposes cancel.
#include "compiler/frontend/onnx/Operators.h"

#include "compiler/ir/Windows.h"

namespace hlx::importer {
namespace {

constexpr size_t kNoInput = SIZE_MAX;

Value channelsLast(Call &call, Value tensor) { return call.moveAxis(tensor, 1, -1); }
Value channelsFirst(Call &call, Value tensor) { return call.moveAxis(tensor, -1, 1); }

Dims listOf(Call &call, const char *name, size_t length, int64_t lowest) {
  Dims values = call.integers(name, kNoInput).value_or(Dims(length, lowest));
  require(values.size() == length && llvm::all_of(values, [&](int64_t value) { return value >= lowest; }),
          "the attribute '", name, "' must have ", length, " values of at least ", lowest);
  return values;
}

StringRef paddingMode(Call &call) { return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}); }

/// The attributes for each spatial axis of the first input, with the explicit pads and without the counts.
SmallVector<Sliding> readSlidings(Call &call, ArrayRef<int64_t> kernel) {
  ArrayRef<int64_t> sizes = shapeOf(call.input(0)).drop_front(2);
  size_t rank = sizes.size();
  require(kernel.size() == rank && rank <= 3, "it needs a kernel with as many axes as the input has, three at most");
  Dims strides = listOf(call, "strides", rank, 1), dilations = listOf(call, "dilations", rank, 1);
  Dims pads = listOf(call, "pads", 2 * rank, 0);
  SmallVector<Sliding> axes;
  for (size_t axis = 0; axis < rank; ++axis)
    axes.push_back({sizes[axis], kernel[axis], strides[axis], dilations[axis], pads[axis], pads[axis + rank]});
  return axes;
}

void sharePadding(Sliding &axis, int64_t total, bool moreAfter) {
  int64_t half = llvm::divideFloorSigned(total, 2);
  axis.before = moreAfter ? half : total - half;
  axis.after = total - axis.before;
}

void countWindows(Sliding &axis, bool roundsUp) {
  int64_t room = axis.size + axis.before + axis.after - axis.span();
  require(room > (roundsUp ? -axis.stride : -1), "the kernel spans ", axis.span(),
          " elements, more than the input has");
  axis.count = (roundsUp ? llvm::divideCeilSigned(room, axis.stride) : room / axis.stride) + 1;
  if (roundsUp && (axis.count - 1) * axis.stride >= axis.size + axis.before)
    --axis.count;
}

SmallVector<Sliding> planWindows(Call &call, ArrayRef<int64_t> kernel) {
  SmallVector<Sliding> axes = readSlidings(call, kernel);
  StringRef mode = paddingMode(call);
  for (Sliding &axis : axes) {
    int64_t needed = (llvm::divideCeilSigned(axis.size, axis.stride) - 1) * axis.stride + axis.span() - axis.size;
    if (mode != "NOTSET")
      sharePadding(axis, mode == "VALID" ? 0 : std::max<int64_t>(needed, 0), mode == "SAME_UPPER");
    countWindows(axis, call.flag("ceil_mode") && mode == "NOTSET");
  }
  return axes;
}

/// No view on the way to the windows is larger than this.
void checkWindows(Value input, ArrayRef<Sliding> axes) {
  Dims shape(shapeOf(input).take_front(2));
  for (const Sliding &axis : axes) {
    shape.push_back(axis.before + axis.size + axis.overhang());
    checkShape(shape, "the padded input");
    shape.back() *= axis.taps > axis.stride || axis.dilation > 1 ? axis.taps + 2 : 1;
  }
  checkShape(shape, "the windows");
}

/// `[N, C, sizes...]` as `[N, counts..., all taps, C]`.
Value poolWindows(Call &call, Value input, ArrayRef<Sliding> axes, double fill) {
  checkWindows(input, axes);
  input = channelsLast(call, input);
  for (auto [index, axis] : llvm::enumerate(axes))
    if (axis.before + axis.overhang() > 0)
      input = call.surround(input, 1 + index, axis.before, axis.overhang(), call.splat(elementOf(input), {}, fill));
  return windowsOf(call, input, axes);
}

/// The axis of the taps in what poolWindows() gives.
constexpr int64_t kTapAxis = -2;

/// `weights` is `[M, C / groups, taps...]`.
Value convolve(Call &call, Value input, Value weights, ArrayRef<Sliding> axes) {
  int64_t groups = call.integer("group", 1), filters = shapeOf(weights)[0];
  if (groups < 1 || filters % groups != 0 || shapeOf(weights)[1] * groups != shapeOf(input)[1])
    refuse("the weights ", describe(weights), " do not suit the input ", describe(input), " in ", groups, " groups");
  auto each = [&](int64_t Sliding::*field) {
    return Dims(llvm::map_range(axes, [&](const Sliding &axis) { return axis.*field; }));
  };
  Dims shape = joinDims({shapeOf(input)[0], each(&Sliding::count), filters});
  checkWindows(input, axes);
  checkShape(shape, "the result");

  input = channelsLast(call, input);
  weights = channelsLast(call, weights);
  // With a stride, the windows' gradient is not much larger than the input's, and a convolution would multiply zeros.
  bool overlapsFully = groups == 1 && product(each(&Sliding::stride)) == 1 && product(each(&Sliding::taps)) > 1;
  Value result = overlapsFully ? call.make<ConvolutionOp>(typeOf(input).clone(shape), input, weights,
                                                          each(&Sliding::before), each(&Sliding::dilation))
                               : multiplyWindows(call, input, weights, axes, groups);
  if (call.has(2)) {
    Call::requireShape(call.floats(2), {filters}, "the bias");
    result = call.add(result, call.input(2));
  }
  return channelsFirst(call, result);
}

ArrayRef<int64_t> kernelOf(Call &call) {
  call.floatsOfRank(0, 3);
  ArrayRef<int64_t> kernel = shapeOf(call.floatsOfRank(1, 3)).drop_front(2);
  require(call.integers("kernel_shape", kNoInput).value_or(Dims(kernel)) == Dims(kernel),
          "kernel_shape is not the weights'");
  return kernel;
}

Value conv(Call &call) {
  SmallVector<Sliding> axes = planWindows(call, kernelOf(call));
  return convolve(call, call.input(0), call.input(1), axes);
}

/// A convolution of the input, spread out by the strides, with the mirrored weights.
Value convTranspose(Call &call) {
  SmallVector<Sliding> axes = readSlidings(call, kernelOf(call));
  Value input = call.input(0), weights = call.input(1);
  Dims extra = listOf(call, "output_padding", axes.size(), 0);
  std::optional<Dims> asked = call.integers("output_shape", kNoInput);
  require(!asked || asked->size() >= axes.size(), "output_shape has too few values");
  StringRef mode = paddingMode(call);
  for (auto [index, axis] : llvm::enumerate(axes)) {
    int64_t spread = (axis.size - 1) * axis.stride + 1, full = spread + axis.span() - 1 + extra[index];
    if (asked || mode.starts_with("SAME"))
      sharePadding(axis, full - (asked ? ArrayRef(*asked).take_back(axes.size())[index] : axis.size * axis.stride),
                   mode == "SAME_UPPER");
    if (axis.before < 0)
      axis.after += std::exchange(axis.before, 0);
    int64_t count = full - axis.before - axis.after, length = std::max(full, axis.before + count) + axis.span() - 1;
    require(count > 0, "the pads leave no output");
    checkShape(withSize(shapeOf(input), 2 + index, length), "the spread input");
    input = call.pad(input, 2 + index, axis.span() - 1, length, axis.stride);
    input = call.slice(input, 2 + index, axis.before, count + axis.span() - 1);
    weights = call.reverse(weights, 2 + index);
    axis = {count + axis.span() - 1, axis.taps, 1, axis.dilation, 0, 0, count};
  }
  ArrayRef<int64_t> shape = shapeOf(weights);
  int64_t groups = call.integer("group", 1);
  require(groups >= 1 && shape[0] % groups == 0, "the groups must divide the channels");
  weights = call.swapAxes(call.reshape(weights, {groups, shape[0] / groups, shape[1], -1}), 1, 2);
  weights = call.reshape(weights, joinDims({groups * shape[1], shape[0] / groups, shape.drop_front(2)}));
  return convolve(call, input, weights, axes);
}

SmallVector<Sliding> planPool(Call &call) {
  call.required<std::vector<int64_t>>("kernel_shape");
  require(rankOf(call.input(0)) >= 3 && sizeOf(call.input(0)) > 0, "the input must have rank 3 or more, and elements");
  return planWindows(call, listOf(call, "kernel_shape", rankOf(call.input(0)) - 2, 1));
}

Value averagePool(Call &call) {
  SmallVector<Sliding> axes = planPool(call);
  Value result = channelsFirst(call, call.sum(poolWindows(call, call.floats(0), axes, 0), {kTapAxis}));
  bool countsPads = call.flag("count_include_pad");
  for (auto [index, axis] : llvm::enumerate(axes)) {
    Value places = call.add(call.mul(call.iota({axis.count, axis.taps}, 0), double(axis.stride)),
                            call.mul(call.iota({axis.count, axis.taps}, 1), double(axis.dilation)));
    Value counted =
        call.both(call.compare(Predicate::Ge, places, double(countsPads ? 0 : axis.before)),
                  call.compare(Predicate::Lt, places, double(axis.before + axis.size + (countsPads ? axis.after : 0))));
    Value divisors = call.sum(call.toFloats(counted), {1});
    result = call.div(result, call.reshape(divisors, withSize(Dims(axes.size(), 1), index, axis.count)));
  }
  return result;
}

/// The first largest element of each window, which alone gets the gradient, as in PyTorch.
Value maxPool(Call &call) {
  SmallVector<Sliding> axes = planPool(call);
  Value input = call.numbers(0), windows = poolWindows(call, input, axes, -std::numeric_limits<double>::infinity());
  Value taps = call.iota(shapeOf(windows), kTapAxis), largest = call.reduce(ReduceKind::Max, windows, {kTapAxis}, true);
  Value isLargest =
      call.either(call.compare(Predicate::Eq, windows, largest), call.compare(Predicate::Ne, windows, windows));
  Value first = call.reduce(ReduceKind::Min, call.select(isLargest, taps, double(INT32_MAX)), {kTapAxis}, true);
  auto chosenOf = [&, isChosen = call.compare(Predicate::Eq, taps, first)](Value candidates) {
    return channelsFirst(call, call.sum(call.select(isChosen, candidates, 0.0), {kTapAxis}));
  };
  if (call.wants(1)) {
    require(!call.flag("storage_order") && sizeOf(input) <= INT32_MAX, "indices must be row-major and fit 32 bits");
    Value places = call.reshape(call.iota({sizeOf(input)}, 0), shapeOf(input));
    call.setOutput(1, chosenOf(poolWindows(call, places, axes, 0)), ElementType::I64);
  }
  return chosenOf(windows);
}

Value lpNorm(Call &call, Value values, ArrayRef<int64_t> axes, bool keepAxes) {
  auto p = double(call.integer("p", 2));
  Value total = call.sum(call.binary(BinaryKind::Pow, call.unary(UnaryKind::Abs, values), p), axes, keepAxes);
  return call.binary(BinaryKind::Pow, total, 1 / p);
}

Value lpPool(Call &call) {
  return channelsFirst(call, lpNorm(call, poolWindows(call, call.floats(0), planPool(call), 0), {kTapAxis}, false));
}

Dims spatialAxes(Call &call) { return axisRange(2, rankOf(call.floatsOfRank(0, 2))); }

Value globalAveragePool(Call &call) {
  Value input = channelsLast(call, call.floatsOfRank(0, 2));
  return channelsFirst(call, call.mean(input, axisRange(1, rankOf(input) - 1), true));
}

/// As in any pool, the first largest element gets the gradient.
Value globalMaxPool(Call &call) {
  Value input = call.floatsOfRank(0, 2), planes = call.reshape(input, joinDims({shapeOf(input).take_front(2), -1}));
  return call.reshape(call.topK(planes, 1).first, joinDims({shapeOf(input).take_front(2), Dims(rankOf(input) - 2, 1)}));
}

const Operator kWindowOperators[] = {
    {"Conv", conv, "auto_pad dilations group kernel_shape pads strides"},
    {"ConvTranspose", convTranspose, "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"AveragePool", averagePool, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"MaxPool", maxPool, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
    {"LpPool", lpPool, "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {"GlobalAveragePool", globalAveragePool},
    {"GlobalMaxPool", globalMaxPool},
    {"GlobalLpPool", [](Call &c) { return lpNorm(c, c.input(0), spatialAxes(c), true); }, "p"},
};

} // namespace

ArrayRef<Operator> windowOperators() { return kWindowOperators; }

} // namespace hlx::importer
