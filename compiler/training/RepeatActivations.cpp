// dx = dy * slope(x);  dw = f(activation(x))   ->   dw = f(activation(after(x, dx)))
#include "compiler/training/RepeatActivations.h"

#include "compiler/ir/Queries.h"
#include "compiler/training/Dependents.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

void repeatBeside(BinaryOp inputGrad, const DenseSet<Value> &gradients) {
  auto outputGrad = inputGrad.getLhs().getDefiningOp<MatmulOp>();
  auto slope = inputGrad.getRhs().getDefiningOp<UnaryOp>();
  if (inputGrad.getKind() != BinaryKind::Mul || !outputGrad || !gradients.contains(outputGrad) ||
      !isActivation(slope) || !slope->hasOneUse())
    return;
  Value input = slope.getInput();
  auto isInWeightGrad = [&](mlir::OpOperand &use) {
    Operation *user = use.getOwner();
    while (isView(user) && user->hasOneUse())
      user = *user->user_begin();
    return isa<MatmulOp>(user) && gradients.contains(user->getResult(0)) && outputGrad->isBeforeInBlock(use.getOwner());
  };
  for (Operation *activation : llvm::to_vector(input.getUsers())) {
    if (!isActivation(activation) || !activation->isBeforeInBlock(outputGrad) ||
        llvm::none_of(activation->getUses(), isInWeightGrad))
      continue;
    slope->moveAfter(outputGrad);
    inputGrad->moveAfter(slope);
    Builder b = Builder::after(inputGrad);
    b.location = activation->getLoc();
    Value again = b.unary(cast<UnaryOp>(activation).getKind(), b.make<AfterOp>(input.getType(), input, inputGrad));
    activation->getResult(0).replaceUsesWithIf(again, isInWeightGrad);
  }
}

} // namespace

void repeatActivations(ModuleOp module) {
  ModuleEditor editor(module);
  EntryOp entry = editor.entry(step::kGradientsEntry);
  if (!entry)
    return;
  DenseSet<Value> gradients = findGradients(entry, editor);
  for (BinaryOp op : llvm::to_vector(entry.getOps<BinaryOp>()))
    repeatBeside(op, gradients);
}

} // namespace hlx
