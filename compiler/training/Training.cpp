#include "compiler/training/Training.h"

#include "compiler/ir/Queries.h"
#include "compiler/training/Muon.h"
#include "compiler/training/autodiff/Differentiate.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "mlir/IR/IRMapping.h"
#include "runtime/plan/CheckProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

SmallVector<BufferOp> buffersWith(ModuleOp module, Role role) {
  return llvm::filter_to_vector(module.getOps<BufferOp>(), [&](BufferOp buffer) { return buffer.getRole() == role; });
}

/// The first output that `forward` writes. Other entries have outputs of their own.
BufferOp firstOutput(ModuleOp module) {
  DenseSet<StringRef> written;
  if (auto forward = module.lookupSymbol<EntryOp>(step::kForwardEntry))
    for (WriteOp write : forward.getOps<WriteOp>())
      written.insert(write.getBuffer());
  for (BufferOp output : buffersWith(module, Role::Output))
    if (written.contains(output.getSymName()))
      return output;
  return {};
}

/// A weight that `forward` writes, such as a batch norm's running mean, has no gradient. Each training step moves it.
bool movesWeight(WriteOp write, const ModuleEditor &editor) { return editor.buffer(write.getBuffer()).isWeight(); }

bool isCheck(WriteOp write) { return write.getBuffer().starts_with(kCheckPrefix); }

SmallVector<BufferOp> optimizedParameters(ModuleOp module, const ModuleEditor &editor) {
  SmallVector<BufferOp> parameters = buffersWith(module, Role::Parameter);
  module.walk([&](WriteOp write) {
    if (movesWeight(write, editor))
      llvm::erase(parameters, editor.buffer(write.getBuffer()));
  });
  return parameters;
}

bool holdsFloats(BufferOp buffer) { return isa<mlir::FloatType>(buffer.getTensorType().getElementType()); }

/// The op that computes a value, behind any views.
Operation *producerOf(Value value) { return beforeViews(value).getDefiningOp(); }

class StepBuilder {
public:
  StepBuilder(ModuleOp module, ModuleEditor &editor, plan::Loss kind, Optimizers optimizers)
      : module(module), editor(editor), kind(kind), optimizers(optimizers), output(firstOutput(module)),
        parameters(optimizedParameters(module, editor)), f32(mlir::Float32Type::get(module.getContext())) {}

  LogicalResult build() {
    if (failed(checkModel()) || failed(addLabels()))
      return failure();
    if (kind == plan::Loss::CrossEntropy)
      warnOfProbabilities();
    lossOutput = editor.addBuffer(Role::Output, step::kLoss, RankedTensorType::get({}, f32));
    optimizerState =
        editor.addBuffer(Role::Optimizer, step::kOptimizer, RankedTensorType::get({step::OptimizerSlotCount}, f32));
    addLossEntry(step::kEvaluateEntry);
    return addGradientsAndUpdate();
  }

private:
  mlir::InFlightDiagnostic refuse() { return mlir::emitError(mlir::UnknownLoc::get(module.getContext())); }

  LogicalResult checkModel() {
    if (parameters.empty())
      return refuse() << "the model has no trainable parameter; pass --loss none to compile it for inference";
    if (!output)
      return refuse() << "the model has no output to compute a loss from";
    RankedTensorType type = output.getTensorType();
    if (!holdsFloats(output) || type.getNumElements() == 0)
      return refuse() << "a loss needs floats, but the first output, " << inQuotes(output.getUserName()) << ", is "
                      << type << "; pass --loss none to compile the model for inference";
    if (kind == plan::Loss::CrossEntropy && (type.getRank() == 0 || type.getShape().back() < 2))
      return refuse() << "cross-entropy needs two or more classes along the last axis, but the first output, "
                      << inQuotes(output.getUserName()) << ", is " << type << "; for regression pass --loss mse";
    return success();
  }

