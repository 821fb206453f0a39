#include "compiler/backend/memory/Layout.h"

#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

namespace hlx {
namespace {

/// Rows of an awkward length, such as 50257, are padded so that each starts aligned for vector and matrix loads.
Layout paddedLayout(Value value) {
  constexpr int64_t kMinLength = 64, kAlignedElements = 8, kLineElements = 64;
  int64_t length = rankOf(value) < 2 ? 0 : shapeOf(value).back();
  if (length < kMinLength || length % kAlignedElements == 0 || sizeOf(value) == length)
    return {};
  return {length, roundUp(length, length < 16 * kLineElements ? kAlignedElements : kLineElements)};
}

/// Each matrix is padded to whole fragments of any device. Only its extent counts, since no kernel indexes it by
/// elements.
Layout layoutOfFragments(Value value) {
  constexpr int64_t kLongestSide = 32;
  int64_t rows = shapeOf(value).end()[-2], columns = shapeOf(value).back();
  return {.rowLength = rows * columns,
          .pitch = roundUp(rows, kLongestSide) * roundUp(columns, kLongestSide),
          .padsLastRow = true};
}

} // namespace

LayoutMap findLayouts(EntryOp entry) {
  LayoutMap layouts;
  for (KernelOp kernel : entry.getOps<KernelOp>())
    for (Value result : kernel.getResults())
      layouts[result] = isInFragments(result) ? layoutOfFragments(result) : paddedLayout(result);
  for (WriteOp write : entry.getOps<WriteOp>())
    layouts.erase(beforeReshapes(write.getValue()));
  for (ConcatOp concat : entry.getOps<ConcatOp>()) {
    auto rowLength = [&](Value value) { return product(shapeOf(value).drop_front(concat.getAxis())); };
    for (Value part : concat.getInputs())
      layouts[beforeReshapes(part)] = {rowLength(part), rowLength(concat)};
  }
  return layouts;
}

} // namespace hlx
