// Granite: Llama with multipliers on the embeddings, the scores, the branches and the logits.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {

Architecture readGranite(const Settings &settings) {
  Architecture model = readLlama(settings);
  Config &config = model.config;
  config.embeddingScale = settings.positive("embedding_multiplier", 1);
  config.logitScale = 1 / settings.positive("logits_scaling", 1);
  for (Attention &attention : attentionsOf(config))
    attention.scale = settings.positive("attention_multiplier", 1);
  for (Layer &layer : config.layers)
    layer.branchScale = settings.positive("residual_multiplier", 1);
  return model;
}

} // namespace hlx::transformer
