#include "compiler/models/layers/LayerBuilder.h"

#include "compiler/ir/Dropout.h"
#include "runtime/plan/StepProtocol.h"

#include <cmath>

namespace hlx::transformer {
namespace {

int64_t countRoutedLayers(const Config &config) {
  return llvm::count_if(config.layers,
                        [](const Layer &layer) { return std::holds_alternative<Experts>(layer.feedForward); });
}

} // namespace

LayerBuilder::LayerBuilder(const Config &config, ModuleEditor &editor, Builder &builder, std::optional<Caching> caching)
    : config(config), editor(editor), b(builder), caching(caching),
      balanceLoss(caching ? Balancing() : config.balancing, countRoutedLayers(config)) {}

Value LayerBuilder::norm(const std::string &path, Value input, Norm::Kind kind) {
  enter(path);
  const Norm &form = config.norm;
  int64_t width = shapeOf(input).back();
  bool isLayerNorm = kind == Norm::Kind::Layer;
  Value normed = b.norm(isLayerNorm ? NormKind::Layer : NormKind::Rms, input, form.epsilon).getResult();
  Value gain = vector(path + config.names.normGain, width, 1 - form.gainOffset);
  normed = b.mul(normed, form.gainOffset == 0 ? gain : b.add(gain, form.gainOffset));
  return isLayerNorm && form.bias ? b.add(normed, vector(path + config.names.normBias, width, 0)) : normed;
}

Value LayerBuilder::linear(const std::string &path, Value input, int64_t width, bool hasBias, Into into) {
  enter(path);
  int64_t depth = shapeOf(input).back();
  Value weight = config.names.inputMajor ? matrix(path + ".weight", {depth, width}, into)
                                         : b.swapAxes(matrix(path + ".weight", {width, depth}, into), 0, 1);
  Value output = b.matmul(input, weight);
  return hasBias ? b.add(output, vector(path + ".bias", width, 0)) : output;
}

Value LayerBuilder::activate(Activation activation, Value input) {
  switch (activation) {
  case Activation::Gelu:
    return b.unary(UnaryKind::Gelu, input);
  case Activation::GeluTanh:
    return b.unary(UnaryKind::GeluTanh, input);
  case Activation::Silu:
    return b.unary(UnaryKind::Silu, input);
  case Activation::Tanh:
    return b.unary(UnaryKind::Tanh, input);
  case Activation::Relu:
    break;
  }
  // As a select, the slope at zero is zero, as in PyTorch, and a NaN passes.
  return b.select(b.compare(Predicate::Le, input, 0.0), 0.0, input);
}

Value LayerBuilder::dropout(Value input, double share) {
  if (share == 0 || caching)
    return input;
  return dropoutAt(editor, b, input, scaled(editor.setting(b, step::DropoutRate), share));
}

Value LayerBuilder::matrix(const std::string &name, ArrayRef<int64_t> shape, Into into) {
  Initializer initializer = config.initializer.value_or(Initializer());
  bool isSmaller = into == Into::Residual && initializer.scalesByDepth;
  return parameter(name, shape, 0,
                   initializer.stddev / (isSmaller ? std::sqrt(2.0 * double(config.layers.size())) : 1));
}

Value LayerBuilder::rowsAtPositions(Value table, int64_t count) {
  if (!caching)
    return b.slice(table, 0, 0, count);
  return b.takeRows(table, b.add(b.iota({1, count}, 1), b.unsqueeze(caching->position, 1)));
}

RotaryTable LayerBuilder::rotaryRows(const Rotary &rotary, int64_t count) {
  for (const auto &[known, rows] : rotaryTables)
    if (known == rotary)
      return rows;
  auto rowsOf = [&](bool isLongText) -> RotaryTable {
    RotaryTable table = rotaryTable(b, rotary, caching ? caching->length : count, isLongText);
    return {rowsAtPositions(table.cosines, count), rowsAtPositions(table.sines, count)};
  };
  RotaryTable rows = rowsOf(!caching && count > rotary.originalContext);
  if (caching && caching->keepsBothRotations) {
    RotaryTable longRows = rowsOf(true);
    Value isShort = b.compare(Predicate::Eq, b.iota({2, 1, 1}, 0), 0.0);
    rows = {b.select(isShort, rows.cosines, longRows.cosines), b.select(isShort, rows.sines, longRows.sines)};
  }
  rotaryTables.emplace_back(rotary, rows);
  return rows;
}

Value LayerBuilder::vector(const std::string &name, int64_t size, double initial) {
  return parameter(name, {size}, initial, 0);
}

Value LayerBuilder::parameter(const std::string &name, ArrayRef<int64_t> shape, double mean, double stddev) {
  BufferOp buffer = editor.buffer(name);
  if (!buffer) {
    buffer = editor.addBuffer(Role::Parameter, name, RankedTensorType::get(shape, b.getF32Type()));
    bool isVector = shape.size() == 1;
    buffer.setNoDecay(isVector);
    if (config.initializer && isVector)
      buffer.setInitMeanAttr(b.getF64FloatAttr(mean));
    else if (config.initializer)
      buffer.setInitStddevAttr(b.getF64FloatAttr(stddev));
  }
  return b.read(buffer);
}

} // namespace hlx::transformer
