#include "compiler/models/layers/Branches.h"
#include "runtime/plan/GenerateProtocol.h"
#include "runtime/tensor/Encodings.h"

namespace hlx::transformer {
namespace {

/// Each `[B, S, heads, headSize]`.
struct Heads {
  Value query, key, value;
  /// Null unless the attention gates its output.
  Value gate;
};

/// The module that holds the projections: `layers.0.attention` for `attention.output`.
std::string attentionPath(const LayerBuilder &layer) {
  return layer.inLayer(StringRef(layer.config.names.output).rsplit('.').first.str());
}

Heads projectHeads(LayerBuilder &layer, const Attention &attention, Value input) {
  Builder &b = layer.b;
  const WeightNames &names = layer.config.names;
  auto linear = [&](const std::string &name, int64_t width) {
    return layer.linear(layer.inLayer(name), input, width, attention.qkvBias);
  };
  int64_t queryWidth = (attention.gatesOutput ? 2 : 1) * attention.heads * attention.headSize,
          keyWidth = attention.kvHeads * attention.headSize;
  Value fused = names.qkv.empty() ? Value() : linear(names.qkv, queryWidth + 2 * keyWidth);
  auto project = [&](const std::string &name, int64_t start, int64_t width) {
    Value flat = fused ? b.slice(fused, 2, start, width) : linear(name, width);
    return b.reshape(flat, {shapeOf(input)[0], shapeOf(input)[1], -1, attention.headSize});
  };
  Heads heads{project(names.query, 0, queryWidth), project(names.key, queryWidth, keyWidth),
              project(names.value, queryWidth + keyWidth, keyWidth)};
  if (attention.gatesOutput) {
    heads.gate = b.slice(heads.query, 2, 1, attention.heads, 2);
    heads.query = b.slice(heads.query, 2, 0, attention.heads, 2);
  }
  return heads;
}

Value normHeads(LayerBuilder &layer, Attention::QueryKeyNorm span, const std::string &name, Value heads) {
  if (span == Attention::QueryKeyNorm::None)
    return heads;
  ArrayRef<int64_t> shape = shapeOf(heads);
  Value rows = span == Attention::QueryKeyNorm::AllHeads ? layer.b.reshape(heads, {shape[0], shape[1], -1}) : heads;
  return layer.b.reshape(layer.norm(layer.inLayer(name), rows, Norm::Kind::Rms), shape);
}

/// `[B, S, G, D] -> [B, T, G, D]`. For one example in a slot, the caches of all slots are seen as one long one.
Value appendToCache(LayerBuilder &layer, Value heads, Value position, const char *kind) {
  Builder &b = layer.b;
  const Caching &caching = *layer.caching;
  ArrayRef<int64_t> shape = shapeOf(heads);
  std::string name = joined(generate::kCachePrefix, layer.layerIndex, '.', kind);
  int64_t texts = caching.slot ? caching.slots : shape[0], width = shape[2] * shape[3];
  BufferOp cache = layer.editor.buffer(name);
  if (!cache)
    cache = layer.editor.addBuffer(Role::State, name,
                                   RankedTensorType::get({texts, caching.length, width}, caching.element));

  Value rows = b.reshape(heads, {shape[0], shape[1], -1});
  // E4M3 has no infinity, and an overflow would become NaN.
  if (isa<mlir::Float8E4M3FNType>(caching.element))
    rows = b.max(b.min(rows, kLargestFloat8), -kLargestFloat8);
  Value earlier = b.reshape(b.read(cache), {shape[0], -1, width});
  Value all = b.make<InsertOp>(earlier.getType(), earlier, b.convert(rows, caching.element), position);
  b.write(cache, b.reshape(all, cache.getTensorType().getShape()));
  return b.reshape(all, {shape[0], -1, shape[2], shape[3]});
}

void attendToCaches(LayerBuilder &layer, Heads &heads, AttentionOptions &options) {
  Builder &b = layer.b;
  const Caching &caching = *layer.caching;
  options.position = b.broadcast(caching.position, {shapeOf(heads.query)[0]});
  if (caching.slot) {
    Value slotStart = b.mul(caching.slot, double(caching.length));
    options.position = b.add(options.position, slotStart);
    options.firstKey = b.broadcast(slotStart, shapeOf(heads.query).take_front(2));
  }
  heads.key = appendToCache(layer, heads.key, options.position, "key");
  heads.value = appendToCache(layer, heads.value, options.position, "value");
}

Value attend(LayerBuilder &layer, const Attention &attention, Heads heads) {
  layer.enter(attentionPath(layer));
  AttentionOptions options{.scale = attention.scale,
                           .softcap = attention.softcap,
                           .bias = layer.paddingBias,
                           .firstKey = layer.recordStarts};
  if (attention.window > 0)
    options.ahead = options.behind = attention.window - 1;
  if (attention.causal)
    options.ahead = 0;
  if (layer.caching) {
    attendToCaches(layer, heads, options);
  } else if (layer.config.dropout.attention > 0) {
    layer.editor.addDropout(layer.b, options);
    options.dropoutRate = layer.scaled(options.dropoutRate, layer.config.dropout.attention);
  }
  return layer.b.attention(heads.query, heads.key, heads.value, options).getResult();
}

Value projectOutput(LayerBuilder &layer, Value mixed, bool hasBias) {
  return layer.linear(layer.inLayer(layer.config.names.output), mixed, layer.config.width, hasBias,
                      LayerBuilder::Into::Residual);
}

} // namespace

Value buildBranch(LayerBuilder &layer, const Attention &attention, Value input) {
  const WeightNames &names = layer.config.names;
  int64_t batch = shapeOf(input)[0], tokens = shapeOf(input)[1];
  Heads heads = projectHeads(layer, attention, input);
  heads.query = normHeads(layer, attention.queryKeyNorm, names.queryNorm, heads.query);
  heads.key = normHeads(layer, attention.queryKeyNorm, names.keyNorm, heads.key);
  if (attention.rotary) {
    layer.enter(attentionPath(layer) + ".rotary");
    RotaryTable rows = layer.rotaryRows(*attention.rotary, tokens);
    heads.query = rotate(layer.b, heads.query, rows, attention.rotary->interleaved);
    heads.key = rotate(layer.b, heads.key, rows, attention.rotary->interleaved);
  }
  Value mixed = attend(layer, attention, heads);
  if (heads.gate)
    mixed = layer.b.mul(mixed, layer.b.unary(UnaryKind::Sigmoid, heads.gate));
  return projectOutput(layer, layer.b.reshape(mixed, {batch, tokens, -1}), attention.outputBias);
}

Value buildBranch(LayerBuilder &layer, const ValueOutput &projections, Value input) {
  Value values = layer.linear(layer.inLayer(layer.config.names.value), input, layer.config.width, projections.bias);
  return projectOutput(layer, values, projections.bias);
}

} // namespace hlx::transformer
