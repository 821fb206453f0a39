#include "compiler/frontend/huggingface/Families.h"

#include "compiler/ir/Limits.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>

namespace hlx::huggingface {
namespace {

using namespace transformer;

constexpr double kTiny = 1e-30, kHuge = 1e30, kLargestDropout = 0.999;

enum class Family { Gpt2, Llama, Mistral, Qwen2, Qwen3 };

struct FamilyInfo {
  Family family;
  std::string_view modelType, causalClass, bareClass;
  int64_t vocabulary, mlpWidth, maxPositions;
  /// Zero for as many as the query heads.
  int64_t kvHeads;
};

constexpr FamilyInfo kFamilies[] = {
    {Family::Gpt2, "gpt2", "GPT2LMHeadModel", "GPT2Model", 50257, 0, 1024, 0},
    {Family::Llama, "llama", "LlamaForCausalLM", "LlamaModel", 32000, 11008, 2048, 0},
    {Family::Mistral, "mistral", "MistralForCausalLM", "MistralModel", 32000, 14336, 131072, 8},
    {Family::Qwen2, "qwen2", "Qwen2ForCausalLM", "Qwen2Model", 151936, 22016, 32768, 32},
    {Family::Qwen3, "qwen3", "Qwen3ForCausalLM", "Qwen3Model", 151936, 22016, 32768, 32},
};

int64_t count(const JsonObject &json, std::string_view key, int64_t fallback, int64_t high = kMaxExtent) {
  return json.integer(key, 1, high).value_or(fallback);
}

Activation readActivation(const JsonObject &json, std::string_view key, const char *fallback) {
  std::string name = json.text(key).value_or(fallback);
  if (name == "gelu" || name == "gelu_python")
    return Activation::Gelu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast" || name == "gelu_accurate")
    return Activation::GeluTanh;
  if (name == "silu" || name == "swish")
    return Activation::Silu;
  if (name != "relu")
    json.refuse(key, "is " + inQuotes(name) + "; the GELUs, silu and relu are supported");
  return Activation::Relu;
}

void checkHeads(const JsonObject &json, std::string_view key, const Layer &layer, int64_t width, bool derivesSize) {
  if (derivesSize && width % layer.heads != 0)
    json.refuse(key, joined("is ", layer.heads, ", which does not divide the width, ", width));
  if (layer.headSize > kMaxHeadSize)
    json.refuse(key, joined("gives heads of size ", layer.headSize, ", and the limit is ", kMaxHeadSize));
}

/// One rate serves all sites at run time. A model without dropout keeps all sites, for `--dropout`.
void setDropout(const JsonObject &json, std::string_view key, double embedding, double attention, double residual,
                Architecture &model) {
  model.dropoutRate = std::max({embedding, attention, residual});
  for (double rate : {embedding, attention, residual})
    if (rate != 0 && rate != model.dropoutRate)
      json.refuse(key, "and the other dropout rates must be equal or zero, since a plan has one rate");
  model.config.embeddingDropout = embedding == model.dropoutRate;
  model.config.attentionDropout = attention == model.dropoutRate;
  model.config.residualDropout = residual == model.dropoutRate;
}

void readGpt2(const JsonObject &json, Architecture &model) {
  Config &config = model.config;
  // `transformers` takes either spelling of these four, and prefers the general one.
  auto size = [&](const char *general, const char *own, int64_t fallback, int64_t high = kMaxExtent) {
    return count(json, general, count(json, own, fallback, high), high);
  };
  config.width = size("hidden_size", "n_embd", 768);
  config.positionLimit = model.maxPositions = size("max_position_embeddings", "n_positions", model.maxPositions);
  int64_t heads = size("num_attention_heads", "n_head", 12);
  Layer layer{.heads = heads, .kvHeads = heads, .headSize = std::max<int64_t>(config.width / heads, 1)};
  checkHeads(json, "n_head", layer, config.width, true);
  layer.scale = json.flag("scale_attn_weights").value_or(true) ? 1 / std::sqrt(double(layer.headSize)) : 1;
  config.layers.assign(size("num_hidden_layers", "n_layer", 12, kMaxLayers), layer);
  if (json.flag("scale_attn_by_inverse_layer_idx").value_or(false))
    for (size_t index = 0; index < config.layers.size(); ++index)
      config.layers[index].scale /= double(index + 1);

  config.mlpWidth = count(json, "n_inner", 4 * config.width);
  config.activation = readActivation(json, "activation_function", "gelu_new");
  config.normEpsilon = json.real("layer_norm_epsilon", 0, kHuge).value_or(1e-5);
  auto rate = [&](const char *key) { return json.real(key, 0, kLargestDropout).value_or(0.1); };
  setDropout(json, "resid_pdrop", rate("embd_pdrop"), rate("attn_pdrop"), rate("resid_pdrop"), model);

  model.prefix = "transformer.";
  config.names = {.tokens = "wte",
                  .positions = "wpe",
                  .finalNorm = "ln_f",
                  .head = "lm_head",
                  .layers = "h",
                  .attentionNorm = "ln_1",
                  .mlpNorm = "ln_2",
                  .qkv = "attn.c_attn",
                  .output = "attn.c_proj",
                  .up = "mlp.c_fc",
                  .down = "mlp.c_proj",
                  .inputMajor = true};
}

void readYarn(const JsonObject &parameters, int64_t maxPositions, Rotary &rotary) {
  if (!parameters.has("factor"))
    rotary.factor = double(maxPositions) / double(rotary.originalContext);
  rotary.fastTurns = parameters.real("beta_fast", kTiny, kHuge).value_or(32);
  rotary.slowTurns = parameters.real("beta_slow", kTiny, kHuge).value_or(1);
  rotary.roundRamp = parameters.flag("truncate").value_or(true);
  auto amplitude = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(rotary.factor, 1.0)); };
  double above = parameters.real("mscale", 0, kHuge).value_or(0);
  double below = parameters.real("mscale_all_dim", 0, kHuge).value_or(0);
  rotary.amplitude = parameters.real("attention_factor", kTiny, kHuge)
                         .value_or(above > 0 && below > 0 ? amplitude(above) / amplitude(below) : amplitude(1));
}

