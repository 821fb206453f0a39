// GGUF has fewer settings than config.json. So the keys are written and then read back, and a model that does not come
// back the same is refused.
#include "compiler/frontend/gguf/Description.h"
#include "compiler/models/layers/Rotary.h"

#include <algorithm>
#include <cmath>

namespace hlx::gguf {
namespace {

using namespace transformer;

bool attends(const Layer &layer) { return std::holds_alternative<Attention>(layer.mixer); }

/// For a delta net, one without any options.
const Attention &attentionOf(const Layer &layer) {
  static const Attention kPlain;
  return attends(layer) ? std::get<Attention>(layer.mixer) : kPlain;
}

/// The layer whose sizes the keys give: the first with attention.
const Layer &typicalLayer(const Config &config) {
  auto found = std::ranges::find_if(config.layers, attends);
  return found == config.layers.end() ? config.layers.front() : *found;
}

const Mlp &mlpOf(const Layer &layer) {
  const auto *experts = std::get_if<Experts>(&layer.feedForward);
  return experts ? experts->mlp : std::get<Mlp>(layer.feedForward);
}

class DescriptionWriter {
public:
  DescriptionWriter(const Family &family, const Config &config, File &file)
      : family(family), config(config), file(file) {}

  void write(int64_t context) {
    file.metadata["general.architecture"] = Value::ofText(family.name);
    file.metadata["general.type"] = Value::ofText("model");
    count("context_length", context);
    writeSizes();
    writeFactors();
    if (family.hasWindow)
      writeWindows();
    if (const auto *net = std::get_if<GatedDeltaNet>(&config.layers.front().mixer))
      writeDeltaNets(*net);
    // Where layers differ, the plain keys are for those without a window.
    const Rotary *full = nullptr, *sliding = nullptr;
    for (const Layer &layer : config.layers)
      if (const Attention &attention = attentionOf(layer); attention.rotary)
        (attention.window > 0 ? sliding : full) = &*attention.rotary;
    if (full || sliding)
      writeRotary(full ? *full : *sliding);
    if (sliding && family.fullPeriod > 0)
      real("rope.freq_base_swa", sliding->base);
  }

private:
  void count(std::string_view rest, int64_t value) { file.metadata[family.key(rest)] = Value::of(uint32_t(value)); }
  void real(std::string_view rest, double value) { file.metadata[family.key(rest)] = Value::of(float(value)); }
  void scalingType(const char *type) { file.metadata[family.key("rope.scaling.type")] = Value::ofText(type); }
  void divisors(const char *name, const std::vector<double> &values) {
    file.tensors[name] = HostTensor::fromFloats({std::ssize(values)}, std::vector<float>(values.begin(), values.end()));
  }

  void writeSizes() {
    const Layer &layer = typicalLayer(config);
    const Attention &attention = attentionOf(layer);
    count("vocab_size", config.vocabulary);
    count("block_count", std::ssize(config.layers));
    count("embedding_length", config.width);
    count("feed_forward_length", mlpOf(layer).width);
    count("attention.head_count", attention.heads);
    count("attention.head_count_kv", attention.kvHeads);
    count("attention.key_length", attention.headSize);
    count("attention.value_length", attention.headSize);
    if (const auto *experts = std::get_if<Experts>(&layer.feedForward)) {
      count("expert_count", experts->count);
      count("expert_used_count", experts->perToken);
      if (family.hasNarrowExperts)
        count("expert_feed_forward_length", experts->mlp.width);
      if (experts->sharedWidth > 0)
        count("expert_shared_feed_forward_length", experts->sharedWidth);
    }
  }

