// Phi-3 and Phi-4: Llama with fused projections, a window on all layers, LongRoPE, and a rotation of part of each head.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/RotaryKeys.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {
namespace {

Rotary readPhiRotary(const Settings &settings, int64_t headSize, Architecture &model) {
  std::unique_ptr<Settings> section = rotarySection(settings);
  Rotary rotary = readPartialRotary(settings, section.get(), headSize, 1);
  rotary.originalContext = settings.count("original_max_position_embeddings", 4096);
  if (section) {
    // The first Phi-3 folders have two other names for LongRoPE.
    std::string type = readRotaryType(*section);
    readRotaryScaling(*section, type == "su" || type == "yarn" ? "longrope" : type, rotary, model);
  }
  return rotary;
}

} // namespace

Architecture readPhi3(const Settings &settings) {
  Architecture model = readLlamaLike(settings, {.vocabulary = 32064,
                                                .width = 3072,
                                                .mlpWidth = 8192,
                                                .maxPositions = 4096,
                                                .normEpsilon = 1e-5,
                                                .paddingToken = 32000,
                                                .readsRotary = false});
  auto attentions = attentionsOf(model.config);
  Rotary rotary = readPhiRotary(settings, attentions.front().headSize, model);
  for (Attention &attention : attentions) {
    attention.rotary = rotary;
    attention.window = readWindow(settings, 0);
  }
  double residualRate = readDropoutRate(settings, "resid_pdrop");
  setDropout({.attention = model.dropoutRate, .mixer = residualRate, .feedForward = residualRate}, model);
  model.config.names.qkv = "self_attn.qkv_proj";
  model.config.names.mlp.gateUp = "mlp.gate_up_proj";
  return model;
}

} // namespace hlx::transformer
