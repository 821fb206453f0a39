// GPT-2: layer norms, learned positions, biases everywhere, and matrices stored as [in, out].
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

#include <cmath>

namespace hlx::transformer {

Architecture readGpt2(const Settings &settings) {
  // `transformers` takes either spelling of these four, and prefers the general one.
  auto size = [&](const char *general, const char *own, int64_t fallback, int64_t high = kMaxExtent) {
    return settings.count(general, settings.count(own, fallback, high), high);
  };
  Architecture model{.initializer = {.scalesByDepth = true}, .prefixes = {{"transformer.", ""}, {"", ""}}};
  Config &config = model.config;
  config.vocabulary = settings.count("vocab_size", 50257);
  config.width = size("hidden_size", "n_embd", 768);
  config.positionLimit = model.maxPositions = size("max_position_embeddings", "n_positions", 1024);
  config.learnedPositions = true;
  config.tiedEmbeddings = settings.flag("tie_word_embeddings").value_or(true);
  config.norm.epsilon = settings.real("layer_norm_epsilon", 0, kHuge).value_or(1e-5);

  Attention attention{.heads = size("num_attention_heads", "n_head", 12), .qkvBias = true, .outputBias = true};
  attention.kvHeads = attention.heads;
  attention.headSize = std::max<int64_t>(config.width / attention.heads, 1);
  checkHeads(settings, "n_head", attention, config.width, true);
  if (settings.flag("scale_attn_weights").value_or(true))
    attention.scale = 1 / std::sqrt(double(attention.headSize));
  Mlp mlp{.width = settings.count("n_inner", 4 * config.width),
          .activation = readActivation(settings, "activation_function", "gelu_new"),
          .bias = true};
  config.layers.assign(size("num_hidden_layers", "n_layer", 12, kMaxLayers), {attention, mlp});
  if (settings.isOn("scale_attn_by_inverse_layer_idx"))
    for (double depth = 1; Attention &each : attentionsOf(config))
      each.scale /= depth++;

  auto rate = [&](const char *key) { return readDropoutRate(settings, key, 0.1); };
  setDropout({rate("embd_pdrop"), rate("attn_pdrop"), rate("resid_pdrop"), rate("resid_pdrop")}, model);

  config.names = {.tokens = "wte",
                  .positions = "wpe",
                  .finalNorm = "ln_f",
                  .head = "lm_head",
                  .layers = "h",
                  .normBeforeMixer = "ln_1",
                  .normBeforeFeedForward = "ln_2",
                  .qkv = "attn.c_attn",
                  .output = "attn.c_proj",
                  .mlp = {.up = "mlp.c_fc", .down = "mlp.c_proj"},
                  .inputMajor = true};
  return model;
}

} // namespace hlx::transformer
