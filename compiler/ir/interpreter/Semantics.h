// What the interpreter's files share.
#pragma once

#include "compiler/ir/interpreter/Interpreter.h"

namespace hlx::semantics {

using Operands = ArrayRef<const Elements *>;
using Results = SmallVector<Elements, 1>;

/// What `hlx.random` draws at flat position `position` of an example.
double uniform(const Elements &key, int64_t stream, int64_t example, int64_t position);
double logSumExp(ArrayRef<double> values);

Elements evaluateElementwise(Operation *op, Operands operands);
double applyBinary(BinaryKind kind, double lhs, double rhs, bool integers);

Elements evaluatePrimitive(Operation *op, Operands operands);
Results evaluateTopK(TopKOp op, const Elements &input);
Results evaluateUnzip(const Elements &input);
/// Of `hlx.quantize_rows` or `hlx.quantize_columns`.
Results evaluateQuantize(Operation *op, Operands operands);
Results evaluateComposite(Operation *op, Operands operands);

} // namespace hlx::semantics
