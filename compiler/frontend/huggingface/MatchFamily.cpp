// Each family gets the configuration that comes closest to the spec. It matches if reading that gives the spec's
// layers.
#include "compiler/frontend/huggingface/MatchFamily.h"

#include "compiler/ir/StackIndex.h"

#include "llvm/ADT/StringRef.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace hlx::huggingface {
namespace {

using namespace transformer;
using nlohmann::json;

const Mlp &mlpOf(const Layer &layer) {
  const auto *experts = std::get_if<Experts>(&layer.feedForward);
  return experts ? experts->mlp : std::get<Mlp>(layer.feedForward);
}

const char *nameOf(Activation activation) {
  using enum Activation;
  return activation == Gelu ? "gelu" : activation == GeluTanh ? "gelu_new" : activation == Relu ? "relu" : "silu";
}

json sharedKeys(const Config &spec, int64_t context) {
  return {{"vocab_size", spec.vocabulary},
          {"hidden_size", spec.width},
          {"num_hidden_layers", spec.layers.size()},
          {"num_attention_heads", std::get<Attention>(spec.layers.front().mixer).heads},
          {"max_position_embeddings", context},
          {"tie_word_embeddings", spec.tiedEmbeddings},
          {"dtype", "float32"},
          {"bos_token_id", nullptr},
          {"eos_token_id", nullptr},
          {"pad_token_id", nullptr}};
}

json gpt2Keys(const Config &spec) {
  const Mlp &mlp = mlpOf(spec.layers.front());
  return {{"model_type", "gpt2"},
          {"architectures", json::array({"GPT2LMHeadModel"})},
          {"n_inner", mlp.width},
          {"activation_function", nameOf(mlp.activation)},
          {"layer_norm_epsilon", spec.norm.epsilon},
          {"embd_pdrop", 0.0},
          {"attn_pdrop", 0.0},
          {"resid_pdrop", 0.0}};
}

/// One object for each descendant of Llama, the plainest first.
std::vector<json> llamaLikeKeys(const Config &spec) {
  const Layer &first = spec.layers.front();
  const auto &attention = std::get<Attention>(first.mixer);
  const auto *mixture = std::get_if<Experts>(&first.feedForward);
  Experts experts = mixture ? *mixture : Experts();
  const Mlp &mlp = mlpOf(first);
  json window, layerTypes;
  for (const Layer &layer : spec.layers) {
    int64_t own = std::get<Attention>(layer.mixer).window;
    window = own > 0 ? json(own) : window;
    layerTypes.push_back(own > 0 ? "sliding_attention" : "full_attention");
  }

  auto family = [&](const char *type, const char *className, json keys) {
    keys.update(json{{"model_type", type},
                     {"architectures", json::array({className})},
                     {"num_key_value_heads", attention.kvHeads},
                     {"head_dim", attention.headSize},
                     {"intermediate_size", mlp.width},
                     {"hidden_act", nameOf(mlp.activation)},
                     {"rms_norm_eps", spec.norm.epsilon},
                     {"rope_theta", attention.rotary.value_or(Rotary()).base}});
    return keys;
  };
  json bias = {"attention_bias", attention.qkvBias}, mlpBias = {"mlp_bias", mlp.bias};
  json size = {"sliding_window", window}, slides = {"use_sliding_window", !window.is_null()};
  json types = {"layer_types", layerTypes}, perToken = {"num_experts_per_tok", experts.perToken};
  json allRotate = {"no_rope_layers", std::vector<int>(spec.layers.size(), 1)};
  return {family("llama", "LlamaForCausalLM", {bias, mlpBias}),
          family("mistral", "MistralForCausalLM", {{"sliding_window", window}}),
          family("qwen3", "Qwen3ForCausalLM", {bias, size, slides, types}),
          family("smollm3", "SmolLM3ForCausalLM", {bias, mlpBias, size, slides, types, allRotate}),
          family("mixtral", "MixtralForCausalLM", {size, perToken, {"num_local_experts", experts.count}}),
          family("qwen3_moe", "Qwen3MoeForCausalLM",
                 {bias,
                  size,
                  slides,
                  perToken,
                  {"num_experts", experts.count},
                  {"moe_intermediate_size", mlp.width},
                  {"norm_topk_prob", experts.normalize}})};
}

/// GPT-2 has biases everywhere, and zeros can stand in for those that a spec lacks.
Config withAllBiases(Config spec) {
  spec.norm.bias = true;
  for (Layer &layer : spec.layers) {
    auto &attention = std::get<Attention>(layer.mixer);
    attention.qkvBias = attention.outputBias = true;
    if (auto *mlp = std::get_if<Mlp>(&layer.feedForward))
      mlp->bias = true;
  }
  return spec;
}

bool computeAlike(const Config &spec, const Config &family) {
  return spec.layers == family.layers && spec.norm.kind == family.norm.kind &&
         spec.learnedPositions == family.learnedPositions;
}

/// The part of a weight from `first` to `first + count` along its first axis.
LazyTensor partOf(const LazyTensor &whole, int64_t first, int64_t count, const Shape &shape) {
  return {whole.name, whole.type, shape, [=]() -> Result<HostTensor> {
            HLX_ASSIGN(HostTensor values, whole.fetch());
            size_t step = values.data.bytes.size() / values.shape.front();
            return HostTensor{values.type, shape, values.data.slice(first * step, count * step)};
          }};
}

LazyTensor transposed(const LazyTensor &matrix) {
  int64_t rows = matrix.shape[0], columns = matrix.shape[1];
  return {matrix.name, ElementType::F32, {columns, rows}, [=]() -> Result<HostTensor> {
            HLX_ASSIGN(HostTensor values, matrix.fetch());
            std::vector<float> given = values.toFloats(), turned(given.size());
            for (int64_t index = 0; index < rows * columns; ++index)
              turned[index % columns * rows + index / columns] = given[index];
            return HostTensor::fromFloats({columns, rows}, turned);
          }};
}

class Translator {
public:
  Translator(const Config &spec, const LazyWeights &weights, const Config &family)
      : from(spec.names), to(family.names), given(weights), spec(spec) {}