  void writeFactors() {
    const Layer &layer = typicalLayer(config);
    bool isRms = config.norm.kind == Norm::Kind::Rms;
    real(isRms ? "attention.layer_norm_rms_epsilon" : "attention.layer_norm_epsilon", config.norm.epsilon);
    if (attentionOf(layer).softcap)
      real("attn_logit_softcapping", *attentionOf(layer).softcap);
    if (config.logitSoftcap)
      real("final_logit_softcapping", *config.logitSoftcap);
    if (family.hasMultipliers) {
      real("embedding_scale", config.embeddingScale);
      real("attention.scale", attentionOf(layer).scale);
      real("residual_scale", layer.branchScale);
      real("logit_scale", 1 / config.logitScale);
    }
  }

  void writeWindows() {
    auto windowOf = [](const Layer &layer) { return attentionOf(layer).window; };
    count("attention.sliding_window", windowOf(*std::ranges::max_element(config.layers, {}, windowOf)));
    int64_t period = std::ranges::find(config.layers, 0, windowOf) - config.layers.begin() + 1;
    if (family.fullPeriod > 0 && period != family.fullPeriod)
      count("attention.sliding_window_pattern", period);
  }

  void writeDeltaNets(const GatedDeltaNet &net) {
    count("full_attention_interval", std::ranges::find_if(config.layers, attends) - config.layers.begin() + 1);
    count("ssm.group_count", net.keyHeads);
    count("ssm.time_step_rank", net.valueHeads);
    count("ssm.state_size", net.keySize);
    count("ssm.inner_size", net.valueHeads * net.valueSize);
    count("ssm.conv_kernel", net.convolutionWidth);
  }

  void writeRotary(const Rotary &rotary) {
    count("rope.dimension_count", rotary.size);
    real("rope.freq_base", rotary.base);
    // The pairs go in turn to an image's three axes.
    if (auto pairs = int32_t(rotary.size / 2); family.hasDeltaNets)
      file.metadata[family.key("rope.dimension_sections")] =
          Value::listOf(std::vector{(pairs + 2) / 3, (pairs + 1) / 3, pairs / 3, 0});
    double impliedAmplitude = 1;
    if (rotary.scaling == Rotary::Scaling::Llama3) {
      std::vector<double> ratios = rotaryFrequencies({.size = rotary.size, .base = rotary.base}, false);
      std::ranges::transform(ratios, rotaryFrequencies(rotary, false), ratios.begin(), std::divides());
      divisors(kDivisors, ratios);
    } else if (rotary.scaling != Rotary::Scaling::None) {
      bool isYarn = rotary.scaling == Rotary::Scaling::Yarn;
      scalingType(isYarn ? "yarn" : "linear");
      real("rope.scaling.factor", rotary.factor);
      impliedAmplitude += isYarn ? 0.1 * std::log(std::max(rotary.factor, 1.0)) : 0;
    } else if (!rotary.longDivisors.empty()) {
      scalingType("longrope");
      divisors(kShortDivisors, rotary.divisors);
      divisors(kLongDivisors, rotary.longDivisors);
    }
    if (rotary.scaling == Rotary::Scaling::Yarn || !rotary.longDivisors.empty())
      count("rope.scaling.original_context_length", rotary.originalContext);
    if (float(rotary.amplitude / impliedAmplitude) != 1)
      real("rope.scaling.attn_factor", rotary.amplitude / impliedAmplitude);
  }

