// The family's own reader makes the layers from the sizes. What GGUF says in a way of its own is then set directly.
#include "compiler/frontend/gguf/Description.h"
#include "compiler/frontend/gguf/TranslatedSettings.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace hlx::gguf {
namespace {

using namespace transformer;

constexpr const char *kEmbedding = "token_embd.weight";

/// In the layers that have one.
auto attentionsIn(Config &config) {
  return config.layers |
         std::views::filter([](Layer &layer) { return std::holds_alternative<Attention>(layer.mixer); }) |
         std::views::transform([](Layer &layer) -> Attention & { return std::get<Attention>(layer.mixer); });
}

class DescriptionReader {
public:
  DescriptionReader(const File &file, const Family &family) : file(file), family(family), keys(file.metadata) {}

  Result<Description> read() {
    refuseOtherArithmetic();
    HLX_ASSIGN(Architecture architecture, readLayers());
    Config &config = architecture.config;
    applyPrefixes(config.names, architecture.prefixes.front());
    config.names.inputMajor = false;
    if (family.hasOptionalBiases)
      readBiases(config);
    if (family.hasWindow)
      readWindows(config);
    if (!config.learnedPositions && !attentionsIn(config).empty())
      readRotaries(architecture);
    for (Attention &attention : attentionsIn(config))
      if (family.depthOf27B > 0)
        attention.scale = 1 / std::sqrt(double(std::ssize(config.layers) == family.depthOf27B
                                                   ? std::max<int64_t>(config.width / attention.heads, 1)
                                                   : attention.headSize));
    // The tensors' shapes hold the sizes too, and the sections of an image's axes all turn alike in a text.
    for (const char *rest : {"vocab_size", "attention.value_length", "rope.scaling.finetuned",
                             "rope.dimension_sections", "feed_forward_length"})
      keys.numbers(family.key(rest), kMaxLayers);
    HLX_TRY(keys.status());

    Description description{&family, std::move(architecture)};
    for (const std::string &key : keys.unreadKeys(family.key("")))
      description.warnings.push_back("the key " + inQuotes(key) + " is ignored");
    return description;
  }

private:
  std::optional<int64_t> count(std::string_view rest, int64_t lowest = 1) {
    return keys.integer(family.key(rest), lowest, kMaxExtent);
  }
  std::optional<double> positive(std::string_view rest) { return keys.real(family.key(rest), kTiny, kHuge); }
  /// llama.cpp takes a zero for none.
  std::optional<double> unlessZero(std::string_view rest) {
    return keys.real(family.key(rest), 0, kHuge).value_or(0) == 0 ? std::nullopt : positive(rest);
  }

  void refuseOtherArithmetic() {
    if (!keys.flag(family.key("attention.causal")).value_or(true))
      keys.refuse(family.key("attention.causal"), "is off, as in an embedding model, which is not supported");
    // OLMo 3 and Granite 4 share the names of their forerunners.
    if (family.name == "olmo2" && count("attention.sliding_window", 0).value_or(0) > 0)
      keys.refuse(family.key("attention.sliding_window"), "marks OLMo 3, which is not supported");
    if (family.name == "granite" && !keys.flag(family.key("rope.scaling.finetuned")).value_or(true))
      keys.refuse(family.key("rope.scaling.finetuned"),
                  "is off, which for Granite means no rotation; that is not supported");
  }

