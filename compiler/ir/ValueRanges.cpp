#include "compiler/ir/ValueRanges.h"

#include "runtime/plan/PreferenceProtocol.h"

#include <cmath>

namespace hlx {
namespace {

/// Beyond this, sums and products could be infinite, and their bounds NaN.
constexpr Interval kModerate{-1e30, 1e30};

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Interval times(Interval a, Interval b) {
  auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

Interval rangeOfType(Value value) {
  return isBool(value) ? Interval{0, 1} : isInt(value) ? Interval{INT32_MIN, INT32_MAX} : Interval{-HUGE_VAL, HUGE_VAL};
}

std::optional<Interval> rangeOfConstant(ConstantOp op) {
  if (std::optional<double> value = splatValue(op))
    return Interval{*value, *value};
  if (!isInt(op) || sizeOf(op) == 0)
    return std::nullopt;
  Interval range{HUGE_VAL, -HUGE_VAL};
  for (double value : cast<mlir::DenseElementsAttr>(op.getValue()).getValues<int32_t>())
    range = hull(range, {value, value});
  return range;
}

std::optional<Interval> rangeOfInput(BufferOp buffer) {
  if (!buffer.getIndexLimit())
    return std::nullopt;
  Interval range{double(buffer.getIndexMinimum()), double(*buffer.getIndexLimit() - 1)};
  return step::isLabels(buffer.getUserName()) ? hull(range, {step::kIgnoredLabel, 0}) : range;
}

std::optional<Interval> rangeOfBinary(BinaryOp op, Interval a, Interval b) {
  if (!kModerate.contains(a) || !kModerate.contains(b))
    return std::nullopt;
  switch (op.getKind()) {
  case BinaryKind::Add:
    return Interval{a.low + b.low, a.high + b.high};
  case BinaryKind::Sub:
    return Interval{a.low - b.high, a.high - b.low};
  case BinaryKind::Mul:
    return times(a, b);
  case BinaryKind::Div:
    if (!isInt(op) || b.low <= 0)
      return std::nullopt;
    return Interval{std::trunc(std::min(a.low / b.low, a.low / b.high)),
                    std::trunc(std::max(a.high / b.low, a.high / b.high))};
  case BinaryKind::Rem:
    return isInt(op) && b.low > 0 ? std::optional(Interval{a.low < 0 ? 1 - b.high : 0, b.high - 1}) : std::nullopt;
  case BinaryKind::Min:
    return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
  case BinaryKind::Max:
    return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
  default:
    return std::nullopt;
  }
}

std::optional<Interval> rangeOfReduction(ReduceOp op, Interval input) {
  auto count = double(shapeOf(op.getInput())[op.getAxis()]);
  if (op.getKind() == ReduceKind::Sum && kModerate.contains(input))
    return times(input, {count, count});
  return op.getKind() == ReduceKind::Min || op.getKind() == ReduceKind::Max ? std::optional(input) : std::nullopt;
}

} // namespace

ValueRanges::ValueRanges(const ModuleEditor &editor, EntryOp entry) : editor(editor) {
  for (Operation &op : *entry.getBody()) {
    if (auto topK = dyn_cast<TopKOp>(op))
      known[topK.getIndices()] = {0, double(shapeOf(topK.getInput()).back() - 1)};
    // An integer that may wrap may be any.
    if (std::optional<Interval> range = infer(&op); range && rangeOfType(op.getResult(0)).contains(*range))
      known[op.getResult(0)] = *range;
  }
}

Interval ValueRanges::of(Value value) const { return known.lookup_or(value, rangeOfType(value)); }

Interval ValueRanges::spanning(ValueRange values) const {
  Interval range = of(values.front());
  for (Value value : values)
    range = hull(range, of(value));
  return range;
}

std::optional<Interval> ValueRanges::infer(Operation *op) const {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return rangeOfConstant(constant);
  if (auto read = dyn_cast<ReadOp>(op))
    return rangeOfInput(editor.buffer(read.getBuffer()));
  if (auto iota = dyn_cast<IotaOp>(op))
    return Interval{0, double(shapeOf(iota)[iota.getAxis()] - 1)};
  if (auto view = dyn_cast<ViewOpInterface>(op))
    return of(view.getInput());
  if (auto concat = dyn_cast<ConcatOp>(op))
    return spanning(concat.getInputs());
  if (auto select = dyn_cast<SelectOp>(op))
    return hull(of(select.getOnTrue()), of(select.getOnFalse()));
  if (auto pad = dyn_cast<PadOp>(op))
    return hull(of(pad.getInput()), {0, 0});
  if (auto gather = dyn_cast<GatherOp>(op))
    return hull(of(gather.getTable()), {0, 0});
  if (auto scatter = dyn_cast<ScatterOp>(op); scatter && scatter.getKind() == ScatterKind::Replace)
    return hull(of(scatter.getBase()), of(scatter.getUpdates()));
  if (auto conversion = dyn_cast<CastOp>(op); conversion && !isFloat(conversion.getInput()) && !isBool(conversion))
    return of(conversion.getInput());
  if (auto binary = dyn_cast<BinaryOp>(op))
    return rangeOfBinary(binary, of(binary.getLhs()), of(binary.getRhs()));
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return rangeOfReduction(reduce, of(reduce.getInput()));
  return std::nullopt;
}

} // namespace hlx
