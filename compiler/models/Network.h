#pragma once

#include "compiler/models/layers/Embedding.h"

namespace hlx::transformer {

/// Writes a model into an entry: the embedding, the list of layers and the head.
class Network {
public:
  Network(const Config &config, ModuleEditor &editor, Builder &builder, std::optional<Caching> caching = {})
      : config(config), b(builder), layers(config, editor, builder, caching) {}

  /// `[B, S, width]`, as the last layer gives it.
  Value hiddenStates(const Tokens &tokens);
  /// `[B, S, vocabulary]`, or a classifier's `[B, classes]`.
  Value logits(const Tokens &tokens);
  /// The weighted load-balancing loss of the layers, or null.
  Value penalty() { return layers.balanceLoss.total(b); }

private:
  /// One half of a layer.
  struct Branch {
    const std::string &normBefore, &normAfter;
    double dropout;
  };

  /// `hidden + part(hidden)`, with the layer's norms. `part` is a `Mixer` or a `FeedForward`.
  Value addBranch(const Layer &layer, const auto &part, const Branch &branch, Value hidden);

  const Config &config;
  Builder &b;
  LayerBuilder layers;
  Value tokenTable;
};

} // namespace hlx::transformer
