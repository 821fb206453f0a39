// Operators that make tensors from shapes, and those that only move elements in regular ways.
#include "compiler/frontend/onnx/Operators.h"

namespace hlx::importer {
namespace {

Value integerConstant(Call &call, ArrayRef<int64_t> shape, ArrayRef<int64_t> values) {
  return call.typed(call.importer.makeIntegers(call, shape, Elements(values.begin(), values.end())), ElementType::I64);
}

Value constant(Call &call) {
  if (const auto *tensor = call.attribute<HostTensor>("value"))
    return call.typed(call.importer.makeConstant(call, *tensor), tensor->type);
  if (const auto *value = call.attribute<double>("value_float"))
    return call.scalar(*value);
  if (const auto *values = call.attribute<std::vector<double>>("value_floats"))
    return call.constant(call.getF32Type(), {std::ssize(*values)}, *values);
  if (const auto *value = call.attribute<int64_t>("value_int"))
    return integerConstant(call, {}, *value);
  const auto &values = call.required<std::vector<int64_t>>("value_ints");
  return integerConstant(call, {std::ssize(values)}, values);
}

Value constantOfShape(Call &call) {
  Dims shape = call.knownInts(0);
  checkShape(shape, "the result");
  const auto *fill = call.attribute<HostTensor>("value");
  if (!fill)
    return call.splat(call.getF32Type(), shape, 0);
  require(fill->size() == 1, "the value must have one element");
  Value filled = call.splat(computeType(fill->type, call.getContext()), shape, fill->at(0));
  if (isInt(filled))
    call.importer.wideIntegers.noteConstant(filled, {fill->at(0)});
  return call.typed(filled, fill->type);
}

/// Counts from the end if negative, and stays within `lowest` and `highest`.
int64_t clampedIndex(int64_t index, int64_t size, int64_t lowest, int64_t highest) {
  return std::max(lowest, std::min(index < 0 ? index + size : index, highest));
}

Value shape(Call &call) {
  int64_t rank = rankOf(call.input(0)), start = clampedIndex(call.integer("start", 0), rank, 0, rank);
  int64_t count = clampedIndex(call.integer("end", rank), rank, start, rank) - start;
  return integerConstant(call, {count}, shapeOf(call.input(0)).slice(start, count));
}

Value size(Call &call) {
  require(sizeOf(call.input(0)) <= INT32_MAX, "the size does not fit the 32 bits in which integers are computed");
  return integerConstant(call, {}, sizeOf(call.input(0)));
}

Value range(Call &call) {
  Value start = call.numbers(0), step = call.inputLike(2, start);
  double length = std::ceil((call.knownScalar(1) - call.knownScalar(0)) / call.knownScalar(2));
  require(call.knownScalar(2) != 0 && length < double(kMaxAxisLength), "the range has no end, or is too long");
  Value result = call.convert(call.iota({int64_t(std::max(length, 0.0))}, 0), elementOf(start));
  if (call.knownScalar(2) != 1)
    result = call.mul(result, call.reshape(step, {}));
  return call.knownScalar(0) == 0 ? result : call.add(result, call.reshape(start, {}));
}

Value reshape(Call &call) {
  Value input = call.input(0);
  Dims asked = call.knownInts(1), shape = asked;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (size == 0 && !call.flag("allowzero") && int64_t(axis) < rankOf(input))
      size = shapeOf(input)[axis];
  auto *unknown = llvm::find(shape, -1);
  if (unknown != shape.end())
    *unknown = 1;
  checkShape(shape, "the result");
  if (unknown != shape.end() && product(shape) > 0)
    *unknown = sizeOf(input) / product(shape);
  if (product(shape) != sizeOf(input))
    refuse(describe(input), " cannot take the shape ", describeShape(asked));
  return call.reshape(input, shape);
}

Value flatten(Call &call) {
  ArrayRef<int64_t> shape = shapeOf(call.input(0));
  int64_t rank = std::ssize(shape), axis = call.integer("axis", 1);
  axis = axis == rank ? rank : Call::checkedAxis(axis, rank);
  return call.reshape(call.input(0), {product(shape.take_front(axis)), product(shape.drop_front(axis))});
}

Value squeeze(Call &call) {
  Value input = call.input(0);
  std::optional<Dims> axes = call.integers("axes", 1);
  if (axes)
    axes = Call::checkedAxes(*axes, rankOf(input));
  Dims shape;
  for (auto [axis, size] : llvm::enumerate(shapeOf(input))) {
    if (axes ? !llvm::is_contained(*axes, int64_t(axis)) : size != 1)
      shape.push_back(size);
    else if (size != 1)
      refuse("axis ", axis, " of ", describe(input), " is not of size one");
  }
  return call.reshape(input, shape);
}

Value unsqueeze(Call &call) {
  Dims shape(shapeOf(call.input(0))), axes = call.knownInts(1);
  require(std::ssize(axes) <= kMaxRank, "the result has a rank above ", kMaxRank);
  axes = Call::checkedAxes(axes, std::ssize(shape) + std::ssize(axes));
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return call.reshape(call.input(0), shape);
}

Value transpose(Call &call) {
  int64_t rank = rankOf(call.input(0));
  Dims order = call.integers("perm", 1).value_or(Dims(llvm::reverse(axisRange(0, rank))));
  require(std::ssize(order) == rank, "the permutation has ", order.size(), " axes, but the input has ", rank);
  return call.transpose(call.input(0), Call::checkedAxes(order, rank));
}

Value expand(Call &call) {
  Dims asked = call.knownInts(1);
  checkShape(asked, "the result");
  return call.broadcast(call.input(0), Call::commonShape({call.input(0), call.splat(call.getI1Type(), asked, 0)}));
}

Value tile(Call &call) {
  Value result = call.input(0);
  Dims repeats = call.knownInts(1);
  require(std::ssize(repeats) == rankOf(result), "there must be one repeat count for each axis");
  for (auto [axis, count] : llvm::enumerate(repeats)) {
    Dims shape = withSize(shapeOf(result), axis, shapeOf(result)[axis] * count);
    checkShape(count < 0 ? repeats : shape, "the result");
    Value copies = call.unsqueeze(result, axis);
    result = call.reshape(call.broadcast(copies, withSize(shapeOf(copies), axis, count)), shape);
  }
  return result;
}

Value slice(Call &call) {
  Value result = call.input(0);
  Dims starts = call.knownInts(1), ends = call.knownInts(2);
  Dims axes = Call::checkedAxes(call.has(3) ? call.knownInts(3) : axisRange(0, std::ssize(starts)), rankOf(result));
  Dims steps = call.has(4) ? call.knownInts(4) : Dims(starts.size(), 1);
  require(llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}),
          "the starts, ends, axes and steps differ in length");
  for (auto [start, end, axis, step] : llvm::zip(starts, ends, axes, steps)) {
    require(step != 0, "a step is zero");
    int64_t size = shapeOf(result)[axis], highest = step > 0 ? size : size - 1;
    start = clampedIndex(start, size, 0, highest);
    end = clampedIndex(end, size, step > 0 ? 0 : -1, highest);
    int64_t length = size == 0 ? 0 : std::max<int64_t>(llvm::divideCeilSigned(end - start, step), 0);
    result = call.slice(result, axis, start, length, length > 1 ? step : 1);
  }
  return result;
}

