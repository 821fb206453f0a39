// Projections, a short causal convolution, the delta rule, and a gated norm of each head's output.
#include "compiler/ir/DeltaRule.h"
#include "compiler/models/layers/Branches.h"

#include <cmath>

namespace hlx::transformer {
namespace {

/// Added to a query's or key's squared length.
constexpr double kLengthEpsilon = 1e-6;
/// A fresh layer forgets a twentieth of its state at each token.
constexpr double kInitialStepBias = -3;

/// Each `[B, S, ...]`. `qkv` holds all queries, then all keys, then all values.
struct Projected {
  Value qkv, gate, rate, step;
};

Projected project(LayerBuilder &layer, const GatedDeltaNet &net, Value input) {
  Builder &b = layer.b;
  const WeightNames::DeltaNet &names = layer.config.names.deltaNet;
  auto linear = [&](const std::string &name, int64_t width) {
    return layer.linear(layer.inLayer(name), input, width, false);
  };
  int64_t keys = net.keyHeads * net.keySize, values = net.valueHeads * net.valueSize;
  if (names.grouped.empty())
    return {linear(names.qkv, 2 * keys + values), linear(names.gate, values), linear(names.rate, net.valueHeads),
            linear(names.step, net.valueHeads)};

  // Where a part starts and how wide it is, as if it were not grouped.
  auto part = [&](Value grouped, int64_t start, int64_t width) {
    ArrayRef<int64_t> shape = shapeOf(grouped);
    Value byHead = b.reshape(grouped, {shape[0], shape[1], net.keyHeads, -1});
    return b.reshape(b.slice(byHead, 3, start / net.keyHeads, width / net.keyHeads), {shape[0], shape[1], width});
  };
  Value all = linear(names.grouped, 2 * (keys + values)), rates = linear(names.groupedRates, 2 * net.valueHeads);
  return {b.concat({part(all, 0, keys), part(all, keys, keys), part(all, 2 * keys, values)}, 2),
          part(all, 2 * keys + values, values), part(rates, 0, net.valueHeads),
          part(rates, net.valueHeads, net.valueHeads)};
}

/// What decoding carries from token to token. It is zero at the first position, whatever an earlier text left.
class Carried {
public:
  Carried(LayerBuilder &layer, const char *kind, ArrayRef<int64_t> shape) : b(layer.b) {
    std::string name = joined("$recurrent.", layer.layerIndex, '.', kind);
    buffer = layer.editor.buffer(name);
    if (!buffer)
      buffer = layer.editor.addBuffer(Role::State, name, RankedTensorType::get(shape, b.getF32Type()));
    value = b.select(b.compare(Predicate::Eq, layer.caching->position, 0.0), 0.0, b.read(buffer));
  }

  void store() { b.write(buffer, value); }

  Value value;

private:
  Builder &b;
  BufferOp buffer;
};

/// Each channel of `[B, S, C]` has its own filter over the last `width` tokens.
Value convolve(LayerBuilder &layer, int64_t width, Value input) {
  Builder &b = layer.b;
  int64_t tokens = shapeOf(input)[1], channels = shapeOf(input)[2], earlier = width - 1;
  std::string path = layer.inLayer(layer.config.names.deltaNet.convolution);
  layer.enter(path);
  Value filters = layer.matrix(path + ".weight", {channels, 1, width}), window = input, sum;
  if (earlier > 0 && layer.caching) {
    Carried history(layer, "window", {shapeOf(input)[0], earlier, channels});
    window = b.concat({history.value, input}, 1);
    history.value = b.slice(window, 1, tokens, earlier);
    history.store();
  } else if (earlier > 0) {
    window = b.pad(input, 1, earlier, earlier + tokens);
  }
  for (int64_t tap = 0; tap < width; ++tap) {
    Value term = b.mul(b.slice(window, 1, tap, tokens), b.reshape(b.slice(filters, 2, tap, 1), {channels}));
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

DeltaInputs formHeads(LayerBuilder &layer, const GatedDeltaNet &net, const Projected &projected) {
  Builder &b = layer.b;
  const WeightNames::DeltaNet &names = layer.config.names.deltaNet;
  Value qkv = layer.activate(net.activation, convolve(layer, net.convolutionWidth, projected.qkv));
  int64_t batch = shapeOf(qkv)[0], tokens = shapeOf(qkv)[1], keys = net.keyHeads * net.keySize;
  auto byHead = [&](Value rows) { return b.swapAxes(b.reshape(rows, {batch, tokens, net.valueHeads, -1}), 1, 2); };
  auto withLength = [&](int64_t start, double length) {
    Value heads = b.reshape(b.slice(qkv, 2, start, keys), {batch, tokens, net.keyHeads, 1, net.keySize});
    auto size = double(net.keySize);
    heads = b.mul(b.norm(NormKind::Rms, heads, kLengthEpsilon / size).getResult(), length / std::sqrt(size));
    return byHead(b.broadcast(heads, {batch, tokens, net.keyHeads, net.valueHeads / net.keyHeads, net.keySize}));
  };
  Value step = b.add(projected.step, layer.vector(layer.inLayer(names.stepBias), net.valueHeads, kInitialStepBias));
  Value speed = b.unary(UnaryKind::Exp, layer.vector(layer.inLayer(names.logDecay), net.valueHeads, 0));
  return {.query = withLength(0, 1 / std::sqrt(double(net.keySize))),
          .key = withLength(keys, 1),
          .value = byHead(b.slice(qkv, 2, 2 * keys, net.valueHeads * net.valueSize)),
          .logDecay = byHead(b.unary(UnaryKind::Neg, b.mul(speed, b.unary(UnaryKind::Softplus, step)))),
          .rate = byHead(b.unary(UnaryKind::Sigmoid, projected.rate))};
}

} // namespace

Value buildBranch(LayerBuilder &layer, const GatedDeltaNet &net, Value input) {
  Builder &b = layer.b;
  const WeightNames::DeltaNet &names = layer.config.names.deltaNet;
  int64_t batch = shapeOf(input)[0], tokens = shapeOf(input)[1];
  Projected projected = project(layer, net, input);
  DeltaInputs heads = formHeads(layer, net, projected);

  layer.enter(layer.inLayer(StringRef(names.output).rsplit('.').first.str()));
  Value mixed;
  if (layer.caching) {
    Carried state(layer, "state", {batch, net.valueHeads, net.keySize, net.valueSize});
    mixed = deltaRuleStep(b, heads, state.value);
    state.store();
  } else {
    mixed = b.make<DeltaRuleOp>(heads.value.getType(), heads.query, heads.key, heads.value, heads.logDecay, heads.rate);
  }

  // This norm's gain is stored as it is, even in a model whose others have an offset.
  mixed = b.norm(NormKind::Rms, b.swapAxes(mixed, 1, 2), layer.config.norm.epsilon).getResult();
  mixed = b.mul(mixed, layer.vector(layer.inLayer(names.norm) + ".weight", net.valueSize, 1));
  mixed = b.mul(b.reshape(mixed, {batch, tokens, -1}), b.unary(UnaryKind::Silu, projected.gate));
  return layer.linear(layer.inLayer(names.output), mixed, layer.config.width, false, LayerBuilder::Into::Residual);
}

} // namespace hlx::transformer
