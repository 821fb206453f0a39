// SmolLM3: Llama in which some layers do not rotate. Those may have a window.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {

Architecture readSmolLm3(const Settings &settings) {
  Architecture model = readLlama(settings, {.vocabulary = 128256,
                                            .width = 2048,
                                            .layers = 36,
                                            .heads = 16,
                                            .kvHeads = 4,
                                            .maxPositions = 32768,
                                            .rotaryBase = 2e6,
                                            .paddingToken = 128004,
                                            .tiedEmbeddings = true});
  Config &config = model.config;
  // Despite the key's name, a one stands for a layer that rotates.
  std::vector<int64_t> listed = settings.integers("no_rope_layers", 0, 1);
  if (settings.has("no_rope_layers") && listed.size() < config.layers.size())
    settings.refuse("no_rope_layers", joined("has ", listed.size(), " values for ", config.layers.size(), " layers"));
  int64_t period = settings.count("no_rope_layer_interval", 4);
  auto rotates = [&](int64_t layer) { return layer < std::ssize(listed) ? listed[layer] : (layer + 1) % period; };
  for (int64_t layer = 0; Attention &attention : attentionsOf(config))
    if (!rotates(layer++))
      attention.rotary.reset();

  bool slidesByDefault = settings.isOn("use_sliding_window");
  assignWindows(settings, config, readWindow(settings, 0),
                [&](int64_t layer) { return slidesByDefault && !rotates(layer); });
  return model;
}

} // namespace hlx::transformer