  void warnOfProbabilities() {
    for (WriteOp write : editor.entry(step::kForwardEntry).getOps<WriteOp>())
      if (write.getBuffer() == output.getSymName() && isa<SoftmaxOp>(producerOf(write.getValue())))
        mlir::emitWarning(mlir::UnknownLoc::get(module.getContext()))
            << "cross-entropy expects logits, but the first output, " << inQuotes(output.getUserName())
            << ", comes from a softmax; export the model without it";
  }

  LogicalResult addLabels() {
    if (kind == plan::Loss::Model)
      return success();
    mlir::Builder types(module.getContext());
    bool namesClasses = kind == plan::Loss::CrossEntropy;
    RankedTensorType type = output.getTensorType();
    if (namesClasses)
      type = RankedTensorType::get(type.getShape().drop_back(), types.getI32Type());
    for (BufferOp input : buffersWith(module, Role::Input))
      if (input.getUserName() == step::kLabels)
        labels = input;
    if (labels && labels.getType() != type)
      return refuse() << "the loss needs an input 'labels' of " << type << ", but the model has one of "
                      << labels.getType();
    if (labels)
      return success();
    labels = editor.addBuffer(Role::Input, step::kLabels, type);
    if (namesClasses)
      labels.setDeclared(types.getI64Type());
    return success();
  }

  Value mainLoss(Builder &b, Value prediction) {
    if (kind == plan::Loss::Model)
      return b.mul(b.sumAll(prediction), editor.setting(b, step::BatchWeight));
    Value wanted = b.read(labels), terms;
    if (kind == plan::Loss::CrossEntropy) {
      terms = b.crossEntropy(b.reshape(prediction, {sizeOf(wanted), -1}), b.reshape(wanted, {-1})).getLosses();
    } else {
      Value error = b.sub(prediction, wanted);
      terms = b.mul(error, error);
    }
    return b.mul(b.sumAll(terms), editor.setting(b, step::LabelWeight));
  }

  /// A copy of `forward` that writes `$loss` in place of the outputs. Returns that write.
  WriteOp addLossEntry(StringRef name) {
    EntryOp entry = editor.addEntry(name);
    Builder b(entry);
    mlir::IRMapping copies;
    Value prediction;
    SmallVector<Value> penalties;
    for (Operation &op : *editor.entry(step::kForwardEntry).getBody()) {
      auto write = dyn_cast<WriteOp>(op);
      if (!write || isCheck(write) ||
          (name == step::kGradientsEntry && editor.buffer(write.getBuffer()).getRole() == Role::Parameter))
        b.clone(op, copies);
      else if (editor.buffer(write.getBuffer()) == output)
        prediction = copies.lookup(write.getValue());
      else if (editor.buffer(write.getBuffer()).getRole() == Role::Penalty)
        penalties.push_back(copies.lookup(write.getValue()));
    }
    b.location = mlir::NameLoc::get(b.getStringAttr("loss"));
    Value loss = mainLoss(b, prediction);
    for (Value penalty : penalties)
      loss = b.add(loss, b.mul(b.sumAll(penalty), editor.setting(b, step::BatchWeight)));
    auto write = b.make<WriteOp>(lossOutput.getSymName(), loss);
    // This also leaves one read of each parameter.
    simplify(entry);
    return write;
  }

  LogicalResult addGradientsAndUpdate() {
    DenseSet<Operation *> muonMatrices = optimizers.muon ? findHiddenMatrices(module) : DenseSet<Operation *>();
    WriteOp lossWrite = addLossEntry(step::kGradientsEntry);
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
      return refuse() << "the first output, " << inQuotes(output.getUserName())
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
  plan::Loss kind;
  Optimizers optimizers;
  BufferOp output, labels, lossOutput, optimizerState;
  SmallVector<BufferOp> parameters;
  Type f32;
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
  removePenalties(module, editor);
  keepWeightsStillInForward(editor);
  removeGradientStops(module);
  return success();
}

} // namespace hlx
