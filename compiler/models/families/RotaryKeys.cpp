#include "compiler/models/families/RotaryKeys.h"

#include "runtime/support/Text.h"

#include <cmath>

namespace hlx::transformer {
namespace {

const char *typeKeyOf(const Settings &section) { return section.has("rope_type") ? "rope_type" : "type"; }

double required(const Settings &section, std::string_view key) {
  if (!section.has(key))
    section.refuse(key, "is missing");
  return section.positive(key, 1);
}

void readLlama3(const Settings &section, Rotary &rotary) {
  rotary.scaling = Rotary::Scaling::Llama3;
  rotary.factor = required(section, "factor");
  rotary.slowTurns = required(section, "low_freq_factor");
  rotary.fastTurns = required(section, "high_freq_factor");
  if (rotary.fastTurns <= rotary.slowTurns)
    section.refuse("high_freq_factor", "must be above `low_freq_factor`");
}

void readYarn(const Settings &section, double stretch, Rotary &rotary) {
  rotary.scaling = Rotary::Scaling::Yarn;
  rotary.factor = section.positive("factor", stretch);
  rotary.fastTurns = section.positive("beta_fast", 32);
  rotary.slowTurns = section.positive("beta_slow", 1);
  rotary.roundRamp = section.flag("truncate").value_or(true);
  auto amplitude = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(rotary.factor, 1.0)); };
  double above = section.real("mscale", 0, kHuge).value_or(0);
  double below = section.real("mscale_all_dim", 0, kHuge).value_or(0);
  rotary.amplitude =
      section.positive("attention_factor", above > 0 && below > 0 ? amplitude(above) / amplitude(below) : amplitude(1));
}

void readLongRope(const Settings &section, double stretch, Rotary &rotary) {
  auto factors = [&](std::string_view key) {
    std::vector<double> values = section.reals(key, kTiny, kHuge);
    if (std::ssize(values) != rotary.size / 2)
      section.refuse(key, joined("has ", values.size(), " values, but 'longrope' needs one for each of the ",
                                 rotary.size / 2, " pairs that turn"));
    return values;
  };
  rotary.divisors = factors("short_factor");
  rotary.longDivisors = factors("long_factor");
  if (rotary.originalContext < 2)
    section.refuse("original_max_position_embeddings", "must be at least 2");
  double growth = std::log(std::max(section.positive("factor", stretch), 1.0));
  rotary.amplitude =
      section.positive("attention_factor", std::sqrt(1 + growth / std::log(double(rotary.originalContext))));
}

/// The share of a head that turns.
double readRotaryShare(const Settings &settings, const Settings *section, double fallback) {
  const Settings &holder = section && section->has("partial_rotary_factor") ? *section : settings;
  return holder.real("partial_rotary_factor", 0, 1).value_or(fallback);
}

} // namespace

std::unique_ptr<Settings> rotarySection(const Settings &settings) {
  std::unique_ptr<Settings> older = settings.section("rope_scaling");
  return older ? std::move(older) : settings.section("rope_parameters");
}

double readRotaryBase(const Settings &settings, std::string_view key, double fallback) {
  return settings.real(key, 1.001, kHuge).value_or(fallback);
}

std::string readRotaryType(const Settings &section) { return section.text(typeKeyOf(section)).value_or("default"); }

void readRotaryScaling(const Settings &section, std::string_view type, Rotary &rotary, Architecture &model) {
  for (const char *layerType : {"full_attention", "sliding_attention"})
    if (section.has(layerType))
      section.refuse(layerType, "is not supported: all layers of this family rotate alike");
  rotary.base = readRotaryBase(section, "rope_theta", rotary.base);
  if (rotary.originalContext == 0)
    rotary.originalContext = section.count("original_max_position_embeddings", model.maxPositions);
  double stretch = double(model.maxPositions) / double(rotary.originalContext);

  if (type == "linear") {
    rotary.scaling = Rotary::Scaling::Linear;
    rotary.factor = required(section, "factor");
  } else if (type == "llama3") {
    readLlama3(section, rotary);
  } else if (type == "yarn") {
    readYarn(section, stretch, rotary);
  } else if (type == "longrope") {
    readLongRope(section, stretch, rotary);
  } else if (type == "dynamic") {
    // Up to this length the frequencies are the plain ones. Beyond it they would change with every token.
    model.config.positionLimit = model.maxPositions;
  } else if (type != "default") {
    section.refuse(typeKeyOf(section),
                   "is " + inQuotes(type) + "; default, linear, dynamic, llama3, yarn and longrope are supported");
  }
}

Rotary readRotary(const Settings &settings, const Settings *section, double base, int64_t headSize,
                  Architecture &model) {
  if (headSize % 2 != 0)
    settings.refuse("head_dim", joined("is ", headSize, ", but rotary positions need an even size"));
  if (readRotaryShare(settings, section, 1) != 1)
    settings.refuse("partial_rotary_factor", "must be 1: this family rotates whole heads");
  Rotary rotary{.size = headSize, .base = base};
  if (!section)
    return rotary;
  rotary.originalContext = settings.count("original_max_position_embeddings", 0);
  readRotaryScaling(*section, readRotaryType(*section), rotary, model);
  return rotary;
}

Rotary readPartialRotary(const Settings &settings, const Settings *section, int64_t headSize, double fallbackShare) {
  Rotary rotary{.size = int64_t(double(headSize) * readRotaryShare(settings, section, fallbackShare)),
                .base = readRotaryBase(settings, "rope_theta", 10000)};
  if (rotary.size == 0 || rotary.size % 2 != 0)
    settings.refuse("partial_rotary_factor", joined("turns ", rotary.size, " of a head's ", headSize,
                                                    " elements, but they must make one or more pairs"));
  return rotary;
}

} // namespace hlx::transformer
