// How gradient rules are written and attached. Where a derivative can be written in terms of the result, it is, so that
// the operand need not be kept for the backward pass. Ties and kinks follow PyTorch.
#pragma once

#include "compiler/training/autodiff/Adjoints.h"

#include "compiler/training/GradientInterface.h.inc"

namespace hlx {

/// Gives each op that has a rule its GradientOpInterface. Doing so again changes nothing.
void attachGradientRules(MLIRContext &context);
void attachElementwiseRules(MLIRContext &context);

/// The error for an op through which a gradient must pass and cannot.
LogicalResult refuseGradient(Operation *op);

/// The base of a class with a method `apply(op)` for each of its ops. `apply` may return a LogicalResult.
class GradientRules {
public:
  GradientRules(Builder &builder, Adjoints &adjoints, Operation *op)
      : b(builder), adjoints(adjoints), g(adjoints.take(op->getResult(0))),
        second(op->getNumResults() > 1 ? adjoints.take(op->getResult(1)) : Value()) {}

protected:
  Value equal(Value lhs, Value rhs) { return b.compare(Predicate::Eq, lhs, rhs); }
  Value isZero(Value x) { return b.compare(Predicate::Eq, x, 0.0); }

  Builder &b;
  Adjoints &adjoints;
  /// The gradients of the first and the second result. One of them may be null.
  Value g, second;
};

template <typename Rules, typename Op>
struct RuleModel : GradientOpInterface::ExternalModel<RuleModel<Rules, Op>, Op> {
  LogicalResult backpropagate(Operation *op, Builder &builder, Adjoints &adjoints) const {
    Rules rules(builder, adjoints, op);
    if constexpr (std::is_void_v<decltype(rules.apply(Op()))>) {
      rules.apply(cast<Op>(op));
      return success();
    } else {
      return rules.apply(cast<Op>(op));
    }
  }
};

template <typename Rules, typename... Ops>
void attachRules(MLIRContext &context) {
  (Ops::template attachInterface<RuleModel<Rules, Ops>>(context), ...);
}

} // namespace hlx
