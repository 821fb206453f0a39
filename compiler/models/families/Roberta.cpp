// RoBERTa and XLM-RoBERTa: BERT with positions that count from after the padding's id, and a head of its own in place
// of the pooler.
#include "compiler/models/families/Families.h"

namespace hlx::transformer {

Architecture readRoberta(const Settings &settings) {
  bool isMultilingual = settings.text("model_type") == "xlm-roberta";
  Architecture model = readBert(settings, {.vocabulary = isMultilingual ? 30522 : 50265, .paddingToken = 1});
  Config &config = model.config;
  config.positionsSkipPadding = true;
  config.positionLimit = model.maxPositions -= config.paddingToken + 1;
  if (config.paddingToken < 0 || config.positionLimit < 1)
    settings.refuse("pad_token_id", "must be set, and leave room below `max_position_embeddings`");
  config.dropout.pooled = config.dropout.classifier;
  config.names.headHidden = "classifier.dense";
  config.names.head = "classifier.out_proj";
  model.prefixes = {{"roberta.", ""}, {"", ""}};
  model.unusedModules = {"lm_head", "roberta.pooler", "pooler"};
  return model;
}

} // namespace hlx::transformer
