#include "compiler/frontend/gguf/WeightLinks.h"

#include <algorithm>
#include <cmath>

namespace hlx::gguf {
namespace {

using transformer::Attention;
using transformer::WeightNames;

HostTensor mapped(const HostTensor &tensor, auto function) {
  std::vector<float> values = tensor.toFloats();
  for (float &value : values)
    value = float(function(value));
  return {ElementType::F32, tensor.shape, SharedBytes::adopt(std::move(values))};
}

class Linker {
public:
  explicit Linker(const Description &description)
      : description(description), config(description.architecture.config), names(config.names) {}

  std::map<std::string, WeightLink> link() {
    add(names.tokens, "token_embd", {});
    add(names.positions, "position_embd", {.staysWide = true});
    add(names.finalNorm, "output_norm", norm());
    add(names.head, "output", {});
    for (size_t index = 0; index < config.layers.size(); ++index) {
      modelPrefix = joined(names.layers, '.', index, '.');
      filePrefix = joined("blk.", index, '.');
      add(names.normBeforeMixer, "attn_norm", norm());
      std::visit([&](const auto &mixer) { addMixer(mixer); }, config.layers[index].mixer);
      addFeedForward(std::get_if<transformer::Experts>(&config.layers[index].feedForward));
      // These come last, since OLMo 2 uses for one of them the name that it inherits for the norm before the MLP.
      add(names.normAfterMixer, "post_attention_norm", norm());
      add(names.normAfterFeedForward, "post_ffw_norm", norm());
    }
    return std::move(links);
  }

private:
  WeightLink norm(double factor = 1) const {
    return {.staysWide = true, .offset = config.norm.gainOffset, .factor = factor};
  }
  WeightLink projection(Regrouping regrouping = {}, double factor = 1) const {
    return {.regrouping = regrouping, .factor = factor, .isTransposed = names.inputMajor};
  }

  void addTensor(const std::string &name, const std::string &nameInFile, WeightLink link) {
    link.nameInFile = filePrefix + nameInFile;
    links[modelPrefix + name] = std::move(link);
  }

  /// A module's weight and bias.
  void add(const std::string &module, const std::string &moduleInFile, const WeightLink &weight) {
    if (module.empty())
      return;
    addTensor(module + ".weight", moduleInFile + ".weight", weight);
    addTensor(module + ".bias", moduleInFile + ".bias",
              {.staysWide = true, .regrouping = weight.regrouping, .factor = weight.factor});
  }

  /// No family has these.
  void addMixer(const transformer::ValueOutput &) {}

  /// The file has the first value head of every key head, then the second of each, and so on.
  void addMixer(const transformer::GatedDeltaNet &net) {
    const WeightNames::DeltaNet &modules = names.deltaNet;
    const Regrouping heads{net.keyHeads, net.valueHeads / net.keyHeads};
    const Regrouping values{heads.outer, heads.inner, net.valueSize};
    const Regrouping afterKeys{heads.outer, heads.inner, net.valueSize, 2 * net.keyHeads * net.keySize};
    add(modules.qkv, "attn_qkv", projection(afterKeys));
    add(modules.gate, "attn_gate", projection(values));
    add(modules.rate, "ssm_beta", projection(heads));
    add(modules.step, "ssm_alpha", projection(heads));
    add(modules.convolution, "ssm_conv1d", {.staysWide = true, .regrouping = afterKeys, .unitAxis = 1});
    addTensor(modules.logDecay, "ssm_a", {.staysWide = true, .regrouping = heads, .isLogOfNegated = true});
    addTensor(modules.stepBias, "ssm_dt.bias", {.staysWide = true, .regrouping = heads});
    add(modules.norm, "ssm_norm", {.staysWide = true});
    add(modules.output, "ssm_out", projection({heads.outer, heads.inner, net.valueSize, 0, true}));
  }

  void addMixer(const Attention &attention) {
    // The file alternates the rows of a head's two halves.
    Regrouping pairs = description.family->pairsNeighbours ? Regrouping{2, attention.headSize / 2} : Regrouping();
    // A norm would undo a factor on the projection before it.
    bool isNormed = attention.queryKeyNorm != Attention::QueryKeyNorm::None;
    add(names.qkv, "attn_qkv", projection());
    add(names.query, "attn_q", projection(pairs, isNormed ? 1 : description.queryFactor));
    add(names.key, "attn_k", projection(pairs));
    add(names.value, "attn_v", projection());
    add(names.queryNorm, "attn_q_norm", norm(description.queryFactor));
    add(names.keyNorm, "attn_k_norm", norm());
    add(names.output, "attn_output", projection());
  }

  void addFeedForward(const transformer::Experts *experts) {
    add(names.normBeforeFeedForward, description.family->hasDeltaNets ? "post_attention_norm" : "ffn_norm", norm());
    add(names.mlp.gate, "ffn_gate", projection());
    add(names.mlp.up, "ffn_up", projection());
    add(names.mlp.gateUp, "ffn_up", projection());
    add(names.mlp.down, "ffn_down", projection());
    if (!experts)
      return;
    add(names.router, "ffn_gate_inp", {.staysWide = true});
    addTensor(names.experts.gate, "ffn_gate_exps.weight", {.experts = experts->count});
    addTensor(names.experts.up, "ffn_up_exps.weight", {.experts = experts->count});
    addTensor(names.experts.down, "ffn_down_exps.weight", {.experts = experts->count});
    add(names.sharedExpertGate, "ffn_gate_inp_shexp", {.staysWide = true, .unitAxis = 0});
    add(names.sharedExpert.gate, "ffn_gate_shexp", projection());
    add(names.sharedExpert.up, "ffn_up_shexp", projection());
    add(names.sharedExpert.down, "ffn_down_shexp", projection());
  }

  const Description &description;
  const transformer::Config &config;
  const WeightNames &names;
  std::string modelPrefix, filePrefix;
  std::map<std::string, WeightLink> links;
};

} // namespace

Shape WeightLink::shapeInFile(Shape shape) const {
  if (isTransposed)
    std::ranges::reverse(shape);
  if (unitAxis)
    shape.erase(shape.begin() + std::ptrdiff_t(*unitAxis));
  return shape;
}

HostTensor WeightLink::toModel(const HostTensor &stored) const {
  HostTensor weight = regrouping.inverse().applyTo(stored);
  if (unitAxis)
    weight.shape.insert(weight.shape.begin() + std::ptrdiff_t(*unitAxis), 1);
  if (isLogOfNegated)
    return mapped(weight, [](double value) { return std::log(-value); });
  return offset == 0 && factor == 1 ? weight : mapped(weight, [&](double value) { return value / factor - offset; });
}

HostTensor WeightLink::toFile(const HostTensor &weight) const {
  Regrouping order = isTransposed ? Regrouping{weight.shape[0], weight.shape[1], 1, 0, true} : regrouping;
  HostTensor stored = order.applyTo(weight);
  stored.shape = shapeInFile(weight.shape);
  if (isLogOfNegated)
    return mapped(stored, [](double value) { return -std::exp(value); });
  return offset == 0 && factor == 1 ? stored : mapped(stored, [&](double value) { return (value + offset) * factor; });
}

std::map<std::string, WeightLink> linkWeights(const Description &description) { return Linker(description).link(); }

} // namespace hlx::gguf