Value split(Call &call) {
  int64_t axis = call.axisOf(call.input(0), 0);
  int64_t size = shapeOf(call.input(0))[axis], count = std::ssize(call.node.outputs);
  require(count > 0 && call.integer("num_outputs", count) == count, "num_outputs is not the number of outputs");
  Dims lengths;
  if (call.has(1))
    lengths = call.knownInts(1);
  else
    for (int64_t part = 0, chunk = llvm::divideCeilSigned(size, count); part < count; ++part)
      lengths.push_back(std::clamp<int64_t>(size - part * chunk, 0, chunk));
  require(std::ssize(lengths) == count, "there are ", lengths.size(), " lengths for ", count, " outputs");
  for (auto [index, part] : llvm::enumerate(splitAlong(call, call.input(0), axis, lengths)))
    call.setOutput(index, part);
  return {};
}

Value concat(Call &call) {
  SmallVector<Value> parts{call.input(0)};
  for (size_t index = 1; index < call.inputCount(); ++index)
    parts.push_back(call.inputLike(index, parts[0]));
  return joinAlong(call, parts, call.required<int64_t>("axis"));
}

/// Where each element of an axis comes from, when `before` and `after` more are made by a mode of Pad.
Elements paddedSources(StringRef mode, int64_t size, int64_t before, int64_t after) {
  int64_t period = mode == "wrap" ? size : std::max<int64_t>(2 * size - 2, 1);
  Elements sources;
  for (int64_t index = -before; index < size + after; ++index) {
    int64_t phase = llvm::mod(index, period);
    sources.push_back(double(mode == "edge" ? std::clamp<int64_t>(index, 0, size - 1)
                             : phase < size ? phase
                                            : period - phase));
  }
  return sources;
}

