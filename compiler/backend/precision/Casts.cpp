#include "compiler/backend/precision/Casts.h"

#include "compiler/ir/Builder.h"
#include "compiler/ir/Queries.h"

namespace hlx {
namespace {

/// Casting all of a tensor for the sake of so small a slice would be a waste.
bool isSmallSlice(ViewOpInterface view) {
  return !view.keepsAllElements() && 8 * sizeOf(view->getResult(0)) < sizeOf(view.getInput());
}

} // namespace

bool Casts::isWeight(Value value) const {
  auto read = beforeViews(value).getDefiningOp<ReadOp>();
  return read && weights.contains(read.getBufferAttr());
}

Value Casts::of(Value value, Type element) {
  if (elementOf(value) == element)
    return value;
  // A weight that is stored in this type needs no copy.
  if (auto widened = value.getDefiningOp<CastOp>();
      widened && elementOf(widened.getInput()) == element && isWeight(widened.getInput()))
    return widened.getInput();
  Value &known = casts[{value, element}];
  if (!known) {
    Builder builder = Builder::after(value.getDefiningOp());
    // Any other splat keeps its f32 value, which the kernel uses unrounded.
    known = splatValue(value) == 0.0 ? builder.splat(element, shapeOf(value), 0) : builder.convert(value, element);
  }
  return known;
}

Value Casts::underViews(Value value, Type element) {
  auto view = value.getDefiningOp<ViewOpInterface>();
  if (elementOf(value) == element || !view || (isSmallSlice(view) && !isWeight(value)))
    return of(value, element);
  Value source = underViews(view.getInput(), element);
  Value &known = castViews[{value, element}];
  if (!known) {
    auto copy = cast<ViewOpInterface>(Builder::after(view).clone(*view));
    copy.getInputMutable().set(source);
    known = copy->getResult(0);
    known.setType(typeOf(value).clone(element));
  }
  return known;
}

} // namespace hlx