  LazyWeights translate() {
    for (auto role : {&WeightNames::tokens, &WeightNames::positions, &WeightNames::head})
      if (auto table = given.find(from.*role + ".weight"); table != given.end())
        add(to.*role + ".weight", table->second);
    copyModule(from.finalNorm, to.finalNorm);
    for (size_t index = 0; index < spec.layers.size(); ++index)
      translateLayer(spec.layers[index], joined(from.layers, '.', index, '.'), joined(to.layers, '.', index, '.'));
    return result;
  }

private:
  void translateLayer(const Layer &layer, const std::string &source, const std::string &target) {
    using Names = WeightNames;
    for (auto role : {&Names::normBeforeMixer, &Names::normBeforeFeedForward, &Names::queryNorm, &Names::keyNorm,
                      &Names::output, &Names::router})
      copyModule(source + from.*role, target + to.*role);
    if (to.qkv.empty())
      splitHeads(std::get<Attention>(layer.mixer), source + from.qkv, target);
    else
      copyModule(source + from.qkv, target + to.qkv);
    for (auto role : {&Names::Mlp::gate, &Names::Mlp::up, &Names::Mlp::down}) {
      if (std::holds_alternative<Mlp>(layer.feedForward))
        copyModule(source + from.mlp.*role, target + to.mlp.*role);
      else
        splitExperts(given.at(source + from.experts.*role), target + to.experts.*role);
    }
  }

  /// A module that the spec does not have is passed over.
  void copyModule(const std::string &source, const std::string &target) {
    auto weight = given.find(source + ".weight"), bias = given.find(source + ".bias");
    if (weight == given.end())
      return;
    const Shape &shape = weight->second.shape;
    add(target + ".weight", to.inputMajor && shape.size() == 2 ? transposed(weight->second) : weight->second);
    if (bias != given.end())
      add(target + ".bias", bias->second);
    else if (spec.learnedPositions)
      add(target + ".bias", lazily("", HostTensor::fromFloats({shape[0]}, std::vector<float>(shape[0]))));
  }

  void splitHeads(const Attention &attention, const std::string &source, const std::string &target) {
    for (const char *ending : {".weight", ".bias"}) {
      auto fused = given.find(source + ending);
      if (fused == given.end())
        continue;
      int64_t first = 0;
      for (const std::string *name : {&to.query, &to.key, &to.value}) {
        Shape shape = fused->second.shape;
        shape[0] = (name == &to.query ? attention.heads : attention.kvHeads) * attention.headSize;
        add(target + *name + ending, partOf(fused->second, first, shape[0], shape));
        first += shape[0];
      }
    }
  }

  void splitExperts(const LazyTensor &stack, llvm::StringRef pattern) {
    auto [before, after] = pattern.split(kStackIndex);
    for (int64_t expert = 0; expert < stack.shape[0]; ++expert)
      add(joined(before.str(), expert, after.str()), partOf(stack, expert, 1, {stack.shape[1], stack.shape[2]}));
  }

  void add(const std::string &name, LazyTensor tensor) {
    tensor.name = name;
    result[name] = std::move(tensor);
  }

  const WeightNames &from, &to;
  const LazyWeights &given;
  const Config &spec;
  LazyWeights result;
};

} // namespace

std::optional<FamilyMatch> matchFamily(const Config &spec, int64_t context) {
  if (!std::ranges::all_of(spec.layers,
                           [](const Layer &layer) { return std::holds_alternative<Attention>(layer.mixer); }))
    return std::nullopt;
  Config wanted = spec.learnedPositions ? withAllBiases(spec) : spec;
  for (json keys : spec.learnedPositions ? std::vector<json>(1, gpt2Keys(spec)) : llamaLikeKeys(spec)) {
    keys.update(sharedKeys(spec, context));
    JsonObject config = JsonObject::of(keys, "config.json");
    if (Result<Architecture> family = readArchitecture(config); family.ok() && computeAlike(wanted, family->config)) {
      applyPrefixes(family->config.names, family->prefixes.front());
      return FamilyMatch{config, *family};
    }
  }
  return std::nullopt;
}

LazyWeights translateWeights(const Config &spec, const LazyWeights &weights, const Config &family) {
  return Translator(spec, weights, family).translate();
}

} // namespace hlx::huggingface