  const Family &family;
  const Config &config;
  File &file;
};

/// Keys hold f32.
bool isClose(double a, double b) { return std::fabs(a - b) <= 1e-6 * std::fabs(a); }

bool rotateAlike(const std::optional<Rotary> &a, const std::optional<Rotary> &b) {
  if (!a || !b)
    return !a && !b;
  return isClose(a->amplitude, b->amplitude) && a->interleaved == b->interleaved &&
         std::ranges::equal(rotaryFrequencies(*a, false), rotaryFrequencies(*b, false), isClose) &&
         std::ranges::equal(rotaryFrequencies(*a, true), rotaryFrequencies(*b, true), isClose);
}

bool routeAlike(const FeedForward &a, const FeedForward &b) {
  const auto *first = std::get_if<Experts>(&a), *second = std::get_if<Experts>(&b);
  return first && second ? first->normalize == second->normalize : first == second;
}

/// What of `wanted` the file's model lacks, or null. Texts are no longer than `context`.
const char *findDifference(const Config &wanted, const Config &found, int64_t context, double queryFactor) {
  if (!isClose(wanted.logitSoftcap.value_or(0), found.logitSoftcap.value_or(0)))
    return "soft cap on the logits";
  for (size_t index = 0; index < wanted.layers.size(); ++index) {
    const Layer &layer = wanted.layers[index], &other = found.layers[index];
    if (attends(layer) != attends(other))
      return "order of layers";
    const Attention &a = attentionOf(layer), &b = attentionOf(other);
    auto reach = [&](const Attention &attention) {
      return attention.window > 0 ? std::min(attention.window, context) : context;
    };
    if (reach(a) != reach(b))
      return "sliding windows";
    if (!isClose(a.scale, b.scale * queryFactor) || !isClose(a.softcap.value_or(0), b.softcap.value_or(0)))
      return "scale or soft cap on the attention scores";
    if (!rotateAlike(a.rotary, b.rotary))
      return "rotary positions";
    if (a.qkvBias != b.qkvBias || a.outputBias != b.outputBias || mlpOf(layer).bias != mlpOf(other).bias)
      return "biases";
    if (const auto *net = std::get_if<GatedDeltaNet>(&layer.mixer); net && net->keySize != net->valueSize)
      return "delta nets, whose keys and values differ in size";
    if (mlpOf(layer).activation != mlpOf(other).activation)
      return "activation";
    if (!routeAlike(layer.feedForward, other.feedForward))
      return "dense layers or unnormalised routing";
  }
  return nullptr;
}

/// The file with stand-ins for the tensors that readDescription looks for.
File withOutline(File file, const Config &config) {
  file.tensors["token_embd.weight"].shape = {config.vocabulary, config.width};
  const Layer &layer = typicalLayer(config);
  for (auto [name, isThere] : {std::pair("blk.0.attn_q.bias", attentionOf(layer).qkvBias),
                               std::pair("blk.0.attn_output.bias", attentionOf(layer).outputBias),
                               std::pair("blk.0.ffn_down.bias", mlpOf(layer).bias)})
    if (isThere)
      file.tensors[name] = {};
  return file;
}

} // namespace

Result<Description> writeDescription(std::string_view modelType, const Architecture &architecture, File &file) {
  Description description{.architecture = architecture};
  HLX_ASSIGN(description.family, familyOfModelType(modelType));
  const Family &family = *description.family;
  const Config &config = architecture.config;
  if (config.classifier)
    return Status::error("HLX writes language models as GGUF, and no classifiers");

  int64_t context = architecture.maxPositions;
  for (const Layer &layer : config.layers)
    if (int64_t window = attentionOf(layer).window; window > 0 && !family.hasWindow)
      context = std::min(context, window);
  if (context < architecture.maxPositions)
    description.warnings.push_back(joined("llama.cpp's ", family.name,
                                          " has no sliding window, so the file's context is the window's ", context,
                                          " tokens"));
  DescriptionWriter(family, config, file).write(context);

  Result<Description> readBack = readDescription(withOutline(file, config));
  if (!readBack.ok())
    return Status::error("llama.cpp's ", family.name, " cannot hold this model: ", readBack.status().message());
  const Config &found = readBack->architecture.config;
  double ratio = attentionOf(typicalLayer(config)).scale / attentionOf(typicalLayer(found)).scale;
  if (!isClose(ratio, 1) && config.names.qkv.empty())
    description.queryFactor = ratio;
  if (const char *difference = findDifference(config, found, context, description.queryFactor))
    return Status::error("llama.cpp's ", family.name, " cannot hold this model's ", difference);
  return description;
}

} // namespace hlx::gguf
