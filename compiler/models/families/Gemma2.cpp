// Gemma 2: Llama with scaled embeddings, norms on both sides of each branch, soft caps, and a window on every other
// layer.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

#include <cmath>

namespace hlx::transformer {

Architecture readGemmaLike(const Settings &settings, Defaults defaults, int64_t fullPeriod) {
  defaults.width = 2304;
  defaults.mlpWidth = 9216;
  defaults.layers = 26;
  defaults.heads = 8;
  defaults.kvHeads = 4;
  defaults.headSize = 256;
  defaults.paddingToken = 0;
  defaults.tiedEmbeddings = true;
  defaults.activationKey = "hidden_activation";
  defaults.activation = "gelu_pytorch_tanh";
  Architecture model = readLlamaLike(settings, defaults);

  Config &config = model.config;
  config.embeddingScale = std::sqrt(double(config.width));
  config.norm.gainOffset = 1;
  for (Layer &layer : config.layers)
    layer.norms = NormPlacement::Both;
  config.names.normAfterMixer = "post_attention_layernorm";
  config.names.normBeforeFeedForward = "pre_feedforward_layernorm";
  config.names.normAfterFeedForward = "post_feedforward_layernorm";

  readAttentionBias(settings, config);
  for (Attention &attention : attentionsOf(config))
    attention.scale = 1 / std::sqrt(settings.positive("query_pre_attn_scalar", 256));
  if (settings.isNull("sliding_window"))
    settings.refuse("sliding_window", "has no value");
  assignWindows(settings, config, readWindow(settings, 4096),
                [&](int64_t layer) { return (layer + 1) % fullPeriod != 0; });
  return model;
}

Architecture readGemma2(const Settings &settings) {
  Architecture model = readGemmaLike(settings, {.vocabulary = 256000, .maxPositions = 8192}, 2);
  model.config.logitSoftcap = readSoftcap(settings, "final_logit_softcapping", 30);
  for (Attention &attention : attentionsOf(model.config))
    attention.softcap = readSoftcap(settings, "attn_logit_softcapping", 50);
  return model;
}

} // namespace hlx::transformer
