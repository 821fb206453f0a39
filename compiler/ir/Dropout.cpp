#include "compiler/ir/Dropout.h"

namespace hlx {

Value dropoutAt(ModuleEditor &editor, Builder &builder, Value input, Value rate) {
  Value drawn = builder.random(editor.randomKey(builder), shapeOf(input), editor.newRandomStream());
  Value kept = builder.compare(Predicate::Ge, drawn, rate);
  Value factor = builder.select(kept, builder.div(1.0, builder.sub(1.0, rate)), 0.0);
  // A condition that is the same everywhere becomes a branch, so a rate of zero draws nothing.
  return builder.mul(input, builder.select(builder.compare(Predicate::Gt, rate, 0.0), factor, 1.0));
}

} // namespace hlx
