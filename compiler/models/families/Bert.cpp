// BERT: an encoder with a norm after each sum, which classifies a text or a pair by its first token.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

#include <cmath>

namespace hlx::transformer {

Architecture readBertLike(const Settings &settings, const EncoderKeys &keys) {
  Architecture model{.maxPositions = settings.count("max_position_embeddings", 512)};
  Config &config = model.config;
  config.vocabulary = settings.count("vocab_size", keys.vocabulary);
  config.width = settings.count("hidden_size", settings.count(keys.width, 768));
  config.paddingToken = readPaddingToken(settings, config.vocabulary, keys.paddingToken);
  config.positionLimit = model.maxPositions;
  config.learnedPositions = config.masksPadding = config.normsEmbeddings = true;
  config.norm.epsilon = 1e-12;
  config.classifier =
      Classifier{.pooling = Classifier::Pooling::First, .hiddenActivation = Activation::Tanh, .bias = true};

  Attention attention{.heads = settings.count("num_attention_heads", settings.count(keys.heads, 12)),
                      .causal = false,
                      .qkvBias = true,
                      .outputBias = true};
  attention.kvHeads = attention.heads;
  attention.headSize = std::max<int64_t>(config.width / attention.heads, 1);
  attention.scale = 1 / std::sqrt(double(attention.headSize));
  checkHeads(settings, keys.heads, attention, config.width, true);
  Mlp mlp{.width = settings.count(keys.mlpWidth, 3072),
          .activation = readActivation(settings, keys.activation, "gelu"),
          .bias = true};
  int64_t layers =
      settings.count("num_hidden_layers", settings.count(keys.layers, keys.layerCount, kMaxLayers), kMaxLayers);
  config.layers.assign(layers, {attention, mlp, NormPlacement::AfterSum});

  config.names = {.tokens = "embeddings.word_embeddings",
                  .positions = "embeddings.position_embeddings",
                  .head = "classifier",
                  .tokenTypes = "embeddings.token_type_embeddings",
                  .embeddingNorm = "embeddings.LayerNorm",
                  .layers = "encoder.layer",
                  .normAfterMixer = "attention.output.LayerNorm",
                  .normAfterFeedForward = "output.LayerNorm",
                  .qkv = "",
                  .query = "attention.self.query",
                  .key = "attention.self.key",
                  .value = "attention.self.value",
                  .output = "attention.output.dense",
                  .mlp = {.up = "intermediate.dense", .down = "output.dense"}};
  return model;
}

Architecture readBert(const Settings &settings, const EncoderKeys &keys) {
  Architecture model = readBertLike(settings, keys);
  Config &config = model.config;
  config.tokenTypes = settings.count("type_vocab_size", 2);
  config.norm.epsilon = settings.real("layer_norm_eps", 0, kHuge).value_or(config.norm.epsilon);
  if (settings.isOn("is_decoder"))
    settings.refuse("is_decoder", "is not supported");
  if (settings.text("position_embedding_type").value_or("absolute") != "absolute")
    settings.refuse("position_embedding_type", "must be absolute");

  double rate = readDropoutRate(settings, "hidden_dropout_prob", 0.1);
  setDropout({.embedding = rate,
              .attention = readDropoutRate(settings, "attention_probs_dropout_prob", 0.1),
              .mixer = rate,
              .feedForward = rate,
              .classifier = readDropoutRate(settings, "classifier_dropout", rate)},
             model);
  return model;
}

Architecture readBert(const Settings &settings) {
  Architecture model = readBert(settings, {});
  model.config.names.pooler = "pooler.dense";
  model.prefixes = {{"bert.", ""}, {"", ""}};
  model.unusedModules = {"cls"};
  return model;
}

} // namespace hlx::transformer
