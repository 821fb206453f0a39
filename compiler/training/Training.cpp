#include "compiler/training/Training.h"

#include "compiler/ir/Queries.h"
#include "compiler/training/LossBuilder.h"
#include "compiler/training/Muon.h"
#include "compiler/training/Reference.h"
#include "compiler/training/autodiff/Differentiate.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

/// A weight that `forward` writes, such as a batch norm's running mean, has no gradient. Each training step moves it.
bool movesWeight(WriteOp write, const ModuleEditor &editor) { return editor.buffer(write.getBuffer()).isWeight(); }

SmallVector<BufferOp> optimizedParameters(ModuleOp module, const ModuleEditor &editor) {
  SmallVector<BufferOp> parameters = buffersWith(module, Role::Parameter);
  module.walk([&](WriteOp write) {
    if (movesWeight(write, editor))
      llvm::erase(parameters, editor.buffer(write.getBuffer()));
  });
  return parameters;
}

/// The op that computes a value, behind any views.
Operation *producerOf(Value value) { return beforeViews(value).getDefiningOp(); }

class StepBuilder {
public:
  StepBuilder(ModuleOp module, ModuleEditor &editor, plan::Loss kind, Optimizers optimizers)
      : module(module), editor(editor), loss(module, editor, kind), optimizers(optimizers),
        parameters(optimizedParameters(module, editor)) {}

  LogicalResult build() {
    if (parameters.empty())
      return refuse() << "the model has no trainable parameter; pass --loss none to compile it for inference";
    if (failed(loss.addBuffers()))
      return failure();
    auto stateType = RankedTensorType::get({step::OptimizerSlotCount}, mlir::Float32Type::get(module.getContext()));
    optimizerState = editor.addBuffer(Role::Optimizer, step::kOptimizer, stateType);
    loss.addEntry(step::kEvaluateEntry);
    return addGradientsAndUpdate();
  }

private:
  mlir::InFlightDiagnostic refuse() { return mlir::emitError(mlir::UnknownLoc::get(module.getContext())); }

  LogicalResult addGradientsAndUpdate() {
    DenseSet<Operation *> muonMatrices = optimizers.muon ? findHiddenMatrices(module) : DenseSet<Operation *>();
    WriteOp lossWrite = loss.addEntry(step::kGradientsEntry);
    Builder b = Builder::after(lossWrite);
    SmallVector<Value> reads;
    for (ReadOp read : lossWrite->getBlock()->getOps<ReadOp>())
      if (llvm::is_contained(parameters, editor.buffer(read.getBuffer())))
        reads.push_back(read);
    Value seed = b.element(b.read(optimizerState), step::LossScale);
    FailureOr<SmallVector<Value>> computed = differentiate(b, lossWrite.getValue(), seed, reads);
    if (failed(computed))
      return failure();

    DenseMap<Operation *, Value> gradients;
    for (auto [read, gradient] : llvm::zip(reads, *computed))
      if (gradient)
        gradients[editor.buffer(read.getDefiningOp<ReadOp>().getBuffer())] = gradient;
    if (gradients.empty())
      return refuse() << "the first output, " << inQuotes(firstOutput(module).getUserName())
                      << ", depends on no trainable parameter; pass --loss none to compile the model for inference";
    spoilIfACheckFails(b, gradients);

    // Data-parallel ranks exchange the front of a group while the backward pass still fills the rest.
    llvm::stable_sort(parameters, [&](BufferOp left, BufferOp right) {
      Value first = gradients.lookup(left), second = gradients.lookup(right);
      return first && (!second || producerOf(first)->isBeforeInBlock(producerOf(second)));
    });
    GroupLayout layout = layOutGroups(editor, parameters, optimizers.adamw8, muonMatrices);
    for (BufferOp parameter : parameters)
      writeGradient(b, layout.gradients.lookup(parameter), gradients.lookup(parameter));
    addUpdates(editor, layout.groups, optimizerState);
    return success();
  }

  /// `update` skips a step whose gradients are not finite, so data that fails a check leaves the weights alone. A NaN
  /// at the start of the backward pass would not do, since a select can drop it.
  void spoilIfACheckFails(Builder &b, DenseMap<Operation *, Value> &gradients) {
    Value *smallest = nullptr;
    for (BufferOp parameter : parameters)
      if (Value gradient = gradients.lookup(parameter);
          gradient && sizeOf(gradient) > 0 && (!smallest || sizeOf(gradient) < sizeOf(*smallest)))
        smallest = &gradients[parameter];
    if (!smallest)
      return;
    for (WriteOp write : llvm::filter_to_vector(b.getBlock()->getOps<WriteOp>(), isCheck))
      *smallest = b.select(b.compare(Predicate::Eq, write.getValue(), 0.0), *smallest, std::nan(""));
  }

  void writeGradient(Builder &atEnd, BufferOp buffer, Value gradient) {
    Builder b = gradient ? Builder::after(gradient.getDefiningOp()) : atEnd;
    b.location = gradient ? producerOf(gradient)->getLoc() : buffer.getLoc();
    Value accumulates = b.compare(Predicate::Ne, editor.setting(b, step::Accumulate), 0.0);
    Value earlier = b.select(accumulates, b.read(buffer), 0.0);
    b.write(buffer, gradient ? b.add(gradient, earlier) : earlier);
  }

  ModuleOp module;
  ModuleEditor &editor;
  LossBuilder loss;
  Optimizers optimizers;
  BufferOp optimizerState;
  SmallVector<BufferOp> parameters;
};

void removePenalties(ModuleOp module, ModuleEditor &editor) {
  for (EntryOp entry : module.getOps<EntryOp>())
    for (WriteOp write : llvm::make_early_inc_range(entry.getOps<WriteOp>()))
      if (editor.buffer(write.getBuffer()).getRole() == Role::Penalty)
        write.erase();
  for (BufferOp penalty : buffersWith(module, Role::Penalty))
    editor.erase(penalty);
}

void keepWeightsStillInForward(const ModuleEditor &editor) {
  if (EntryOp forward = editor.entry(step::kForwardEntry))
    for (WriteOp write : llvm::make_early_inc_range(forward.getOps<WriteOp>()))
      if (movesWeight(write, editor))
        write.erase();
}

/// They have done their work, and would only hide values from later rewrites.
void removeGradientStops(ModuleOp module) {
  module.walk([](StopGradientOp op) {
    op.replaceAllUsesWith(op.getInput());
    op.erase();
  });
}

} // namespace

plan::Loss chooseLoss(ModuleOp module) {
  BufferOp output = firstOutput(module);
  if (!output || buffersWith(module, Role::Parameter).empty())
    return plan::Loss::None;
  RankedTensorType type = output.getTensorType();
  return type.getRank() <= 1 && type.getNumElements() == 1 ? plan::Loss::Model : plan::Loss::CrossEntropy;
}

LogicalResult addTraining(ModuleOp module, plan::Loss loss, Optimizers optimizers) {
  ModuleEditor editor(module);
  if (loss == plan::Loss::None)
    for (BufferOp parameter : buffersWith(module, Role::Parameter))
      parameter.setRole(Role::Frozen);
  else if (failed(StepBuilder(module, editor, loss, optimizers).build()))
    return failure();
  if (EntryOp reference = editor.entry(kReferenceEntry))
    editor.erase(reference);
  removePenalties(module, editor);
  keepWeightsStillInForward(editor);
  removeGradientStops(module);
  return success();
}

} // namespace hlx
