#include "compiler/training/LossBuilder.h"

#include "compiler/ir/Queries.h"
#include "compiler/training/Reference.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

mlir::InFlightDiagnostic refusal(ModuleOp module) {
  return mlir::emitError(mlir::UnknownLoc::get(module.getContext()));
}

bool namesClasses(plan::Loss kind) { return kind == plan::Loss::CrossEntropy || kind == plan::Loss::Dpo; }

void warnOfProbabilities(EntryOp forward, BufferOp output) {
  for (WriteOp write : forward.getOps<WriteOp>())
    if (write.getBuffer() == output.getSymName() && beforeViews(write.getValue()).getDefiningOp<SoftmaxOp>())
      mlir::emitWarning(mlir::UnknownLoc::get(output.getContext()))
          << "cross-entropy expects logits, but the first output, " << inQuotes(output.getUserName())
          << ", comes from a softmax; export the model without it";
}

/// One for each label, and zero where that is ignored.
Value crossEntropies(Builder &b, Value logits, Value labels) {
  return b.crossEntropy(b.reshape(logits, {sizeOf(labels), -1}), b.reshape(labels, {-1})).getLosses();
}

/// Of `[rows, classes]`. Among equals the first counts.
Value likeliestClasses(Builder &b, Value logits) {
  Value isHighest = b.compare(Predicate::Eq, logits, b.reduce(ReduceKind::Max, logits, {1}, true));
  return b.reduce(ReduceKind::Min, b.select(isHighest, b.iota(shapeOf(logits), 1), double(shapeOf(logits)[1])), {1});
}

} // namespace

LogicalResult LossBuilder::addBuffers() {
  if (failed(checkOutput()) || failed(checkPreferenceModel()) || failed(addLabels()))
    return failure();
  if (namesClasses(kind))
    warnOfProbabilities(editor.entry(step::kForwardEntry), output);
  auto scalar = RankedTensorType::get({}, mlir::Float32Type::get(module.getContext()));
  lossOutput = editor.addBuffer(Role::Output, step::kLoss, scalar);
  bool isClassifier = kind == plan::Loss::CrossEntropy && labels.getTensorType().getRank() == 1;
  if (isClassifier || kind == plan::Loss::Dpo)
    scores[step::kAccuracy] = editor.addBuffer(Role::Output, step::kAccuracy, scalar);
  if (kind == plan::Loss::Dpo) {
    scores[step::kRewardMargin] = editor.addBuffer(Role::Output, step::kRewardMargin, scalar);
    addRejectedInputs();
  }
  return success();
}

LogicalResult LossBuilder::checkOutput() {
  if (!output)
    return refusal(module) << "the model has no output to compute a loss from";
  RankedTensorType type = output.getTensorType();
  if (!isa<mlir::FloatType>(type.getElementType()) || type.getNumElements() == 0)
    return refusal(module) << "a loss needs floats, but the first output, " << inQuotes(output.getUserName()) << ", is "
                           << type << "; pass --loss none to compile the model for inference";
  if (kind == plan::Loss::CrossEntropy && (type.getRank() == 0 || type.getShape().back() < 2))
    return refusal(module) << "cross-entropy needs two or more classes along the last axis, but the first output, "
                           << inQuotes(output.getUserName()) << ", is " << type << "; for regression pass --loss mse";
  return success();
}

LogicalResult LossBuilder::checkPreferenceModel() {
  if (kind != plan::Loss::Dpo)
    return success();
  if (RankedTensorType type = output.getTensorType(); type.getRank() != 3 || type.getShape().back() < 2)
    return refusal(module)
           << "DPO needs a language model's logits, [batch, sequence, vocabulary], but the first output, "
           << inQuotes(output.getUserName()) << ", is " << type;
  if (!editor.entry(kReferenceEntry))
    return refusal(module) << "DPO needs the entry that add-reference makes";
  return success();
}

LogicalResult LossBuilder::addLabels() {
  if (kind == plan::Loss::Model)
    return success();
  mlir::Builder types(module.getContext());
  RankedTensorType type = output.getTensorType();
  if (namesClasses(kind))
    type = RankedTensorType::get(type.getShape().drop_back(), types.getI32Type());
  for (BufferOp input : buffersWith(module, Role::Input))
    if (input.getUserName() == step::kLabels)
      labels = input;
  if (labels && labels.getType() != type)
    return refusal(module) << "the loss needs an input 'labels' of " << type << ", but the model has one of "
                           << labels.getType();
  if (labels)
    return success();
  labels = editor.addBuffer(Role::Input, step::kLabels, type);
  if (namesClasses(kind))
    labels.setDeclared(types.getI64Type());
  return success();
}

