// Qwen3-Next: Qwen3-MoE with a gated delta net in most layers, gated attention that rotates part of each head in the
// others, and a shared expert.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/RotaryKeys.h"
#include "compiler/models/families/SharedKeys.h"
#include "runtime/support/Text.h"

namespace hlx::transformer {
namespace {

GatedDeltaNet readDeltaNet(const Settings &settings) {
  GatedDeltaNet net{.keyHeads = settings.count("linear_num_key_heads", 16),
                    .valueHeads = settings.count("linear_num_value_heads", 32),
                    .keySize = settings.count("linear_key_head_dim", 128),
                    .valueSize = settings.count("linear_value_head_dim", 128),
                    .convolutionWidth = settings.count("linear_conv_kernel_dim", 4, kMaxConvolutionWidth),
                    .activation = readActivation(settings, "hidden_act", "silu")};
  if (net.valueHeads % net.keyHeads != 0)
    settings.refuse("linear_num_key_heads",
                    joined("is ", net.keyHeads, ", which does not divide the ", net.valueHeads, " value heads"));
  return net;
}

void placeDeltaNets(const Settings &settings, Config &config) {
  std::vector<std::string> types = settings.texts("layer_types");
  if (!types.empty() && types.size() != config.layers.size())
    return settings.refuse("layer_types",
                           joined("has ", types.size(), " values for ", config.layers.size(), " layers"));
  for (const std::string &type : types)
    if (type != "linear_attention" && type != "full_attention")
      settings.refuse("layer_types", "holds " + inQuotes(type) + ", which is not supported");
  GatedDeltaNet net = readDeltaNet(settings);
  auto period = size_t(settings.count("full_attention_interval", 4));
  for (size_t index = 0; index < config.layers.size(); ++index)
    if (types.empty() ? (index + 1) % period != 0 : types[index] == "linear_attention")
      config.layers[index].mixer = net;
}

} // namespace

Architecture readQwen3NextLike(const Settings &settings, Defaults defaults) {
  defaults.heads = 16;
  defaults.headSize = 256;
  defaults.maxPositions = 32768;
  defaults.readsRotary = false;
  Architecture model = readQwen3Like(settings, defaults);
  Config &config = model.config;
  config.norm.gainOffset = 1;

  std::unique_ptr<Settings> section = rotarySection(settings);
  Rotary rotary = readPartialRotary(settings, section.get(), attentionsOf(config).front().headSize, 0.25);
  if (section)
    readRotaryScaling(*section, readRotaryType(*section), rotary, model);
  for (Attention &attention : attentionsOf(config)) {
    attention.rotary = rotary;
    attention.gatesOutput = true;
  }
  placeDeltaNets(settings, config);

  config.names.deltaNet = {.qkv = "linear_attn.in_proj_qkv",
                           .gate = "linear_attn.in_proj_z",
                           .rate = "linear_attn.in_proj_b",
                           .step = "linear_attn.in_proj_a",
                           .convolution = "linear_attn.conv1d",
                           .norm = "linear_attn.norm",
                           .output = "linear_attn.out_proj",
                           .logDecay = "linear_attn.A_log",
                           .stepBias = "linear_attn.dt_bias"};
  // A head that predicts several tokens at once, for speculative decoding.
  model.otherModules = {"mtp"};
  return model;
}

void readExpertsWithShared(const Settings &settings, Experts experts, Config &config) {
  experts.sharedWidth = settings.count("shared_expert_intermediate_size", 512);
  readQwenExperts(settings, experts, 512, config);
  config.names.sharedExpert = {
      .gate = "mlp.shared_expert.gate_proj", .up = "mlp.shared_expert.up_proj", .down = "mlp.shared_expert.down_proj"};
  config.names.sharedExpertGate = "mlp.shared_expert_gate";
}

Architecture readQwen3Next(const Settings &settings) {
  Architecture model =
      readQwen3NextLike(settings, {.vocabulary = 151936, .width = 2048, .mlpWidth = 5632, .layers = 48, .kvHeads = 2});
  readExpertsWithShared(settings, {.count = 512, .perToken = 10}, model.config);
  model.config.names.deltaNet.grouped = "linear_attn.in_proj_qkvz";
  model.config.names.deltaNet.groupedRates = "linear_attn.in_proj_ba";
  return model;
}

} // namespace hlx::transformer