  Result<Architecture> readLayers() {
    auto embedding = file.tensors.find(kEmbedding);
    if (embedding == file.tensors.end() || embedding->second.shape.size() != 2)
      return Status::error("it has no matrix ", inQuotes(kEmbedding));
    bool hasExperts = count("expert_count", 0).value_or(0) > 0;
    TranslatedSettings settings(keys, hasExperts && family.name == "llama" ? "mixtral" : family.modelType);
    auto optional = [&](const char *setting, const char *rest) { settings.link(setting, family.key(rest)); };
    auto required = [&](const char *setting, const char *rest) {
      keys.require(family.key(rest));
      optional(setting, rest);
    };

    settings.set("vocab_size", double(embedding->second.shape[0]), kEmbedding);
    settings.set("tie_word_embeddings", !file.tensors.contains("output.weight"), "output.weight");
    // The last blocks may be a head that predicts several tokens at once.
    keys.require(family.key("block_count"));
    int64_t blocks = keys.integer(family.key("block_count"), 1, kMaxLayers).value_or(1);
    settings.set("num_hidden_layers", double(blocks - count("nextn_predict_layers", 0).value_or(0)),
                 family.key("block_count"));
    required("max_position_embeddings", "context_length");
    required("hidden_size", "embedding_length");
    required("num_attention_heads", "attention.head_count");
    if (family.name == "gpt2") {
      required("n_inner", "feed_forward_length");
      required("layer_norm_epsilon", "attention.layer_norm_epsilon");
    } else {
      required("intermediate_size", family.hasNarrowExperts ? "expert_feed_forward_length" : "feed_forward_length");
      required("rms_norm_eps", "attention.layer_norm_rms_epsilon");
    }
    // The families have defaults of their own for these two, where llama.cpp derives them.
    int64_t heads = count("attention.head_count").value_or(1);
    int64_t headSize = count("attention.key_length").value_or(count("embedding_length").value_or(1) / heads);
    settings.set("head_dim", double(headSize), family.key("attention.key_length"));
    settings.set("num_key_value_heads", double(count("attention.head_count_kv").value_or(heads)),
                 family.key("attention.head_count_kv"));

    if (hasExperts || family.hasNarrowExperts) {
      required("num_local_experts", "expert_count");
      required("num_experts_per_tok", "expert_used_count");
      settings.set("norm_topk_prob", 1, "general.architecture");
    }
    if (family.hasNarrowExperts)
      required("moe_intermediate_size", "expert_feed_forward_length");
    if (family.hasNarrowExperts && family.hasDeltaNets)
      required("shared_expert_intermediate_size", "expert_shared_feed_forward_length");
    if (family.hasDeltaNets)
      linkDeltaNets(settings);
    if (family.hasScoreCap)
      optional("attn_logit_softcapping", "attn_logit_softcapping");
    if (family.hasLogitCap && unlessZero("final_logit_softcapping"))
      optional("final_logit_softcapping", "final_logit_softcapping");
    if (family.hasMultipliers) {
      required("logits_scaling", "logit_scale");
      required("embedding_multiplier", "embedding_scale");
      required("residual_multiplier", "residual_scale");
      required("attention_multiplier", "attention.scale");
    }
    HLX_TRY(keys.status());
    return readArchitecture(settings);
  }

  void linkDeltaNets(TranslatedSettings &settings) {
    for (auto [setting, rest] : {std::pair("linear_num_key_heads", "ssm.group_count"),
                                 {"linear_num_value_heads", "ssm.time_step_rank"},
                                 {"linear_key_head_dim", "ssm.state_size"},
                                 {"linear_conv_kernel_dim", "ssm.conv_kernel"}}) {
      keys.require(family.key(rest));
      settings.link(setting, family.key(rest));
    }
    keys.require(family.key("ssm.inner_size"));
    int64_t valueSize = count("ssm.inner_size").value_or(1) / count("ssm.time_step_rank").value_or(1);
    settings.set("linear_value_head_dim", double(valueSize), family.key("ssm.inner_size"));
    settings.link("full_attention_interval", family.key("full_attention_interval"));
    // readRotaries sets the part that turns.
    settings.set("partial_rotary_factor", 1, family.key("attention.key_length"));
  }

  void readBiases(Config &config) const {
    for (Attention &attention : attentionsIn(config)) {
      attention.qkvBias = file.tensors.contains("blk.0.attn_q.bias");
      attention.outputBias = file.tensors.contains("blk.0.attn_output.bias");
    }
    for (Layer &layer : config.layers)
      if (auto *mlp = std::get_if<Mlp>(&layer.feedForward))
        mlp->bias = file.tensors.contains("blk.0.ffn_down.bias");
  }

  void readWindows(Config &config) {
    // The first files of Gemma 2 lack the key.
    int64_t window = count("attention.sliding_window", 0).value_or(family.name == "gemma2" ? 4096 : 0);
    // Either a period, or for each layer whether it slides.
    std::string patternKey = family.key("attention.sliding_window_pattern");
    std::vector<double> pattern = keys.numbers(patternKey, kMaxLayers);
    bool isListed = pattern.size() > 1;
    if (isListed && pattern.size() != config.layers.size())
      return keys.refuse(patternKey, joined("has ", pattern.size(), " values for ", config.layers.size(), " layers"));
    int64_t period = isListed ? 0 : keys.integer(patternKey, 0, kMaxExtent).value_or(family.fullPeriod);
    for (int64_t layer = 0; Attention &attention : attentionsIn(config)) {
      bool slides = isListed ? pattern[layer] != 0 : period == 0 || (layer + 1) % period != 0;
      attention.window = slides ? window : 0;
      ++layer;
    }
  }

