// Convolutions and pools, as a product or a reduction over a view of all the windows.
#include "compiler/frontend/onnx/Operators.h"

namespace hlx::importer {
namespace {

constexpr size_t kNoInput = SIZE_MAX;

/// How windows slide along one spatial axis.
struct Sliding {
  int64_t size, taps, stride, dilation, before, after;
  int64_t count = 0;

  int64_t span() const { return (taps - 1) * dilation + 1; }
  /// How far the last window ends past the input. With `ceil_mode` it may pass the padding too.
  int64_t overhang() const { return std::max<int64_t>((count - 1) * stride + span() - before - size, 0); }
};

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

/// Turns a padded axis into `[count, taps]`, by views alone.
Value unfold(Call &call, Value input, int64_t axis, const Sliding &sliding) {
  ArrayRef<int64_t> shape = shapeOf(input);
  auto shaped = [&](ArrayRef<int64_t> middle) {
    return joinDims({shape.take_front(axis), middle, shape.drop_front(axis + 1)});
  };
  checkShape(shaped({sliding.count, sliding.taps}), "the windows");
  if (sliding.taps == 1)
    return call.unsqueeze(call.slice(input, axis, 0, sliding.count, sliding.stride), axis + 1);
  if (sliding.stride == sliding.taps && sliding.dilation == 1)
    return call.reshape(call.slice(input, axis, 0, sliding.count * sliding.taps),
                        shaped({sliding.count, sliding.taps}));
  // Copies of the axis laid end to end, cut into rows that are `dilation` longer: each row starts one tap later.
  int64_t length = shape[axis], row = length + sliding.dilation;
  int64_t copies = llvm::divideCeilSigned(sliding.taps * row, length);
  checkShape(shaped(copies * length), "the windows");
  Value repeated = call.broadcast(call.unsqueeze(input, axis), shaped({copies, length}));
  Value flat = call.slice(call.reshape(repeated, shaped(copies * length)), axis, 0, sliding.taps * row);
  Value rows = call.reshape(flat, shaped({sliding.taps, row}));
  return call.swapAxes(call.slice(rows, axis + 1, 0, sliding.count, sliding.stride), axis, axis + 1);
}

/// `[N, C, sizes...]` as `[N, C, counts..., all taps]`.
Value windowsOf(Call &call, Value input, ArrayRef<Sliding> axes, double fill) {
  Dims order{0, 1}, tapAxes, shape(shapeOf(input).take_front(2));
  for (auto [index, sliding] : llvm::enumerate(axes))
    if (sliding.before + sliding.overhang() > 0)
      input =
          call.surround(input, 2 + index, sliding.before, sliding.overhang(), call.splat(elementOf(input), {}, fill));
  for (auto [index, sliding] : llvm::enumerate(axes)) {
    input = unfold(call, input, 2 + 2 * index, sliding);
    order.push_back(2 + 2 * index);
    tapAxes.push_back(3 + 2 * index);
    shape.push_back(sliding.count);
  }
  return call.reshape(call.transpose(input, joinDims({order, tapAxes})), joinDims({shape, -1}));
}

/// `weights` is `[M, C / groups, taps...]`.
Value convolve(Call &call, Value input, Value weights, ArrayRef<Sliding> axes) {
  int64_t groups = call.integer("group", 1), batch = shapeOf(input)[0], filters = shapeOf(weights)[0];
  if (groups < 1 || filters % groups != 0 || shapeOf(weights)[1] * groups != shapeOf(input)[1])
    refuse("the weights ", describe(weights), " do not suit the input ", describe(input), " in ", groups, " groups");
  Value windows = windowsOf(call, input, axes, 0);
  ArrayRef<int64_t> counts = shapeOf(windows).drop_front(2).drop_back();
  int64_t places = product(counts), taps = shapeOf(windows).back(), channels = shapeOf(weights)[1];
  checkShape(joinDims({batch, filters, counts}), "the result");

  windows = call.reshape(windows, {batch, groups, channels, places, taps});
  Value result;
  if (channels == 1 && groups > 1) {
    // A depthwise filter is too small a matrix.
    result = call.sum(call.mul(windows, call.reshape(weights, {groups, filters / groups, 1, taps})), {4});
    result = call.swapAxes(call.reshape(result, {batch, filters, places}), 1, 2);
  } else {
    Value rows = call.reshape(call.transpose(windows, {1, 0, 3, 2, 4}), {groups, batch * places, channels * taps});
    Value columns = call.swapAxes(call.reshape(weights, {groups, filters / groups, channels * taps}), 1, 2);
    result = call.reshape(call.swapAxes(call.matmul(rows, columns), 0, 1), {batch, places, filters});
  }
  if (call.has(2)) {
    Call::requireShape(call.floats(2), {filters}, "the bias");
    result = call.add(result, call.input(2));
  }
  return call.reshape(call.swapAxes(result, 1, 2), joinDims({batch, filters, counts}));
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
  Value result = call.sum(windowsOf(call, call.floats(0), axes, 0), {-1});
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
  Value input = call.numbers(0), windows = windowsOf(call, input, axes, -std::numeric_limits<double>::infinity());
  Value taps = call.iota(shapeOf(windows), -1);
  Value isLargest = call.either(call.compare(Predicate::Eq, windows, call.reduce(ReduceKind::Max, windows, {-1}, true)),
                                call.compare(Predicate::Ne, windows, windows));
  Value first = call.reduce(ReduceKind::Min, call.select(isLargest, taps, double(INT32_MAX)), {-1}, true);
  Value isChosen = call.compare(Predicate::Eq, taps, first);
  if (call.wants(1)) {
    require(!call.flag("storage_order") && sizeOf(input) <= INT32_MAX, "indices must be row-major and fit 32 bits");
    Value places = windowsOf(call, call.reshape(call.iota({sizeOf(input)}, 0), shapeOf(input)), axes, 0);
    call.setOutput(1, call.sum(call.select(isChosen, places, 0.0), {-1}), ElementType::I64);
  }
  return call.sum(call.select(isChosen, windows, 0.0), {-1});
}

Value lpNorm(Call &call, Value values, ArrayRef<int64_t> axes, bool keepAxes) {
  auto p = double(call.integer("p", 2));
  Value total = call.sum(call.binary(BinaryKind::Pow, call.unary(UnaryKind::Abs, values), p), axes, keepAxes);
  return call.binary(BinaryKind::Pow, total, 1 / p);
}

Value lpPool(Call &call) { return lpNorm(call, windowsOf(call, call.floats(0), planPool(call), 0), {-1}, false); }

Dims spatialAxes(Call &call) { return axisRange(2, rankOf(call.floatsOfRank(0, 2))); }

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
    {"GlobalAveragePool", [](Call &c) { return c.mean(c.input(0), spatialAxes(c), true); }},
    {"GlobalMaxPool", globalMaxPool},
    {"GlobalLpPool", [](Call &c) { return lpNorm(c, c.input(0), spatialAxes(c), true); }, "p"},
};

} // namespace

ArrayRef<Operator> windowOperators() { return kWindowOperators; }

} // namespace hlx::importer
