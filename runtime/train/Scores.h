#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace hlx::train {

/// Means over a step or a validation, or one batch's share of them.
struct Scores {
  double loss = 0;
  /// Of a classifier, the share of right answers. Of DPO, the share of pairs whose chosen answer has the higher reward.
  std::optional<double> accuracy;
  /// Of DPO: the chosen answer's reward less the rejected one's.
  std::optional<double> rewardMargin;

  Scores &operator+=(const Scores &share);
  /// Each with its key in a file of metrics.
  std::array<std::pair<const char *, std::optional<double>>, 3> named() const {
    return {{{"loss", loss}, {"accuracy", accuracy}, {"reward_margin", rewardMargin}}};
  }
  /// "loss 0.6931  accuracy 0.500", for the sum of `count` scores.
  std::string describeMean(uint64_t count = 1) const;
};

} // namespace hlx::train
