#include "compiler/frontend/gguf/WeightLinks.h"

#include <algorithm>

namespace hlx::gguf {
namespace {

using transformer::Attention;
using transformer::WeightNames;

/// Transposes each run of `rows * columns` slices along the first axis. Blocks never span rows, so they move whole.
HostTensor regrouped(const HostTensor &tensor, size_t rows, size_t columns) {
  size_t slices = tensor.shape.front();
  HostTensor plain = tensor;
  if (isBlockType(tensor.type) && tensor.shape.size() == 1)
    plain = HostTensor::fromFloats(tensor.shape, tensor.toFloats());
  std::span<const std::byte> source = plain.data.bytes;
  size_t sliceBytes = source.size() / slices;
  std::vector<std::byte> bytes(source.size());
  for (size_t slice = 0; slice < slices; ++slice) {
    size_t within = slice % (rows * columns), target = slice - within + within % columns * rows + within / columns;
    std::ranges::copy(source.subspan(slice * sliceBytes, sliceBytes), &bytes[target * sliceBytes]);
  }
  return {plain.type, tensor.shape, SharedBytes::adopt(std::move(bytes))};
}

HostTensor transposed(const HostTensor &matrix) {
  HostTensor result = regrouped({matrix.type, {matrix.size()}, matrix.data}, matrix.shape[0], matrix.shape[1]);
  result.shape = {matrix.shape[1], matrix.shape[0]};
  return result;
}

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
      addAttention(std::get<Attention>(config.layers[index].mixer));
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
  WeightLink projection(int64_t headSize = 0, double factor = 1) const {
    return {.headSize = headSize, .factor = factor, .isTransposed = names.inputMajor};
  }

  /// A module's weight and bias.
  void add(const std::string &module, const char *moduleInFile, WeightLink weight) {
    if (module.empty())
      return;
    weight.nameInFile = filePrefix + moduleInFile + ".weight";
    links[modelPrefix + module + ".weight"] = weight;
    links[modelPrefix + module + ".bias"] = {filePrefix + moduleInFile + ".bias", true, weight.headSize, 0,
                                             weight.factor};
  }

  void addAttention(const Attention &attention) {
    int64_t headSize = description.family->pairsNeighbours ? attention.headSize : 0;
    // A norm would undo a factor on the projection before it.
    bool isNormed = attention.queryKeyNorm != Attention::QueryKeyNorm::None;
    add(names.normBeforeMixer, "attn_norm", norm());
    add(names.qkv, "attn_qkv", projection());
    add(names.query, "attn_q", projection(headSize, isNormed ? 1 : description.queryFactor));
    add(names.key, "attn_k", projection(headSize));
    add(names.value, "attn_v", projection());
    add(names.queryNorm, "attn_q_norm", norm(description.queryFactor));
    add(names.keyNorm, "attn_k_norm", norm());
    add(names.output, "attn_output", projection());
  }

  void addFeedForward(const transformer::Experts *experts) {
    add(names.normBeforeFeedForward, "ffn_norm", norm());
    add(names.mlp.gate, "ffn_gate", projection());
    add(names.mlp.up, "ffn_up", projection());
    add(names.mlp.gateUp, "ffn_up", projection());
    add(names.mlp.down, "ffn_down", projection());
    if (!experts)
      return;
    add(names.router, "ffn_gate_inp", {.staysWide = true});
    links[modelPrefix + names.experts.gate] = {.nameInFile = filePrefix + "ffn_gate_exps.weight",
                                               .experts = experts->count};
    links[modelPrefix + names.experts.up] = {.nameInFile = filePrefix + "ffn_up_exps.weight",
                                             .experts = experts->count};
    links[modelPrefix + names.experts.down] = {.nameInFile = filePrefix + "ffn_down_exps.weight",
                                               .experts = experts->count};
  }

  const Description &description;
  const transformer::Config &config;
  const WeightNames &names;
  std::string modelPrefix, filePrefix;
  std::map<std::string, WeightLink> links;
};

} // namespace

HostTensor WeightLink::toModel(const HostTensor &stored) const {
  HostTensor weight = headSize > 0 ? regrouped(stored, headSize / 2, 2) : stored;
  return offset == 0 && factor == 1 ? weight : mapped(weight, [&](double value) { return value / factor - offset; });
}

HostTensor WeightLink::toFile(const HostTensor &weight) const {
  HostTensor stored = isTransposed ? transposed(weight) : headSize > 0 ? regrouped(weight, 2, headSize / 2) : weight;
  return offset == 0 && factor == 1 ? stored : mapped(stored, [&](double value) { return (value + offset) * factor; });
}

std::map<std::string, WeightLink> linkWeights(const Description &description) { return Linker(description).link(); }

} // namespace hlx::gguf
