// Qwen2: Llama with biases on the queries, keys and values, and optional windows on the later layers.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {

void readQwenWindows(const Settings &settings, Config &config) {
  int64_t window = settings.isOn("use_sliding_window") ? readWindow(settings, 4096) : 0;
  int64_t first = settings.integer("max_window_layers", 0, kMaxExtent).value_or(28);
  assignWindows(settings, config, window, [&](int64_t layer) { return layer >= first; });
}

Architecture readQwen2(const Settings &settings) {
  Architecture model =
      readLlamaLike(settings, {.vocabulary = 151936, .mlpWidth = 22016, .kvHeads = 32, .maxPositions = 32768});
  readQwenWindows(settings, model.config);
  for (Attention &attention : attentionsOf(model.config))
    attention.qkvBias = true;
  return model;
}

} // namespace hlx::transformer
