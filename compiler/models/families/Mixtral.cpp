// Mixtral: Mistral with a mixture of experts in every layer.
#include "compiler/ir/StackIndex.h"
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {

Architecture readMixtral(const Settings &settings) {
  Architecture model = readLlamaLike(
      settings, {.mlpWidth = 14336, .kvHeads = 8, .maxPositions = 131072, .normEpsilon = 1e-5, .rotaryBase = 1e6});
  Config &config = model.config;
  for (Attention &attention : attentionsOf(config))
    attention.window = readWindow(settings, 0);

  Mlp mlp = std::get<Mlp>(config.layers.front().feedForward);
  Experts experts = readExperts(settings, {.mlp = mlp, .count = 8, .perToken = 2}, config);
  for (Layer &layer : config.layers)
    layer.feedForward = experts;
  if (settings.real("router_jitter_noise", 0, kHuge).value_or(0) != 0)
    settings.refuse("router_jitter_noise", "is not supported; it only affects training, so it can be set to 0");

  auto expert = [](const char *matrix) { return joined("block_sparse_moe.experts.", kStackIndex, matrix); };
  config.names.router = "block_sparse_moe.gate";
  config.names.experts = {.gate = expert(".w1.weight"), .up = expert(".w3.weight"), .down = expert(".w2.weight")};
  return model;
}

} // namespace hlx::transformer
