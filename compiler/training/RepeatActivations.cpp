// dx = dy * slope(x);  dw = f(activation(x))   ->   dw = f(activation(after(x, dx)))
#include "compiler/training/RepeatActivations.h"

#include "compiler/ir/Queries.h"
#include "compiler/training/Dependents.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

/// An activation whose result a weight's gradient reads, and the gradient of its input.
struct Repeat {
  UnaryOp activation;
  BinaryOp inputGrad;
};

bool isInLaterWeightGrad(mlir::OpOperand &use, BinaryOp inputGrad, const DenseSet<Value> &gradients) {
  Operation *user = use.getOwner();
  while (isView(user) && user->hasOneUse())
    user = *user->user_begin();
  return isa<MatmulOp>(user) && gradients.contains(user->getResult(0)) &&
         inputGrad.getLhs().getDefiningOp()->isBeforeInBlock(use.getOwner());
}

void findRepeats(BinaryOp inputGrad, const DenseSet<Value> &gradients, SmallVector<Repeat> &repeats) {
  auto outputGrad = inputGrad.getLhs().getDefiningOp<MatmulOp>();
  auto slope = inputGrad.getRhs().getDefiningOp<UnaryOp>();
  if (inputGrad.getKind() != BinaryKind::Mul || !outputGrad || !gradients.contains(outputGrad) ||
      !isActivation(slope) || !slope->hasOneUse())
    return;
  auto isInWeightGrad = [&](mlir::OpOperand &use) { return isInLaterWeightGrad(use, inputGrad, gradients); };
  for (Operation *activation : slope.getInput().getUsers())
    if (isActivation(activation) && activation->isBeforeInBlock(outputGrad) &&
        llvm::any_of(activation->getUses(), isInWeightGrad))
      repeats.push_back({cast<UnaryOp>(activation), inputGrad});
}

void repeatBesideSlope(Repeat repeat, const DenseSet<Value> &gradients) {
  auto [activation, inputGrad] = repeat;
  Operation *slope = inputGrad.getRhs().getDefiningOp();
  slope->moveAfter(inputGrad.getLhs().getDefiningOp());
  inputGrad->moveAfter(slope);
  Builder b = Builder::after(inputGrad);
  b.location = activation.getLoc();
  Value input = activation.getInput();
  Value again = b.unary(activation.getKind(), b.make<AfterOp>(input.getType(), input, inputGrad));
  activation.getResult().replaceUsesWithIf(
      again, [&](mlir::OpOperand &use) { return isInLaterWeightGrad(use, repeat.inputGrad, gradients); });
}

} // namespace

void repeatActivations(ModuleOp module, int64_t fewestElements) {
  ModuleEditor editor(module);
  EntryOp entry = editor.entry(step::kGradientsEntry);
  if (!entry)
    return;
  DenseSet<Value> gradients = findGradients(entry, editor);
  SmallVector<Repeat> repeats;
  for (BinaryOp op : entry.getOps<BinaryOp>())
    findRepeats(op, gradients, repeats);
  int64_t elements = 0;
  for (Repeat repeat : repeats)
    elements += sizeOf(repeat.activation);
  if (elements >= fewestElements)
    for (Repeat repeat : repeats)
      repeatBesideSlope(repeat, gradients);
}

} // namespace hlx
