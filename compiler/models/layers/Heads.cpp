#include "compiler/models/layers/Heads.h"

namespace hlx::transformer {
namespace {

Value finalNorm(LayerBuilder &layer, Value hidden) {
  return layer.config.normsEmbeddings ? hidden : layer.norm(layer.config.names.finalNorm, hidden);
}

/// `[B, S, width] -> [B, width]`
Value pool(Builder &b, const Classifier &classifier, Value hidden, Value tokenIds) {
  if (classifier.pooling == Classifier::Pooling::First)
    return b.reshape(b.slice(hidden, 1, 0, 1), {shapeOf(hidden)[0], -1});
  Value position = b.iota(shapeOf(tokenIds), 1);
  Value isPadding = b.compare(Predicate::Eq, tokenIds, double(classifier.paddingToken));
  Value last = b.reduce(ReduceKind::Max, b.select(isPadding, 0.0, position), {1}, true);
  return b.sum(b.select(b.unsqueeze(b.compare(Predicate::Eq, position, last), 2), hidden, 0.0), {1});
}

} // namespace

Value tokenLogits(LayerBuilder &layer, Value hidden, Value tokenTable) {
  Builder &b = layer.b;
  const Config &config = layer.config;
  Value normed = finalNorm(layer, hidden);
  layer.enter(config.names.head);
  Value table = config.tiedEmbeddings ? tokenTable
                                      : layer.matrix(config.names.head + ".weight", {config.vocabulary, config.width});
  // The head is linear, so its short input rows can take the scale in place of its long output rows.
  normed = layer.scaled(normed, config.logitScale / config.logitSoftcap.value_or(1));
  Value logits = b.matmul(normed, b.swapAxes(table, 0, 1));
  return config.logitSoftcap ? b.mul(b.unary(UnaryKind::Tanh, logits), *config.logitSoftcap) : logits;
}

Value classLogits(LayerBuilder &layer, const Classifier &classifier, Value hidden, Value tokenIds) {
  Builder &b = layer.b;
  const Config &config = layer.config;
  const WeightNames &names = config.names;
  Value pooled = layer.dropout(finalNorm(layer, pool(b, classifier, hidden, tokenIds)), config.dropout.pooled);
  if (classifier.hiddenActivation) {
    pooled = layer.linear(names.pooler.empty() ? names.headHidden : names.pooler, pooled, config.width, true);
    pooled = layer.activate(*classifier.hiddenActivation, pooled);
  }
  pooled = layer.dropout(pooled, config.dropout.classifier);
  if (classifier.bias)
    return layer.linear(names.head, pooled, classifier.classes, true);
  // A head is `[out, in]` even where the layers' matrices are not.
  layer.enter(names.head);
  return b.matmul(pooled, b.swapAxes(layer.matrix(names.head + ".weight", {classifier.classes, config.width}), 0, 1));
}

} // namespace hlx::transformer
