#include "compiler/models/families/SharedKeys.h"

#include "compiler/ir/Limits.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>

namespace hlx::transformer {

Activation readActivation(const Settings &settings, std::string_view key, const char *fallback) {
  std::string name = settings.text(key).value_or(fallback);
  if (name == "gelu" || name == "gelu_python")
    return Activation::Gelu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_python_tanh" || name == "gelu_fast" ||
      name == "gelu_accurate")
    return Activation::GeluTanh;
  if (name == "silu" || name == "swish")
    return Activation::Silu;
  if (name != "relu")
    settings.refuse(key, "is " + inQuotes(name) + "; the GELUs, silu and relu are supported");
  return Activation::Relu;
}

void checkHeads(const Settings &settings, std::string_view key, const Attention &attention, int64_t width,
                bool derivesSize) {
  if (derivesSize && width % attention.heads != 0)
    settings.refuse(key, joined("is ", attention.heads, ", which does not divide the width, ", width));
  if (attention.headSize > kMaxHeadSize)
    settings.refuse(key, joined("gives heads of size ", attention.headSize, ", and the limit is ", kMaxHeadSize));
}

int64_t readPaddingToken(const Settings &settings, int64_t vocabulary, int64_t fallback) {
  // PyTorch counts a negative index from the end.
  if (std::optional<int64_t> token = settings.integer("pad_token_id", -vocabulary, vocabulary - 1))
    return (*token + vocabulary) % vocabulary;
  return settings.isNull("pad_token_id") || fallback >= vocabulary ? -1 : fallback;
}

void readAttentionBias(const Settings &settings, Config &config) {
  for (Attention &attention : attentionsOf(config))
    attention.qkvBias = attention.outputBias = settings.isOn("attention_bias");
}

int64_t readWindow(const Settings &settings, int64_t fallback) {
  return settings.isNull("sliding_window") ? 0 : settings.count("sliding_window", fallback);
}

void assignWindows(const Settings &settings, Config &config, int64_t window,
                   const std::function<bool(int64_t layer)> &slides) {
  std::vector<std::string> types = settings.texts("layer_types");
  if (!types.empty() && types.size() != config.layers.size())
    return settings.refuse("layer_types",
                           joined("has ", types.size(), " values for ", config.layers.size(), " layers"));
  for (const std::string &type : types) {
    if (type != "sliding_attention" && type != "full_attention")
      settings.refuse("layer_types", "holds " + inQuotes(type) + ", which is not supported");
    if (type == "sliding_attention" && window == 0)
      settings.refuse("layer_types", "holds sliding_attention, but no sliding window is in use");
  }
  for (int64_t index = 0; Attention &attention : attentionsOf(config)) {
    bool isSliding = types.empty() ? slides(index) : types[index] == "sliding_attention";
    attention.window = isSliding ? window : 0;
    ++index;
  }
}

std::optional<double> readSoftcap(const Settings &settings, std::string_view key, std::optional<double> fallback) {
  return settings.has(key) || settings.isNull(key) ? settings.real(key, kTiny, kHuge) : fallback;
}

double readDropoutRate(const Settings &settings, std::string_view key, double fallback) {
  constexpr double kLargestRate = 0.999;
  return settings.real(key, 0, kLargestRate).value_or(fallback);
}

void setDropout(const DropoutRates &rates, Architecture &model) {
  using Rates = DropoutRates;
  constexpr std::array kSites{&Rates::embedding,   &Rates::attention, &Rates::mixer,
                              &Rates::feedForward, &Rates::pooled,    &Rates::classifier};
  model.dropoutRate = 0;
  for (auto site : kSites)
    model.dropoutRate = std::max(model.dropoutRate, rates.*site);
  if (model.dropoutRate > 0)
    for (auto site : kSites)
      model.config.dropout.*site = rates.*site / model.dropoutRate;
}

Experts readExperts(const Settings &settings, Experts experts, Config &config) {
  std::optional<int64_t> count = settings.integer("num_experts", 1, kMaxExperts);
  experts.count = settings.count("num_local_experts", count.value_or(experts.count), kMaxExperts);
  if (count && *count != experts.count)
    settings.refuse("num_experts", "and `num_local_experts` mean the same, but differ");
  experts.perToken = settings.count("num_experts_per_tok", experts.perToken, kMaxExpertsPerToken);
  if (experts.perToken > experts.count)
    settings.refuse("num_experts_per_tok",
                    joined("is ", experts.perToken, ", but there are ", experts.count, " experts"));
  // `transformers` adds the loss only when it is asked for the routers' logits.
  if (settings.isOn("output_router_logits"))
    config.balancing = {Balancing::Kind::Pooled, settings.real("router_aux_loss_coef", 0, kHuge).value_or(0.001)};
  return experts;
}

} // namespace hlx::transformer
