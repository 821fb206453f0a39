// Qwen3.5: Qwen3-Next with the delta net's projections apart, and dense or with experts. Its rotation has a section for
// each axis of an image, but they all turn alike in a text.
#include "compiler/models/families/Families.h"

namespace hlx::transformer {

Architecture readQwen35(const Settings &settings) {
  return readQwen3NextLike(settings, {.vocabulary = 248320, .mlpWidth = 12288, .kvHeads = 4});
}

Architecture readQwen35Moe(const Settings &settings) {
  Architecture model = readQwen3NextLike(settings, {.vocabulary = 248320, .width = 2048, .layers = 40, .kvHeads = 2});
  if (!settings.flag("norm_topk_prob").value_or(true))
    settings.refuse("norm_topk_prob", "must be true in this family");
  readExpertsWithShared(settings, {.count = 256, .perToken = 8}, model.config);
  return model;
}

Architecture readQwen35Multimodal(const Settings &settings) {
  std::unique_ptr<Settings> languageModel = settings.section("text_config");
  if (!languageModel) {
    settings.refuse("text_config", "is missing");
    return {};
  }
  Architecture model = (settings.text("model_type") == "qwen3_5_moe" ? readQwen35Moe : readQwen35)(*languageModel);
  model.config.tiedEmbeddings |= settings.isOn("tie_word_embeddings");
  model.prefixes = {{"model.language_model.", ""}, {"language_model.", ""}};
  model.otherModules.insert(model.otherModules.end(), {"model.visual", "visual"});
  return model;
}

} // namespace hlx::transformer
