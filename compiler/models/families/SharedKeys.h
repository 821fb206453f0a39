// Readers of the keys that mean the same in several families.
#pragma once

#include "compiler/models/families/Architecture.h"

#include <functional>
#include <ranges>

namespace hlx::transformer {

/// Each layer's attention, in a model that has no other mixer.
inline auto attentionsOf(Config &config) {
  return std::views::transform(config.layers,
                               [](Layer &layer) -> Attention & { return std::get<Attention>(layer.mixer); });
}

Activation readActivation(const Settings &settings, std::string_view key, const char *fallback);

/// Refuses, under `key`, heads that the kernels cannot take. With `derivesSize` they must also divide the width.
void checkHeads(const Settings &settings, std::string_view key, const Attention &attention, int64_t width,
                bool derivesSize);

/// `pad_token_id`, or -1 for none.
int64_t readPaddingToken(const Settings &settings, int64_t vocabulary, int64_t fallback);

/// `attention_bias`, for all four projections.
void readAttentionBias(const Settings &settings, Config &config);

/// `sliding_window`, or zero for none.
int64_t readWindow(const Settings &settings, int64_t fallback);
/// Gives the window to the layers that `layer_types` names as sliding, or without that key to those that `slides`
/// names.
void assignWindows(const Settings &settings, Config &config, int64_t window,
                   const std::function<bool(int64_t layer)> &slides);

/// A soft cap, which `null` turns off.
std::optional<double> readSoftcap(const Settings &settings, std::string_view key, std::optional<double> fallback);

double readDropoutRate(const Settings &settings, std::string_view key, double fallback = 0);
/// The largest rate becomes the default of the one that a run sets, and the others keep their proportion to it. A model
/// without dropout keeps its sites, for `--dropout`.
void setDropout(const DropoutRates &rates, Architecture &model);

/// The number of experts and of each token's choices, and the balancing loss. `experts` holds the defaults.
Experts readExperts(const Settings &settings, Experts experts, Config &config);

} // namespace hlx::transformer
