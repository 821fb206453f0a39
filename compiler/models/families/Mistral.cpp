// Mistral: Llama with a sliding window.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {

Architecture readMistral(const Settings &settings) {
  Architecture model = readLlamaLike(settings, {.mlpWidth = 14336, .kvHeads = 8, .maxPositions = 131072});
  assignWindows(settings, model.config, readWindow(settings, 4096), [](int64_t) { return true; });
  return model;
}

} // namespace hlx::transformer
