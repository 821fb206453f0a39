#include "compiler/backend/fusion/Projections.h"

#include "compiler/backend/target/Sizes.h"

#include "llvm/ADT/SetVector.h"

namespace hlx {

std::optional<Projection> Projection::of(Operation &op) {
  auto fused = dyn_cast<FusedMatmulOp>(op);
  if ((fused ? fused.isInt8() || fused.getBounds() : !isa<MatmulOp>(op)) || rankOf(op.getResult(0)) != 2)
    return std::nullopt;
  auto product = cast<ProductOpInterface>(op);
  if (MatmulSize::of(product).isMatvec())
    return std::nullopt;
  return Projection{&op, product.getLhs(), product.getRhs(), fused ? fused.getThinLhs() : Value(),
                    fused ? fused.getThinRhs() : Value()};
}

Value Projection::weightByOutputs() const {
  auto transpose = weight.getDefiningOp<TransposeOp>();
  return transpose ? transpose.getInput() : Value();
}

Value Projection::multiply(Builder &b, Type element) const {
  auto type = RankedTensorType::get({shapeOf(input)[0], outputs()}, element);
  if (!thinInput)
    return b.make<MatmulOp>(type, input, weight);
  return b.make<FusedMatmulOp>(type, input, weight, Value(), Value(), Value(), thinInput, thinWeight);
}

bool meetInGate(Value first, Value second) {
  auto reachedFrom = [](Value start) {
    constexpr size_t kMostValues = 16;
    llvm::SetVector<Value> reached;
    reached.insert(start);
    for (size_t next = 0; next < std::min(reached.size(), kMostValues); ++next)
      for (Operation *user : reached[next].getUsers())
        if (isElementwise(user) || isa<ReshapeOp>(user))
          reached.insert(user->getResult(0));
    return reached;
  };
  llvm::SetVector<Value> ofFirst = reachedFrom(first);
  return first.getType() == second.getType() && shapeOf(first).back() % UnzipOp::kColumnsAtATime == 0 &&
         llvm::any_of(reachedFrom(second), [&](Value value) { return ofFirst.contains(value); });
}

} // namespace hlx
