// Small matchers for single ops.
#pragma once

#include "compiler/ir/Builder.h"
#include "compiler/ir/Queries.h"

namespace hlx::patterns {

inline BinaryOp binaryOf(Value value, BinaryKind kind) {
  auto op = value.getDefiningOp<BinaryOp>();
  return op && op.getKind() == kind ? op : BinaryOp();
}

/// The `c` of floats `c * x`, `x / c` or `-x`.
inline std::optional<double> constantFactorOf(Value value) {
  if (!isFloat(value))
    return std::nullopt;
  if (argumentOf(value, UnaryKind::Neg))
    return -1;
  auto op = value.getDefiningOp<BinaryOp>();
  std::optional<double> constant = op ? splatValue(op.getRhs()) : std::nullopt;
  if (!constant || !std::isnormal(*constant))
    return std::nullopt;
  if (op.getKind() == BinaryKind::Div)
    return 1 / *constant;
  return op.getKind() == BinaryKind::Mul ? constant : std::nullopt;
}

/// The `x` of a value that has a constant factor.
inline Value withoutConstantFactor(Value value) {
  auto op = value.getDefiningOp<BinaryOp>();
  return op ? op.getLhs() : argumentOf(value, UnaryKind::Neg);
}

/// The operand of a select that is taken if its condition is `outcome`.
inline Value branchOf(SelectOp select, bool outcome) { return outcome ? select.getOnTrue() : select.getOnFalse(); }

} // namespace hlx::patterns
