#include "compiler/ir/Windows.h"

namespace hlx {
namespace {

/// Turns a padded axis into `[count, taps]`.
Value unfold(Builder &b, Value input, int64_t axis, const Sliding &sliding) {
  ArrayRef<int64_t> shape = shapeOf(input);
  auto shaped = [&](ArrayRef<int64_t> middle) {
    return joinDims({shape.take_front(axis), middle, shape.drop_front(axis + 1)});
  };
  if (sliding.taps == 1)
    return b.unsqueeze(b.slice(input, axis, 0, sliding.count, sliding.stride), axis + 1);
  if (sliding.stride == sliding.taps && sliding.dilation == 1)
    return b.reshape(b.slice(input, axis, 0, sliding.count * sliding.taps), shaped({sliding.count, sliding.taps}));
  // Copies of the axis laid end to end, cut into rows that are `dilation` longer: each row starts one tap later.
  int64_t length = shape[axis], row = length + sliding.dilation;
  int64_t copies = llvm::divideCeilSigned(sliding.taps * row, length);
  Value repeated = b.broadcast(b.unsqueeze(input, axis), shaped({copies, length}));
  Value flat = b.slice(b.reshape(repeated, shaped(copies * length)), axis, 0, sliding.taps * row);
  Value rows = b.reshape(flat, shaped({sliding.taps, row}));
  return b.swapAxes(b.slice(rows, axis + 1, 0, sliding.count, sliding.stride), axis, axis + 1);
}

} // namespace

SmallVector<Sliding> slidingsOf(ConvolutionOp op) {
  SmallVector<Sliding> axes;
  for (auto [index, before, dilation] : llvm::enumerate(op.getBefore(), op.getDilations()))
    axes.push_back({.size = shapeOf(op.getInput())[1 + index],
                    .taps = shapeOf(op.getFilters())[1 + index],
                    .stride = 1,
                    .dilation = dilation,
                    .before = before,
                    .count = shapeOf(op)[1 + index]});
  return axes;
}

Value padForWindows(Builder &b, Value input, ArrayRef<Sliding> axes) {
  for (auto [index, sliding] : llvm::enumerate(axes)) {
    int64_t axis = 1 + int64_t(index), cut = std::clamp<int64_t>(-sliding.before, 0, sliding.size);
    int64_t start = std::max<int64_t>(sliding.before, 0), kept = sliding.size - cut;
    input = b.pad(b.slice(input, axis, cut, kept), axis, start, std::max(start + kept, sliding.reach()));
  }
  return input;
}

Value windowsOf(Builder &b, Value padded, ArrayRef<Sliding> axes) {
  int64_t batch = shapeOf(padded).front(), channels = shapeOf(padded).back(), taps = 1;
  Dims countAxes, tapAxes, counts;
  for (auto [index, sliding] : llvm::enumerate(axes)) {
    int64_t axis = 1 + 2 * int64_t(index);
    padded = unfold(b, padded, axis, sliding);
    countAxes.push_back(axis);
    tapAxes.push_back(axis + 1);
    counts.push_back(sliding.count);
    taps *= sliding.taps;
  }
  Value windows = b.transpose(padded, joinDims({int64_t(0), countAxes, tapAxes, rankOf(padded) - 1}));
  return b.reshape(windows, joinDims({batch, counts, taps, channels}));
}

Value multiplyWindows(Builder &b, Value input, Value filters, ArrayRef<Sliding> axes, int64_t groups) {
  Value windows = windowsOf(b, padForWindows(b, input, axes), axes), result;
  ArrayRef<int64_t> places = shapeOf(windows).drop_back(2);
  int64_t rows = product(places), taps = shapeOf(windows)[places.size()];
  int64_t channels = shapeOf(filters).back(), filtersOfGroup = shapeOf(filters).front() / groups;
  windows = b.reshape(windows, {rows, taps, groups, channels});
  if (channels == 1 && groups > 1) {
    // A depthwise filter is too small a matrix.
    result = b.sum(b.mul(windows, b.moveAxis(b.reshape(filters, {groups, filtersOfGroup, taps}), -1, 0)), {1});
  } else {
    Value patches = b.reshape(b.moveAxis(windows, 2, 0), {groups, rows, taps * channels});
    Value columns = b.swapAxes(b.reshape(filters, {groups, filtersOfGroup, taps * channels}), 1, 2);
    result = b.swapAxes(b.matmul(patches, columns), 0, 1);
  }
  return b.reshape(result, joinDims({places, shapeOf(filters).front()}));
}

} // namespace hlx
