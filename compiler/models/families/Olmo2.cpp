// OLMo 2: Llama with its norms after each branch, and norms across all heads of the queries and keys.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {

Architecture readOlmo2(const Settings &settings) {
  Architecture model = readLlamaLike(settings, {.vocabulary = 50304, .normEpsilon = 1e-5, .paddingToken = 1});
  Config &config = model.config;
  readAttentionBias(settings, config);
  for (Attention &attention : attentionsOf(config))
    attention.queryKeyNorm = Attention::QueryKeyNorm::AllHeads;
  for (Layer &layer : config.layers)
    layer.norms = NormPlacement::After;
  config.names.normAfterMixer = "post_attention_layernorm";
  config.names.normAfterFeedForward = "post_feedforward_layernorm";
  return model;
}

} // namespace hlx::transformer
