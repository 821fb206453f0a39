#include "runtime/train/Scores.h"

#include "runtime/support/Text.h"

namespace hlx::train {

Scores &Scores::operator+=(const Scores &share) {
  loss += share.loss;
  for (auto score : {&Scores::accuracy, &Scores::rewardMargin})
    if (share.*score)
      this->*score = (this->*score).value_or(0) + *(share.*score);
  return *this;
}

std::string Scores::describeMean(uint64_t count) const {
  return joined(formatted("loss %.4f", loss / count), accuracy ? formatted("  accuracy %.3f", *accuracy / count) : "",
                rewardMargin ? formatted("  reward margin %.4f", *rewardMargin / count) : "");
}

} // namespace hlx::train
