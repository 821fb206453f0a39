#include "compiler/models/Network.h"

#include "compiler/models/Experts.h"
#include "runtime/plan/GenerateProtocol.h"
#include "runtime/tensor/Encodings.h"

#include <cmath>

namespace hlx::transformer {
namespace {

/// `attention` for `attention.output`.
std::string parentOf(const std::string &path) { return StringRef(path).rsplit('.').first.str(); }

} // namespace

Value Network::hiddenStates(Value tokenIds) {
  tokenCount = shapeOf(tokenIds)[1];
  Value hidden = dropout(embed(tokenIds), config.embeddingDropout);
  for (layerIndex = 0; layerIndex < config.layers.size(); ++layerIndex) {
    Value mixed = attention(norm(inLayer(config.names.attentionNorm), hidden, config.norm), config.layers[layerIndex]);
    hidden = b.add(hidden, dropout(mixed, config.residualDropout));
    Value normed = norm(inLayer(config.names.mlpNorm), hidden, config.norm);
    Value fed = config.experts.count > 0 ? mixtureOfExperts(normed) : feedForward(normed);
    hidden = b.add(hidden, dropout(fed, config.residualDropout));
  }
  return hidden;
}

Value Network::logits(Value hidden) {
  Value normed = norm(config.names.finalNorm, hidden, config.norm);
  enter(config.names.head);
  Value table = config.tiedEmbeddings ? tokenTable : matrix(config.names.head, {config.vocabulary, config.width});
  return b.matmul(normed, b.swapAxes(table, 0, 1));
}

Value Network::embed(Value tokenIds) {
  enter(config.names.tokens);
  tokenTable = matrix(config.names.tokens, {config.vocabulary, config.width});
  Value rows = b.takeRows(tokenTable, tokenIds);
  if (config.paddingToken >= 0 && !caching) {
    Value isPadding = b.compare(Predicate::Eq, b.unsqueeze(tokenIds, 2), double(config.paddingToken));
    rows = b.select(isPadding, b.stopGradient(b.slice(tokenTable, 0, config.paddingToken, 1)), rows);
  }
  if (config.positions != Positions::Learned)
    return rows;
  enter(config.names.positions);
  return b.add(rows, rowsAtPositions(matrix(config.names.positions, {config.positionLimit, config.width})));
}

Value Network::attention(Value input, const Layer &layer) {
  const WeightNames &names = config.names;
  Value mixed;
  if (config.attention == AttentionKind::ValueOutput) {
    mixed = linear(inLayer(names.value), input, config.width, config.qkvBias);
  } else {
    Heads heads = projectHeads(input, layer);
    enter(inLayer(parentOf(names.output)));
    AttentionOptions options{.scale = layer.scale};
    if (layer.window > 0)
      options.ahead = options.behind = layer.window - 1;
    if (config.attention == AttentionKind::Causal)
      options.ahead = 0;
    if (caching) {
      options.position = caching->position;
      heads.key = appendToCache(heads.key, "key");
      heads.value = appendToCache(heads.value, "value");
    } else if (config.attentionDropout) {
      editor.addDropout(b, options);
    }
    mixed = b.attention(heads.query, heads.key, heads.value, options).getResult();
    mixed = b.reshape(mixed, {shapeOf(input)[0], tokenCount, -1});
  }
  return linear(inLayer(names.output), mixed, config.width, config.outputBias, Init::Residual);
}

Network::Heads Network::projectHeads(Value input, const Layer &layer) {
  const WeightNames &names = config.names;
  int64_t queryWidth = layer.heads * layer.headSize, keyWidth = layer.kvHeads * layer.headSize, taken = 0;
  Value fused =
      names.qkv.empty() ? Value() : linear(inLayer(names.qkv), input, queryWidth + 2 * keyWidth, config.qkvBias);
  auto project = [&](const std::string &name, int64_t width) {
    Value flat = fused ? b.slice(fused, 2, taken, width) : linear(inLayer(name), input, width, config.qkvBias);
    taken += width;
    return b.reshape(flat, {shapeOf(input)[0], tokenCount, -1, layer.headSize});
  };
  Heads heads{project(names.query, queryWidth), project(names.key, keyWidth), project(names.value, keyWidth)};

  if (config.queryKeyNorm) {
    heads.query = norm(inLayer(names.queryNorm), heads.query, Norm::Rms);
    heads.key = norm(inLayer(names.keyNorm), heads.key, Norm::Rms);
  }
  if (config.positions == Positions::Rotary) {
    enter(inLayer(parentOf(names.output) + ".rotary"));
    heads.query = rotate(b, heads.query, rotaryRows(layer.headSize));
    heads.key = rotate(b, heads.key, rotaryRows(layer.headSize));
  }
  return heads;
}

/// `[1, S, G, D] -> [1, length, G, D]`
Value Network::appendToCache(Value heads, StringRef kind) {
  ArrayRef<int64_t> shape = shapeOf(heads);
  std::string name = joined(generate::kCachePrefix, layerIndex, '.', kind.str());
  auto type = RankedTensorType::get({1, caching->length, shape[2] * shape[3]}, caching->element);
  BufferOp cache = editor.buffer(name) ? editor.buffer(name) : editor.addBuffer(Role::State, name, type);

  Value rows = b.reshape(heads, {1, tokenCount, -1});
  // E4M3 has no infinity, and an overflow would become NaN.
  if (isa<mlir::Float8E4M3FNType>(caching->element))
    rows = b.max(b.min(rows, kLargestFloat8), -kLargestFloat8);
  Value all = b.make<InsertOp>(type, b.read(cache), b.convert(rows, caching->element), caching->position);
  b.write(cache, all);
  return b.reshape(all, {1, caching->length, shape[2], shape[3]});
}

Value Network::feedForward(Value input) {
  auto widen = [&](const std::string &name) { return linear(inLayer(name), input, config.mlpWidth, config.mlpBias); };
  Value hidden = activate(widen(config.gated ? config.names.gate : config.names.up));
  if (config.gated)
    hidden = b.mul(hidden, widen(config.names.up));
  return linear(inLayer(config.names.down), hidden, config.width, config.mlpBias, Init::Residual);
}

Value Network::mixtureOfExperts(Value input) {
  const WeightNames &names = config.names;
  const Experts &experts = config.experts;
  Value tokens = b.reshape(input, {-1, config.width});
  Routing routing = route(b, linear(inLayer(names.router), tokens, experts.count, false), experts);
  if (!caching && experts.balanceLoss > 0) {
    Value share = b.mul(balanceLoss(b, routing), experts.balanceLoss / double(config.layers.size()));
    balance = balance ? b.add(balance, share) : share;
  }

  Value mixed = mixExperts(b, tokens, routing, [&](Value rows, ExpertProduct product) {
    auto project = [&](const std::string &name, Value from, int64_t width, Init init = Init::Plain) {
      enter(inLayer(name));
      return product(from, matrix(inLayer(name), {experts.count, width, shapeOf(from).back()}, init));
    };
    Value hidden = activate(project(config.gated ? names.gate : names.up, rows, config.mlpWidth));
    if (config.gated)
      hidden = b.mul(hidden, project(names.up, rows, config.mlpWidth));
    return project(names.down, hidden, config.width, Init::Residual);
  });
  return b.reshape(mixed, shapeOf(input));
}

Value Network::activate(Value input) {
  switch (config.activation) {
  case Activation::Gelu:
    return b.unary(UnaryKind::Gelu, input);
  case Activation::GeluTanh:
    return b.unary(UnaryKind::GeluTanh, input);
  case Activation::Silu:
    return b.unary(UnaryKind::Silu, input);
  case Activation::Relu:
    break;
  }
  // As a select, the slope at zero is zero, as in PyTorch, and a NaN passes.
  return b.select(b.compare(Predicate::Le, input, 0.0), 0.0, input);
}

Value Network::norm(const std::string &path, Value input, Norm kind) {
  enter(path);
  int64_t width = shapeOf(input).back();
  Value normed = b.norm(kind == Norm::Layer ? NormKind::Layer : NormKind::Rms, input, config.normEpsilon).getResult();
  normed = b.mul(normed, vector(path + ".weight", width, 1));
  return kind == Norm::Layer && config.normBias ? b.add(normed, vector(path + ".bias", width, 0)) : normed;
}

Value Network::linear(const std::string &path, Value input, int64_t width, bool hasBias, Init init) {
  enter(path);
  int64_t depth = shapeOf(input).back();
  Value weight = config.names.inputMajor ? matrix(path, {depth, width}, init)
                                         : b.swapAxes(matrix(path, {width, depth}, init), 0, 1);
  Value output = b.matmul(input, weight);
  return hasBias ? b.add(output, vector(path + ".bias", width, 0)) : output;
}

Value Network::rowsAtPositions(Value table) {
  if (!caching)
    return b.slice(table, 0, 0, tokenCount);
  return b.takeRows(table, b.add(b.iota({tokenCount}, 0), caching->position));
}

const RotaryTable &Network::rotaryRows(int64_t headSize) {
  RotaryTable &rows = rotaryByHeadSize[headSize];
  if (!rows.cosines) {
    RotaryTable table = rotaryTable(b, config.rotary, headSize, caching ? caching->length : tokenCount);
    rows = {rowsAtPositions(table.cosines), rowsAtPositions(table.sines)};
  }
  return rows;
}

Value Network::matrix(const std::string &path, ArrayRef<int64_t> shape, Init init) {
  double divisor = init == Init::Residual ? std::sqrt(2.0 * double(config.layers.size())) : 1;
  return parameter(path + ".weight", shape, 0, config.initStddev.value_or(0) / divisor);
}

Value Network::vector(const std::string &name, int64_t size, double initial) {
  return parameter(name, {size}, initial, 0);
}

Value Network::parameter(const std::string &name, ArrayRef<int64_t> shape, double mean, double stddev) {
  BufferOp buffer = editor.buffer(name);
  if (!buffer) {
    buffer = editor.addBuffer(Role::Parameter, name, RankedTensorType::get(shape, b.getF32Type()));
    bool isVector = shape.size() == 1;
    buffer.setNoDecay(isVector);
    if (config.initStddev && isVector)
      buffer.setInitMeanAttr(b.getF64FloatAttr(mean));
    else if (config.initStddev)
      buffer.setInitStddevAttr(b.getF64FloatAttr(stddev));
  }
  return b.read(buffer);
}

} // namespace hlx::transformer
