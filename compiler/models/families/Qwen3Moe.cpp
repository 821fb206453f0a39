// Qwen3-MoE: Qwen3 with a mixture of experts in some or all layers, and one window for all.
#include "compiler/ir/StackIndex.h"
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

#include <algorithm>

namespace hlx::transformer {

void readQwenExperts(const Settings &settings, Experts experts, int64_t fallbackWidth, Config &config) {
  experts.mlp = std::get<Mlp>(config.layers.front().feedForward);
  experts.mlp.width = settings.count("moe_intermediate_size", fallbackWidth);
  experts.normalize = settings.flag("norm_topk_prob").value_or(experts.normalize);
  experts = readExperts(settings, experts, config);
  std::vector<int64_t> denseLayers = settings.integers("mlp_only_layers", 0, kMaxExtent);
  int64_t period = settings.count("decoder_sparse_step", 1);
  for (int64_t index = period - 1; index < std::ssize(config.layers); index += period)
    if (std::ranges::count(denseLayers, index) == 0)
      config.layers[index].feedForward = experts;

  auto expert = [](const char *matrix) { return joined("mlp.experts.", kStackIndex, matrix); };
  config.names.router = "mlp.gate";
  config.names.experts = {
      .gate = expert(".gate_proj.weight"), .up = expert(".up_proj.weight"), .down = expert(".down_proj.weight")};
}

Architecture readQwen3Moe(const Settings &settings) {
  Architecture model = readQwen3Like(
      settings,
      {.vocabulary = 151936, .width = 2048, .mlpWidth = 6144, .layers = 24, .kvHeads = 4, .maxPositions = 32768});
  Config &config = model.config;
  for (Attention &attention : attentionsOf(config))
    attention.window = settings.isOn("use_sliding_window") ? readWindow(settings, 4096) : 0;

  readQwenExperts(settings, {.count = 128, .perToken = 8, .normalize = false}, 768, config);
  return model;
}

} // namespace hlx::transformer
