// Each rule builds replacements for the results of an op, or builds nothing and returns none. The operands are already
// in their simplest form, and what a rule builds is simplified in turn.
#pragma once

#include "compiler/ir/Builder.h"
#include "compiler/ir/Queries.h"
#include "compiler/ir/interpreter/Interpreter.h"

namespace hlx::rules {

using Replacement = SmallVector<Value, 2>;

Replacement removeEmpty(Builder &b, Operation *op);
Replacement foldConstants(Builder &b, Operation *op);
Value simplifyArithmetic(Builder &b, Operation *op);
Value simplifyView(Builder &b, Operation *op);
Value simplifyGather(Builder &b, GatherOp op, ConstantEvaluator &constants);
Replacement sinkReshape(Builder &b, Operation *op);

/// A copy of an op on other operands, whose result has another shape.
Value rebuild(Builder &b, Operation *op, ValueRange operands, ArrayRef<int64_t> shape);

/// If reshaping the broadcast to `shape` is still a broadcast, the shape of its input then.
std::optional<Dims> broadcastSourceIn(BroadcastOp op, ArrayRef<int64_t> shape);

} // namespace hlx::rules