void LossBuilder::addRejectedInputs() {
  for (BufferOp input : buffersWith(module, Role::Input))
    if (!input.getUserName().starts_with('$'))
      rejectedInputs[input] = editor.addCopy(input, step::kRejectedPrefix);
}

Value LossBuilder::shareOfMean(Builder &b, Value terms) {
  return b.mul(b.sumAll(terms), editor.setting(b, step::LabelWeight));
}

void LossBuilder::writeScore(Builder &b, StringRef name, Value terms) {
  b.write(scores.at(name), shareOfMean(b, b.convert(terms, b.getF32Type())));
}

Value LossBuilder::supervisedLoss(Builder &b, Value prediction, bool evaluates) {
  if (kind == plan::Loss::Model)
    return b.mul(b.sumAll(prediction), editor.setting(b, step::BatchWeight));
  Value wanted = b.read(labels);
  if (kind == plan::Loss::MeanSquaredError) {
    Value error = b.sub(prediction, wanted);
    return shareOfMean(b, b.mul(error, error));
  }
  // In a training step it would keep the head from skipping the rows that have no label.
  if (evaluates && scores.contains(step::kAccuracy))
    writeScore(b, step::kAccuracy, b.compare(Predicate::Eq, likeliestClasses(b, prediction), wanted));
  return shareOfMean(b, crossEntropies(b, prediction, wanted));
}

/// reward = beta (log p(answer) - log p_reference(answer));   loss = -log sigmoid(chosen's reward - rejected's reward)
Value LossBuilder::preferenceLoss(Builder &b, ModelCaller &caller) {
  Value chosenLabels = b.read(labels), rejectedLabels = b.read(rejectedInputs.at(labels));
  auto surprisal = [&](StringRef entry, const BufferSubstitutes &inputs, Value wanted) {
    return b.reshape(crossEntropies(b, caller.call(entry, inputs), wanted), shapeOf(wanted));
  };
  const BufferSubstitutes ownInputs;
  // The reference goes first, so that its memory is free again when the model's activations must be kept.
  Value chosenBefore = surprisal(kReferenceEntry, ownInputs, chosenLabels);
  Value rejectedBefore = surprisal(kReferenceEntry, rejectedInputs, rejectedLabels);
  // Subtracting token by token keeps the digits that two long sums would cancel.
  Value chosenGain = b.sum(b.sub(chosenBefore, surprisal(step::kForwardEntry, ownInputs, chosenLabels)), {1});
  Value rejectedGain =
      b.sum(b.sub(rejectedBefore, surprisal(step::kForwardEntry, rejectedInputs, rejectedLabels)), {1});
  Value margins = b.mul(b.sub(chosenGain, rejectedGain), editor.setting(b, step::DpoBeta));
  writeScore(b, step::kRewardMargin, margins);
  writeScore(b, step::kAccuracy, b.compare(Predicate::Gt, margins, 0.0));

  // A row that only pads a batch has no labels.
  Value highestLabel = b.reduce(ReduceKind::Max, b.max(chosenLabels, rejectedLabels), {1});
  Value losses = b.unary(UnaryKind::Softplus, b.unary(UnaryKind::Neg, margins));
  return shareOfMean(b, b.select(b.compare(Predicate::Ge, highestLabel, 0.0), losses, 0.0));
}

WriteOp LossBuilder::addEntry(StringRef name) {
  EntryOp entry = editor.addEntry(name);
  Builder b(entry);
  b.location = mlir::NameLoc::get(b.getStringAttr("loss"));
  bool evaluates = name == step::kEvaluateEntry;
  ModelCaller caller(b, editor, output, !evaluates);
  Value loss = kind == plan::Loss::Dpo ? preferenceLoss(b, caller)
                                       : supervisedLoss(b, caller.call(step::kForwardEntry), evaluates);
  for (Value penalty : caller.finish())
    loss = b.add(loss, b.mul(penalty, editor.setting(b, step::BatchWeight)));
  auto write = b.make<WriteOp>(lossOutput.getSymName(), loss);
  // This also leaves one read of each parameter.
  simplify(entry);
  return write;
}

} // namespace hlx