void readRotaryScaling(const JsonObject &json, const JsonObject &parameters, Architecture &model) {
  Rotary &rotary = model.config.rotary;
  const char *typeKey = parameters.has("rope_type") ? "rope_type" : "type";
  std::string type = parameters.text(typeKey).value_or("default");
  auto required = [&](const char *key) {
    if (!parameters.has(key))
      parameters.refuse(key, "is missing");
    return parameters.real(key, kTiny, kHuge).value_or(1);
  };
  constexpr const char *kOriginal = "original_max_position_embeddings";
  rotary.originalContext = count(json, kOriginal, count(parameters, kOriginal, model.maxPositions));

  if (type == "linear") {
    rotary.scaling = Rotary::Scaling::Linear;
    rotary.factor = required("factor");
  } else if (type == "llama3") {
    rotary.scaling = Rotary::Scaling::Llama3;
    rotary.factor = required("factor");
    rotary.slowTurns = required("low_freq_factor");
    rotary.fastTurns = required("high_freq_factor");
    if (rotary.fastTurns <= rotary.slowTurns)
      parameters.refuse("high_freq_factor", "must be above `low_freq_factor`");
  } else if (type == "yarn") {
    rotary.scaling = Rotary::Scaling::Yarn;
    rotary.factor = parameters.real("factor", kTiny, kHuge).value_or(1);
    readYarn(parameters, model.maxPositions, rotary);
  } else if (type == "dynamic") {
    // Up to this length the frequencies are the plain ones. Beyond it they would change with every token.
    model.config.positionLimit = model.maxPositions;
  } else if (type != "default") {
    parameters.refuse(typeKey, "is " + inQuotes(type) + "; default, linear, dynamic, llama3 and yarn are supported");
  }
}

