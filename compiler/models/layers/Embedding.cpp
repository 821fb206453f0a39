#include "compiler/models/layers/Embedding.h"

namespace hlx::transformer {
namespace {

Value readTable(LayerBuilder &layer, const std::string &path, int64_t rows) {
  layer.enter(path);
  return layer.matrix(path + ".weight", {rows, layer.config.width});
}

/// Looking up the row at `paddingToken` gives it no gradient.
Value lookUp(LayerBuilder &layer, Value table, Value indices) {
  Builder &b = layer.b;
  Value rows = b.takeRows(table, indices);
  if (layer.config.paddingToken < 0 || layer.caching)
    return rows;
  Value isPadding = b.compare(Predicate::Eq, b.unsqueeze(indices, 2), double(layer.config.paddingToken));
  return b.select(isPadding, b.stopGradient(rows), rows);
}

/// `padding` at the padding, and from `padding + 1` on at the other tokens.
Value positionsPastPadding(Builder &b, Value ids, int64_t padding) {
  int64_t length = shapeOf(ids)[1];
  Value isPadding = b.compare(Predicate::Eq, ids, double(padding));
  Value counts = b.select(isPadding, 0.0, b.splat(b.getF32Type(), shapeOf(ids), 1));
  Value isNoLater = b.compare(Predicate::Le, b.iota({1, length}, 1), b.iota({length, 1}, 0));
  Value soFar = b.sum(b.select(isNoLater, b.unsqueeze(counts, 1), 0.0), {2});
  return b.convert(b.add(b.mul(soFar, counts), double(padding)), b.getI32Type());
}

Value positionRows(LayerBuilder &layer, Value ids) {
  const Config &config = layer.config;
  if (!config.positionsSkipPadding) {
    Builder &b = layer.b;
    Value table = readTable(layer, config.names.positions, config.positionLimit);
    return layer.recordStarts ? b.takeRows(table, b.sub(b.iota(shapeOf(ids), 1), layer.recordStarts))
                              : layer.rowsAtPositions(table, shapeOf(ids)[1]);
  }
  Value table = readTable(layer, config.names.positions, config.paddingToken + 1 + config.positionLimit);
  return lookUp(layer, table, positionsPastPadding(layer.b, ids, config.paddingToken));
}

} // namespace

Value readTokenTable(LayerBuilder &layer) {
  return readTable(layer, layer.config.names.tokens, layer.config.vocabulary);
}

Value embed(LayerBuilder &layer, Value tokenTable, const Tokens &tokens) {
  Builder &b = layer.b;
  const Config &config = layer.config;
  Value rows = layer.scaled(lookUp(layer, tokenTable, tokens.ids), config.embeddingScale);
  if (config.tokenTypes > 0) {
    Value table = readTable(layer, config.names.tokenTypes, config.tokenTypes);
    rows = b.add(rows, tokens.types ? b.takeRows(table, tokens.types) : table);
  }
  if (config.learnedPositions)
    rows = b.add(rows, positionRows(layer, tokens.ids));
  if (config.normsEmbeddings)
    rows = layer.norm(config.names.embeddingNorm, rows);
  return layer.dropout(rows, config.dropout.embedding);
}

} // namespace hlx::transformer
