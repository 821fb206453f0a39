#include "runtime/data/PreferenceDataset.h"

#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {
namespace {

/// A pair counts as one label, since the loss is a mean over pairs.
class PreferenceDataset final : public Dataset {
public:
  PreferenceDataset(std::unique_ptr<Dataset> chosen, std::unique_ptr<Dataset> rejected, std::string summary)
      : chosen(std::move(chosen)), rejected(std::move(rejected)), summary(std::move(summary)) {}

  uint64_t size() const override { return chosen->size(); }
  std::string describeDetails() const override { return " (" + summary + ")"; }
  ExampleSize measure(Example pair) const override {
    return {chosen->measure(pair).tokens + rejected->measure(pair).tokens, 1};
  }
  Status fill(Example pair, int64_t row, bool isFiller, Batch batch) const override {
    HLX_TRY(chosen->fill(pair, row, isFiller, batch));
    return rejected->fill(pair, row, isFiller, batch);
  }

private:
  std::unique_ptr<Dataset> chosen, rejected;
  std::string summary;
};

} // namespace

std::unique_ptr<Dataset> makePreferenceDataset(const std::shared_ptr<const Corpus> &corpus, size_t begin, size_t end,
                                               TokenLayout layout, const std::string &name, const Notify &notify) {
  const uint64_t room = windowLength(layout);
  std::vector<Window> windows[2];
  uint64_t tokens = 0, labels = 0, cut = 0, longest = 0;
  for (size_t pair = begin; pair < end; ++pair) {
    const TokenRange sides[] = {corpus->record(2 * pair), corpus->record(2 * pair + 1)};
    const uint64_t length = std::max(sides[0].size(), sides[1].size());
    uint64_t prompt = length;
    for (TokenRange side : sides)
      prompt = std::min(prompt, corpus->trainedIn(side).front().begin - side.begin);
    // Both answers must follow the same prompt. Its start goes first, down to half of the row, and then their ends.
    const uint64_t skipped = std::min(length - std::min(length, room), prompt - std::min(prompt, room / 2));
    for (size_t side = 0; side < 2; ++side) {
      windows[side].push_back(
          {sides[side].begin + skipped, static_cast<uint32_t>(std::min(sides[side].size() - skipped, room)), 1});
      tokens += sides[side].size();
      for (TokenRange range : corpus->trainedIn(sides[side]))
        labels += range.size();
    }
    cut += length > room;
    longest = std::max(longest, length - 1);
  }
  if (cut > 0)
    notify(joined(printable(name), ": ", describeCount(cut), " of ", describeCount(end - begin),
                  " pairs are too long and are cut (the sequence is ", layout.sequence, ", and ", longest,
                  " would fit all)"));

  std::unique_ptr<Dataset> chosen = makeRowDataset(corpus, std::move(windows[0]), layout);
  layout.fillsRejected = true;
  return std::make_unique<PreferenceDataset>(
      std::move(chosen), makeRowDataset(corpus, std::move(windows[1]), layout),
      joined(describeCount(tokens), " tokens, ", describeCount(labels), " in answers, ", describeCount(cut), " cut"));
}

} // namespace hlx::data