void readRotary(const JsonObject &json, Architecture &model) {
  auto readShared = [&](const JsonObject &object) {
    model.config.rotary.base = object.real("rope_theta", 1.001, kHuge).value_or(model.config.rotary.base);
    if (object.real("partial_rotary_factor", 0, 1).value_or(1) != 1)
      object.refuse("partial_rotary_factor", "must be 1: rotating part of a head is not supported");
  };
  readShared(json);
  std::optional<JsonObject> parameters = json.object("rope_scaling");
  if (!parameters || parameters->keys().empty())
    parameters = json.object("rope_parameters");
  if (!parameters)
    return;
  readShared(*parameters);
  for (const char *layerType : {"full_attention", "sliding_attention"})
    if (parameters->has(layerType))
      parameters->refuse(layerType, "is not supported: all layers must rotate alike");
  readRotaryScaling(json, *parameters, model);
}

void readWindows(const JsonObject &json, Family family, std::vector<Layer> &layers) {
  if (family == Family::Llama)
    return;
  bool slides = family == Family::Mistral || json.flag("use_sliding_window").value_or(false);
  int64_t window = slides && !json.isNull("sliding_window") ? count(json, "sliding_window", 4096) : 0;
  auto first = size_t(family == Family::Mistral ? 0 : json.integer("max_window_layers", 0, kMaxExtent).value_or(28));
  std::vector<std::string> types = json.texts("layer_types");
  if (!types.empty() && types.size() != layers.size())
    return json.refuse("layer_types", joined("has ", types.size(), " values for ", layers.size(), " layers"));

  for (size_t index = 0; index < layers.size(); ++index) {
    bool isSliding = types.empty() ? index >= first : types[index] == "sliding_attention";
    if (!types.empty() && !isSliding && types[index] != "full_attention")
      json.refuse("layer_types", "holds " + inQuotes(types[index]) + ", which is not supported");
    if (!types.empty() && isSliding && window == 0)
      json.refuse("layer_types", "holds sliding_attention, but no sliding window is in use");
    layers[index].window = isSliding ? window : 0;
  }
}

void readLlamaLike(const JsonObject &json, const FamilyInfo &info, Architecture &model) {
  Config &config = model.config;
  Family family = info.family;
  config.width = count(json, "hidden_size", 4096);
  model.maxPositions = count(json, "max_position_embeddings", model.maxPositions);

  Layer layer{.heads = count(json, "num_attention_heads", 32)};
  bool isUngrouped = info.kvHeads == 0 || json.isNull("num_key_value_heads");
  layer.kvHeads = count(json, "num_key_value_heads", isUngrouped ? layer.heads : info.kvHeads);
  layer.headSize =
      count(json, "head_dim", family == Family::Qwen3 ? 128 : std::max<int64_t>(config.width / layer.heads, 1));
  layer.scale = 1 / std::sqrt(double(layer.headSize));
  checkHeads(json, "num_attention_heads", layer, config.width, family != Family::Qwen3 && !json.has("head_dim"));
  if (layer.heads % layer.kvHeads != 0)
    json.refuse("num_key_value_heads",
                joined("is ", layer.kvHeads, ", which does not divide the ", layer.heads, " heads"));
  if (layer.headSize % 2 != 0)
    json.refuse("head_dim", joined("is ", layer.headSize, ", but rotary positions need an even size"));
  config.layers.assign(count(json, "num_hidden_layers", 32, kMaxLayers), layer);
  readWindows(json, family, config.layers);

  config.norm = Norm::Rms;
  config.normEpsilon = json.real("rms_norm_eps", 0, kHuge).value_or(1e-6);
  config.positions = Positions::Rotary;
  readRotary(json, model);
  config.queryKeyNorm = family == Family::Qwen3;
  config.mlpWidth = count(json, "intermediate_size", info.mlpWidth);
  config.activation = readActivation(json, "hidden_act", "silu");
  config.gated = true;
  config.outputBias =
      (family == Family::Llama || family == Family::Qwen3) && json.flag("attention_bias").value_or(false);
  config.qkvBias = config.outputBias || family == Family::Qwen2;
  config.mlpBias = family == Family::Llama && json.flag("mlp_bias").value_or(false);
  setDropout(json, "attention_dropout", 0, json.real("attention_dropout", 0, kLargestDropout).value_or(0), 0, model);
  // PyTorch counts a negative index from the end.
  if (std::optional<int64_t> padding = json.integer("pad_token_id", -config.vocabulary, config.vocabulary - 1))
    config.paddingToken = (*padding + config.vocabulary) % config.vocabulary;

  model.prefix = "model.";
  config.names = {.tokens = "embed_tokens",
                  .finalNorm = "norm",
                  .head = "lm_head",
                  .layers = "layers",
                  .attentionNorm = "input_layernorm",
                  .mlpNorm = "post_attention_layernorm",
                  .qkv = "",
                  .query = "self_attn.q_proj",
                  .key = "self_attn.k_proj",
                  .value = "self_attn.v_proj",
                  .output = "self_attn.o_proj",
                  .queryNorm = "self_attn.q_norm",
                  .keyNorm = "self_attn.k_norm",
                  .gate = "mlp.gate_proj",
                  .up = "mlp.up_proj",
                  .down = "mlp.down_proj"};
}

