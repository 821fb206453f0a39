// Softmax, normalizations, dropout, noise and losses.
#include "compiler/frontend/onnx/Operators.h"

#include "compiler/ir/LogSoftmax.h"
#include "runtime/plan/StepProtocol.h"

#include <numbers>

namespace hlx::importer {
namespace {

Value softmax(Call &call) {
  Value input = call.floats(0);
  int64_t axis = call.axisOf(input, -1);
  return call.moveAxis(call.softmax(call.moveAxis(input, axis, -1)), -1, axis);
}

double epsilonOf(Call &call) { return call.real("epsilon", 1e-5); }

/// Over the axes from `axis` on.
NormOp normalize(Call &call, NormKind kind, Value input, int64_t axis) {
  ArrayRef<int64_t> shape = shapeOf(input);
  Value rows = call.reshape(input, joinDims({shape.take_front(axis), product(shape.drop_front(axis))}));
  return call.norm(kind, rows, epsilonOf(call));
}

template <NormKind kind>
Value rowNormalization(Call &call) {
  Value input = call.floatsOfRank(0, 1);
  ArrayRef<int64_t> shape = shapeOf(input);
  int64_t axis = call.axisOf(input, -1);
  NormOp norm = normalize(call, kind, input, axis);
  Call::requireBroadcastsTo(call.floats(1), shape, "the scale");
  Value result = call.mul(call.reshape(norm.getResult(), shape), call.input(1));
  if (call.has(2)) {
    Call::requireBroadcastsTo(call.floats(2), shape, "the bias");
    result = call.add(result, call.input(2));
  }
  if (call.wants(1) || call.wants(2)) {
    Value mean = call.mean(input, axisRange(axis, rankOf(input)), true);
    call.setOutput(1, mean, ElementType::F32);
    call.setOutput(2, call.reshape(norm.getScale(), shapeOf(mean)), ElementType::F32);
  }
  return result;
}

/// An input with one number for each index of axis 1 of `like`, ready to broadcast.
Value perChannel(Call &call, size_t index, Value like) {
  Call::requireShape(call.floats(index), shapeOf(like)[1], "each scale, bias or statistic");
  return call.reshape(call.input(index), withSize(Dims(rankOf(like), 1), 1, shapeOf(like)[1]));
}

Value scaleChannels(Call &call, Value input) {
  Value scaled = call.mul(input, perChannel(call, 1, input));
  return call.add(scaled, perChannel(call, 2, input));
}

Value groupNormalization(Call &call, int64_t groups) {
  Value input = call.floatsOfRank(0, 2);
  require(groups > 0 && shapeOf(input)[1] % groups == 0, "the groups must divide the channels");
  Value result = normalize(call, NormKind::Layer, call.reshape(input, {shapeOf(input)[0], groups, -1}), 2).getResult();
  // Before opset 21 a group shared one scale and bias.
  if (sizeOf(call.input(1)) == groups)
    return call.reshape(scaleChannels(call, result), shapeOf(input));
  return scaleChannels(call, call.reshape(result, shapeOf(input)));
}

/// Sets an output to a running statistic that has moved towards the batch's. If the input is a weight, each training
/// step moves that too, towards `tracked`.
void moveStatistic(Call &call, size_t input, Value current, Value tracked) {
  double momentum = call.real("momentum", 0.9);
  auto moved = [&](Value running, Value towards) {
    return call.add(call.mul(running, momentum), call.mul(call.reshape(towards, {-1}), 1 - momentum));
  };
  call.setOutput(input - 2, moved(call.input(input), current));
  call.setOutput(input, call.reshape(current, {-1}));
  auto read = call.input(input).getDefiningOp<ReadOp>();
  BufferOp buffer = read ? call.importer.editor.buffer(read.getBuffer()) : BufferOp();
  if (!buffer || buffer.getRole() != Role::Parameter)
    return;
  // A module that runs twice moves them twice. A batch that overflowed leaves them as they are.
  Value &running = call.importer.runningStatistics.try_emplace(buffer, read.getResult()).first->second;
  Value next = moved(running, tracked);
  running = call.select(call.compare(Predicate::Lt, call.unary(UnaryKind::Abs, next), HUGE_VAL), next, running);
}

Value batchNormalization(Call &call) {
  Value original = call.floatsOfRank(0, 1), input = rankOf(original) == 1 ? call.unsqueeze(original, 1) : original;
  Value mean = perChannel(call, 3, input), variance = perChannel(call, 4, input);
  if (call.flag("training_mode")) {
    // A convolution's result lies in memory with its channels last.
    auto meanOfChannels = [&](Value values) {
      return call.moveAxis(call.mean(call.moveAxis(values, 1, -1), axisRange(0, rankOf(input) - 1), true), -1, 1);
    };
    mean = meanOfChannels(input);
    Value centred = call.sub(input, mean);
    variance = meanOfChannels(call.mul(centred, centred));
    // PyTorch tracks the unbiased variance, and ONNX the batch's own.
    double count = double(sizeOf(input)) / double(sizeOf(mean));
    double correction = call.importer.fromPyTorch && count > 1 ? count / (count - 1) : 1;
    moveStatistic(call, 3, mean, mean);
    moveStatistic(call, 4, variance, call.mul(variance, correction));
  }
  Value scale = call.unary(UnaryKind::Rsqrt, call.add(variance, epsilonOf(call)));
  return call.reshape(scaleChannels(call, call.mul(call.sub(input, mean), scale)), shapeOf(original));
}

/// The rate is the run's. A node in training mode makes its ratio the default.
Value dropout(Call &call) {
  Value input = call.floats(0), factor = call.splatLike(input, 1);
  auto isKnown = [&](size_t index) {
    return !call.has(index) || call.importer.constants.isConstant(call.input(index));
  };
  std::optional<double> ratio;
  if (isKnown(1))
    ratio = call.has(1) ? call.knownScalar(1) : 0.5;
  if (call.has(2)) {
    require(isKnown(2), "training_mode must be known at compile time");
    if (call.knownScalar(2) != 0) {
      require(ratio && *ratio >= 0 && *ratio < 1, "in training mode, the ratio must be a constant from 0 to below 1");
      if (*ratio > 0)
        call.importer.dropoutRatios.insert(*ratio);
    }
  }
  auto drop = [&](Value value) {
    return call.reshape(call.importer.editor.dropout(call, rankOf(value) == 0 ? call.unsqueeze(value, 0) : value),
                        shapeOf(value));
  };
  if (!call.wants(1))
    return ratio == 0.0 ? input : drop(input);
  factor = ratio == 0.0 ? factor : drop(factor);
  call.setOutput(1, call.compare(Predicate::Ne, factor, 0.0));
  return call.mul(input, factor);
}

/// Draws from the run's seed and step, whatever seed the node has.
Value uniformLike(Call &call) {
  ModuleEditor &editor = call.importer.editor;
  ArrayRef<int64_t> shape = shapeOf(call.input(0));
  Value drawn = call.random(editor.randomKey(call), shape.empty() ? Dims{1} : Dims(shape), editor.newRandomStream());
  return call.reshape(drawn, shape);
}

Value randomUniformLike(Call &call) {
  double low = call.real("low", 0);
  return call.add(call.mul(uniformLike(call), call.real("high", 1) - low), low);
}

/// By the Box-Muller transform.
Value randomNormalLike(Call &call) {
  Value logarithm = call.unary(UnaryKind::Log, call.sub(1.0, uniformLike(call)));
  Value radius = call.unary(UnaryKind::Sqrt, call.mul(logarithm, -2.0));
  Value normal = call.mul(radius, call.unary(UnaryKind::Cos, call.mul(uniformLike(call), 2 * std::numbers::pi)));
  return call.add(call.mul(normal, call.real("scale", 1)), call.real("mean", 0));
}

/// The scores `[N, C, ...]` as rows of C, and one label for each row, which is -1 where it is ignored.
std::pair<Value, Value> rowsAndLabels(Call &call) {
  Value scores = call.moveAxis(call.floatsOfRank(0, 2), 1, -1), labels = call.ints(1);
  int64_t classes = shapeOf(scores).back(), ignored = call.integer("ignore_index", -1);
  Call::requireShape(labels, shapeOf(scores).drop_back(), "the labels");
  labels = call.reshape(labels, {-1});
  Value isIgnored = call.compare(Predicate::Eq, labels, double(ignored));
  // The trainer marks labels in its own way.
  if (ignored < 0)
    isIgnored = call.either(isIgnored, call.compare(Predicate::Eq, labels, double(step::kIgnoredLabel)));
  call.importer.checks.add(
      call.node, call.select(isIgnored, 0.0, labels), {0, double(classes - 1)},
      joined("a label is out of range: it takes 0 to ", classes - 1, ", or ", ignored, " to be ignored"));
  // Behind a test for negative numbers, limitIndices still finds the input, and tells data sets the number of classes.
  labels = call.select(ignored < 0 ? call.compare(Predicate::Lt, labels, 0.0) : isIgnored, -1.0, labels);
  return {call.reshape(scores, {-1, classes}), labels};
}

Value reduceLosses(Call &call, Value losses, Value labels) {
  Value weights = call.toFloats(call.compare(Predicate::Ge, labels, 0.0));
  if (call.has(2)) {
    Call::requireShape(call.floats(2), shapeOf(call.input(0))[1], "the weights");
    weights = call.takeRows(call.input(2), labels);
    losses = call.mul(losses, weights);
  }
  StringRef reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none")
    return call.reshape(losses, shapeOf(call.input(1)));
  return reduction == "sum" ? call.sumAll(losses) : call.div(call.sumAll(losses), call.sumAll(weights));
}

Value negativeLogLikelihood(Call &call) {
  auto [rows, labels] = rowsAndLabels(call);
  Value picked = call.gather(call.unsqueeze(rows, 2), call.unsqueeze(labels, 1));
  return reduceLosses(call, call.unary(UnaryKind::Neg, call.reshape(picked, {-1})), labels);
}

Value softmaxCrossEntropy(Call &call) {
  auto [rows, labels] = rowsAndLabels(call);
  if (call.wants(1))
    call.setOutput(1, logSoftmax(call, call.input(0), 1));
  return reduceLosses(call, call.crossEntropy(rows, labels).getLosses(), labels);
}

const Operator kLayerOperators[] = {
    {"Softmax", softmax, "axis"},
    {"LogSoftmax", [](Call &c) { return logSoftmax(c, c.floats(0), c.axisOf(c.input(0), -1)); }, "axis"},
    {"LayerNormalization", rowNormalization<NormKind::Layer>, "axis epsilon stash_type"},
    {"RMSNormalization", rowNormalization<NormKind::Rms>, "axis epsilon stash_type"},
    {"GroupNormalization", [](Call &c) { return groupNormalization(c, c.integer("num_groups", 0)); },
     "epsilon num_groups stash_type"},
    {"InstanceNormalization", [](Call &c) { return groupNormalization(c, shapeOf(c.floatsOfRank(0, 2))[1]); },
     "epsilon"},
    {"BatchNormalization", batchNormalization, "epsilon momentum training_mode"},
    {"Dropout", dropout, "seed"},
    {"RandomUniformLike", randomUniformLike, "dtype high low seed"},
    {"RandomNormalLike", randomNormalLike, "dtype mean scale seed"},
    {"NegativeLogLikelihoodLoss", negativeLogLikelihood, "ignore_index reduction"},
    {"SoftmaxCrossEntropyLoss", softmaxCrossEntropy, "ignore_index reduction"},
};

} // namespace

ArrayRef<Operator> layerOperators() { return kLayerOperators; }

} // namespace hlx::importer
