// Reads how a model rotates. Older configurations have `rope_theta` and `rope_scaling`, and newer ones both in
// `rope_parameters`.
#pragma once

#include "compiler/models/families/Architecture.h"

namespace hlx::transformer {

/// Whichever of `rope_scaling` and `rope_parameters` counts, or null.
std::unique_ptr<Settings> rotarySection(const Settings &settings);
/// `rope_theta` or another key for the base.
double readRotaryBase(const Settings &settings, std::string_view key, double fallback);
/// The kind of scaling, under either of its keys.
std::string readRotaryType(const Settings &section);

/// Reads a section into `rotary`, which holds the size and what the section may leave out.
void readRotaryScaling(const Settings &section, std::string_view type, Rotary &rotary, Architecture &model);

/// A rotation of whole heads by a section, which may be null.
Rotary readRotary(const Settings &settings, const Settings *section, double base, int64_t headSize,
                  Architecture &model);

/// A rotation of a share of each head, which is `fallbackShare` unless a key says otherwise. It has no scaling yet.
Rotary readPartialRotary(const Settings &settings, const Settings *section, int64_t headSize, double fallbackShare);

} // namespace hlx::transformer
