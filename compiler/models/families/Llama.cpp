// Llama, the parent of every decoder but GPT-2.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/RotaryKeys.h"
#include "compiler/models/families/SharedKeys.h"

#include <cmath>

namespace hlx::transformer {
namespace {

WeightNames llamaNames() {
  return {.tokens = "embed_tokens",
          .finalNorm = "norm",
          .head = "lm_head",
          .layers = "layers",
          .normBeforeMixer = "input_layernorm",
          .normBeforeFeedForward = "post_attention_layernorm",
          .qkv = "",
          .query = "self_attn.q_proj",
          .key = "self_attn.k_proj",
          .value = "self_attn.v_proj",
          .output = "self_attn.o_proj",
          .queryNorm = "self_attn.q_norm",
          .keyNorm = "self_attn.k_norm",
          .mlp = {.gate = "mlp.gate_proj", .up = "mlp.up_proj", .down = "mlp.down_proj"}};
}

Attention readHeads(const Settings &settings, const Defaults &defaults, int64_t width) {
  Attention attention{.heads = settings.count("num_attention_heads", defaults.heads)};
  bool isUngrouped = defaults.kvHeads == 0 || settings.isNull("num_key_value_heads");
  attention.kvHeads = settings.count("num_key_value_heads", isUngrouped ? attention.heads : defaults.kvHeads);
  bool derivesSize = defaults.headSize == 0 && !settings.has("head_dim");
  attention.headSize = derivesSize ? std::max<int64_t>(width / attention.heads, 1)
                                   : settings.count("head_dim", std::max<int64_t>(defaults.headSize, 1));
  attention.scale = 1 / std::sqrt(double(attention.headSize));
  checkHeads(settings, "num_attention_heads", attention, width, derivesSize);
  if (attention.heads % attention.kvHeads != 0)
    settings.refuse("num_key_value_heads",
                    joined("is ", attention.kvHeads, ", which does not divide the ", attention.heads, " heads"));
  return attention;
}

} // namespace

Architecture readLlamaLike(const Settings &settings, const Defaults &defaults) {
  Architecture model{.maxPositions = settings.count("max_position_embeddings", defaults.maxPositions),
                     .prefixes = {{"model.", ""}, {"", ""}}};
  Config &config = model.config;
  config.vocabulary = settings.count("vocab_size", defaults.vocabulary);
  config.width = settings.count("hidden_size", defaults.width);
  config.paddingToken = readPaddingToken(settings, config.vocabulary, defaults.paddingToken);
  config.tiedEmbeddings = settings.flag("tie_word_embeddings").value_or(defaults.tiedEmbeddings);
  config.norm = {Norm::Kind::Rms, settings.real("rms_norm_eps", 0, kHuge).value_or(defaults.normEpsilon)};
  config.names = llamaNames();

  Attention attention = readHeads(settings, defaults, config.width);
  if (defaults.readsRotary)
    attention.rotary =
        readRotary(settings, rotarySection(settings).get(), readRotaryBase(settings, "rope_theta", defaults.rotaryBase),
                   attention.headSize, model);
  Mlp mlp{.width = settings.count("intermediate_size", defaults.mlpWidth),
          .activation = readActivation(settings, defaults.activationKey, defaults.activation),
          .gated = true};
  config.layers.assign(settings.count("num_hidden_layers", defaults.layers, kMaxLayers), {attention, mlp});
  setDropout({.attention = readDropoutRate(settings, "attention_dropout")}, model);
  return model;
}

Architecture readLlama(const Settings &settings, const Defaults &defaults) {
  Architecture model = readLlamaLike(settings, defaults);
  readAttentionBias(settings, model.config);
  for (Layer &layer : model.config.layers)
    std::get<Mlp>(layer.feedForward).bias = settings.isOn("mlp_bias");
  return model;
}

Architecture readLlama(const Settings &settings) { return readLlama(settings, {}); }

} // namespace hlx::transformer