Value padFromInput(Call &call, Value input, int64_t axis, StringRef mode, int64_t before, int64_t after) {
  constexpr int64_t kMaxAdded = 1 << 24;
  int64_t size = shapeOf(input)[axis];
  require(size > 0 && size + before + after <= kMaxAdded, "an empty or very long axis takes only constant padding");
  Elements sources = paddedSources(mode, size, before, after);
  auto margin = [&](ArrayRef<double> indices) {
    return call.take(input, axis, call.constant(call.getI32Type(), {std::ssize(indices)}, indices));
  };
  return joinAlong(
      call, {margin(ArrayRef(sources).take_front(before)), input, margin(ArrayRef(sources).take_back(after))}, axis);
}

Value pad(Call &call) {
  Value result = call.input(0);
  StringRef mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Dims pads = call.knownInts(1);
  Dims axes = Call::checkedAxes(call.has(3) ? call.knownInts(3) : axisRange(0, rankOf(result)), rankOf(result));
  require(pads.size() == 2 * axes.size(), "there must be two pads for each axis");
  bool hasFill = call.has(2) && sizeOf(call.input(2)) > 0;
  Value fill = hasFill ? call.inputLike(2, result) : call.splat(elementOf(result), {}, 0);
  require(sizeOf(fill) == 1, "the constant must have one element");
  for (auto [index, axis] : llvm::enumerate(axes)) {
    int64_t before = pads[index], after = pads[index + axes.size()];
    // Negative pads crop: after a constant is added, but before the other modes copy from what is left.
    auto crop = [&] {
      int64_t start = std::max<int64_t>(-before, 0), kept = shapeOf(result)[axis] - start + std::min<int64_t>(after, 0);
      require(kept >= 0, "negative pads remove more than axis ", axis, " has");
      result = call.slice(result, axis, start, kept);
    };
    int64_t front = std::max<int64_t>(before, 0), back = std::max<int64_t>(after, 0);
    if (mode == "constant" && front + back > 0)
      result = call.surround(result, axis, front, back, fill);
    crop();
    if (mode != "constant" && front + back > 0)
      result = padFromInput(call, result, axis, mode, front, back);
  }
  return result;
}

/// Compares each element's column with its row plus `offset`.
Value compareToDiagonal(Call &call, Predicate predicate, Value matrices, Value offset) {
  require(rankOf(matrices) >= 2, "the input must have rank 2 or more");
  ArrayRef<int64_t> shape = shapeOf(matrices).take_back(2);
  return call.compare(predicate, call.iota(shape[1], 0), call.add(call.iota({shape[0], 1}, 0), offset));
}

Value trilu(Call &call) {
  Value input = call.input(0), offset = call.has(1) ? call.ints(1) : call.splat(call.getI32Type(), {}, 0);
  require(sizeOf(offset) == 1, "k must have one element");
  Predicate keeps = call.flag("upper", true) ? Predicate::Ge : Predicate::Le;
  return call.select(compareToDiagonal(call, keeps, input, call.reshape(offset, {})), input, 0.0);
}