  std::vector<double> readDivisors(const char *name, int64_t pairs) {
    auto found = file.tensors.find(name);
    if (found == file.tensors.end())
      return {};
    bool fits = family.hasRotaryDivisors && found->second.shape == Shape{pairs};
    std::vector<float> values = fits ? found->second.toFloats() : std::vector<float>();
    if (!fits || !std::ranges::all_of(values, [](float value) { return value >= kTiny && value <= kHuge; }))
      keys.refuse(name, family.hasRotaryDivisors ? joined("must hold ", pairs, " positive numbers")
                                                 : "has no place in this architecture");
    return {values.begin(), values.end()};
  }

  void readRotaryScaling(Rotary &rotary) {
    std::string type = keys.text(family.key("rope.scaling.type")).value_or("linear");
    std::optional<double> olderFactor = unlessZero("rope.scale_linear");
    double factor = unlessZero("rope.scaling.factor").value_or(olderFactor.value_or(1));
    if (type != "none" && type != "linear" && type != "yarn" && type != "longrope")
      keys.refuse(family.key("rope.scaling.type"),
                  "is " + inQuotes(type) + "; none, linear, yarn and longrope are supported");
    if (type == "none" || factor == 1)
      return;
    rotary.factor = factor;
    rotary.scaling = type == "yarn" ? Rotary::Scaling::Yarn : Rotary::Scaling::Linear;
    if (type == "yarn") {
      rotary.fastTurns = positive("rope.scaling.yarn_beta_fast").value_or(32);
      rotary.slowTurns = positive("rope.scaling.yarn_beta_slow").value_or(1);
      rotary.amplitude *= 1 + 0.1 * std::log(std::max(factor, 1.0));
    }
  }

  void readRotaries(Architecture &architecture) {
    auto attentions = attentionsIn(architecture.config);
    auto base = [&](const char *rest) { return keys.real(family.key(rest), 1.001, kHuge); };
    int64_t headSize = attentions.front().headSize;
    Rotary rotary{.size = count("rope.dimension_count").value_or(headSize),
                  .base = base("rope.freq_base").value_or(10000),
                  .originalContext = count("rope.scaling.original_context_length", 0).value_or(0),
                  .amplitude = positive("rope.scaling.attn_factor").value_or(1)};
    if (rotary.originalContext == 0)
      rotary.originalContext = architecture.maxPositions;
    if (rotary.size % 2 != 0 || rotary.size > headSize || (family.pairsNeighbours && rotary.size != headSize))
      keys.refuse(family.key("rope.dimension_count"),
                  joined("is ", rotary.size, ", which does not fit heads of size ", headSize));
    readRotaryScaling(rotary);
    rotary.longDivisors = readDivisors(kLongDivisors, rotary.size / 2);
    rotary.divisors = readDivisors(rotary.longDivisors.empty() ? kDivisors : kShortDivisors, rotary.size / 2);

    Rotary sliding = rotary;
    if (family.name == "gemma3")
      sliding = {.size = rotary.size, .originalContext = rotary.originalContext, .amplitude = 1};
    if (family.fullPeriod > 0)
      sliding.base = base("rope.freq_base_swa").value_or(sliding.base);
    for (Attention &attention : attentions)
      if (attention.rotary)
        attention.rotary = attention.window > 0 ? sliding : rotary;
  }

  const File &file;
  const Family &family;
  MetadataReader keys;
};

} // namespace

Result<Description> readDescription(const File &file) {
  MetadataReader keys(file.metadata);
  if (std::optional<std::string> type = keys.text("general.type"); type && type != "model")
    return Status::error("it is not a model: its `general.type` is ", inQuotes(*type));
  keys.require("general.architecture");
  std::string name = keys.text("general.architecture").value_or("");
  HLX_TRY(keys.status());
  HLX_ASSIGN(const Family *family, familyNamed(name));
  return DescriptionReader(file, *family).read();
}

} // namespace hlx::gguf