void refuseOtherArithmetic(const JsonObject &json, const FamilyInfo &info) {
  for (const std::string &name : json.texts("architectures"))
    if (name != info.causalClass && name != info.bareClass)
      json.refuse("architectures", joined("names ", inQuotes(name), ", but only ", info.causalClass, " is supported"));
  if (json.has("quantization_config"))
    json.refuse("quantization_config", "is not supported; use the model's f32, f16 or bf16 weights");
  // The weights' shapes would not show that a default is wrong for these.
  for (const char *key :
       {"rms_norm_eps", "layer_norm_epsilon", "num_attention_heads", "n_head", "hidden_act", "activation_function"})
    if (json.isNull(key))
      json.refuse(key, "has no value");
  if (json.has("auto_map"))
    json.refuse("auto_map", "names custom model code, which is not supported");
  if (std::optional<JsonObject> overrides = json.object("per_layer_config"); overrides && !overrides->keys().empty())
    json.refuse("per_layer_config", "is not supported");
  for (const char *key : {"add_cross_attention", "rope_interleaved"})
    if (json.flag(key).value_or(false))
      json.refuse(key, "is not supported");
  if (!json.flag("is_causal").value_or(true))
    json.refuse("is_causal", "must be true");
  if (std::optional<JsonObject> pruned = json.object("pruned_heads"); pruned && !pruned->keys().empty())
    json.refuse("pruned_heads", "is not supported");
}

} // namespace

Result<Architecture> readArchitecture(const JsonObject &json) {
  std::optional<std::string> type = json.text("model_type");
  const FamilyInfo *info = std::ranges::find(kFamilies, type.value_or(""), &FamilyInfo::modelType);
  if (info == std::end(kFamilies)) {
    json.refuse("model_type", joined("is ", type ? inQuotes(*type) : "missing",
                                     "; gpt2, llama, mistral, qwen2 and qwen3 are read directly, and other models "
                                     "through an ONNX export"));
    return json.status();
  }
  refuseOtherArithmetic(json, *info);

  Architecture model{.maxPositions = info->maxPositions};
  model.config.vocabulary = count(json, "vocab_size", info->vocabulary);
  model.config.tiedEmbeddings = json.flag("tie_word_embeddings").value_or(info->family == Family::Gpt2);
  if (info->family == Family::Gpt2)
    readGpt2(json, model);
  else
    readLlamaLike(json, *info, model);
  HLX_TRY(json.status());
  return model;
}

} // namespace hlx::huggingface
