// Qwen3: Qwen2 with a norm on each head of the queries and keys in place of the biases.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {

Architecture readQwen3Like(const Settings &settings, const Defaults &defaults) {
  Architecture model = readLlamaLike(settings, defaults);
  readAttentionBias(settings, model.config);
  for (Attention &attention : attentionsOf(model.config))
    attention.queryKeyNorm = Attention::QueryKeyNorm::EachHead;
  return model;
}

Architecture readQwen3(const Settings &settings) {
  Architecture model = readQwen3Like(
      settings, {.vocabulary = 151936, .mlpWidth = 22016, .kvHeads = 32, .headSize = 128, .maxPositions = 32768});
  readQwenWindows(settings, model.config);
  return model;
}

} // namespace hlx::transformer
