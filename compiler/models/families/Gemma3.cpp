// Gemma 3: Gemma 2 with norms on the queries and keys in place of the soft cap on the scores. Five layers in six have
// a window, and rotate apart from the others.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/RotaryKeys.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {
namespace {

/// The rotations of the layers with and without a window.
std::pair<Rotary, Rotary> readRotaries(const Settings &settings, int64_t headSize, Architecture &model) {
  std::unique_ptr<Settings> byType = settings.section("rope_parameters"), sliding, full;
  if (byType) {
    sliding = byType->section("sliding_attention");
    full = byType->section("full_attention");
    if (!sliding && !full)
      settings.refuse("rope_parameters", "must hold `sliding_attention` or `full_attention`");
  }
  double slidingBase = readRotaryBase(settings, "rope_local_base_freq", 1e4);
  double fullBase = readRotaryBase(settings, "rope_theta", 1e6);
  // The older `rope_scaling` is for the full layers alone.
  if (std::unique_ptr<Settings> older = settings.section("rope_scaling")) {
    fullBase = full ? readRotaryBase(*full, "rope_theta", fullBase) : fullBase;
    full = std::move(older);
  }
  return {readRotary(settings, sliding.get(), slidingBase, headSize, model),
          readRotary(settings, full.get(), fullBase, headSize, model)};
}

} // namespace

Architecture readGemma3(const Settings &settings) {
  Architecture model = readGemmaLike(settings, {.vocabulary = 262208, .maxPositions = 131072, .readsRotary = false},
                                     settings.count("sliding_window_pattern", 6));
  auto attentions = attentionsOf(model.config);
  auto [sliding, full] = readRotaries(settings, attentions.front().headSize, model);
  for (Attention &attention : attentions) {
    attention.rotary = attention.window > 0 ? sliding : full;
    attention.queryKeyNorm = Attention::QueryKeyNorm::EachHead;
  }
  model.config.logitSoftcap = readSoftcap(settings, "final_logit_softcapping", std::nullopt);
  return model;
}

Architecture readGemma3Multimodal(const Settings &settings) {
  std::unique_ptr<Settings> languageModel = settings.section("text_config");
  if (!languageModel) {
    settings.refuse("text_config", "is missing");
    return {};
  }
  Architecture model = readGemma3(*languageModel);
  // The head belongs to the outer model, which does not cap it.
  model.config.tiedEmbeddings = settings.flag("tie_word_embeddings").value_or(true);
  model.config.logitSoftcap.reset();
  model.prefixes = {
      {"model.language_model.", ""}, {"language_model.model.", "language_model."}, {"language_model.", ""}};
  model.otherModules = {"vision_tower", "multi_modal_projector", "model.vision_tower", "model.multi_modal_projector"};
  return model;
}

} // namespace hlx::transformer