Value eyeLike(Call &call) {
  const auto *asked = call.attribute<int64_t>("dtype");
  ElementType type = asked ? elementTypeOf(*asked, "the result") : call.operand(0).type;
  Value offset = call.splat(call.getI32Type(), {}, double(call.integer("k", 0)));
  Value ones = compareToDiagonal(call, Predicate::Eq, call.input(0), offset);
  return call.typed(call.convert(ones, computeType(type, call.getContext())), type);
}

/// The block size, and the batch, channels, height and width of the input.
std::array<int64_t, 5> blockSizes(Call &call) {
  ArrayRef<int64_t> shape = shapeOf(call.input(0));
  int64_t block = call.integer("blocksize", 0);
  require(shape.size() == 4 && block > 0, "it needs an input of rank 4 and a positive block size");
  return {block, shape[0], shape[1], shape[2], shape[3]};
}

Value depthToSpace(Call &call) {
  auto [block, n, channels, h, w] = blockSizes(call);
  require(channels > 0 && channels % (block * block) == 0, "the square of the block size must divide the channels");
  int64_t c = channels / (block * block);
  Value blocks = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                     ? call.transpose(call.reshape(call.input(0), {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2})
                     : call.transpose(call.reshape(call.input(0), {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return call.reshape(blocks, {n, c, h * block, w * block});
}

Value spaceToDepth(Call &call) {
  auto [block, n, c, h, w] = blockSizes(call);
  require(h * w > 0 && h % block == 0 && w % block == 0, "the block size must divide the height and the width");
  Value blocks = call.reshape(call.input(0), {n, c, h / block, block, w / block, block});
  return call.reshape(call.transpose(blocks, {0, 3, 5, 1, 2, 4}), {n, c * block * block, h / block, w / block});
}

Value identity(Call &call) {
  call.setOutput(0, call.operand(0));
  return {};
}

const Operator kShapeOperators[] = {
    {"Constant", constant, "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", constantOfShape, "value"},
    {"Shape", shape, "start end"},
    {"Size", size},
    {"Range", range, "stash_type"},
    {"EyeLike", eyeLike, "dtype k"},
    {"Identity", identity},
    {"Reshape", reshape, "allowzero"},
    {"Flatten", flatten, "axis"},
    {"Squeeze", squeeze},
    {"Unsqueeze", unsqueeze},
    {"Transpose", transpose, "perm"},
    {"Expand", expand},
    {"Tile", tile},
    {"Slice", slice},
    {"Split", split, "axis num_outputs"},
    {"Concat", concat, "axis"},
    {"Pad", pad, "mode"},
    {"Trilu", trilu, "upper"},
    {"DepthToSpace", depthToSpace, "blocksize mode"},
    {"SpaceToDepth", spaceToDepth, "blocksize"},
};

} // namespace

std::vector<Value> splitAlong(Call &call, Value input, int64_t axis, ArrayRef<int64_t> lengths) {
  std::vector<Value> parts;
  int64_t start = 0;
  for (int64_t length : lengths) {
    require(length >= 0, "a length is negative");
    parts.push_back(call.slice(input, axis, start, length));
    start += length;
  }
  if (start != shapeOf(input)[axis])
    refuse("the lengths add up to ", start, ", but axis ", axis, " of ", describe(input), " has another size");
  return parts;
}

Value joinAlong(Call &call, ArrayRef<Value> parts, int64_t axis) {
  // As in PyTorch, an empty vector joins anything.
  SmallVector<Value> kept(parts);
  llvm::erase_if(kept, [](Value part) { return shapeOf(part) == ArrayRef<int64_t>{0}; });
  if (kept.empty())
    return parts.front();
  Value first = kept.front();
  axis = Call::checkedAxis(axis, rankOf(first));
  for (Value part : kept)
    if (rankOf(part) != rankOf(first) || elementOf(part) != elementOf(first) ||
        withSize(shapeOf(part), axis, 0) != withSize(shapeOf(first), axis, 0))
      refuse(describe(first), " and ", describe(part), " do not join along axis ", axis);
  llvm::erase_if(kept, [&](Value part) { return shapeOf(part)[axis] == 0; });
  return kept.empty() ? first : call.concat(kept, axis);
}

ArrayRef<Operator> shapeOperators() { return kShapeOperators; }

} // namespace hlx::importer
