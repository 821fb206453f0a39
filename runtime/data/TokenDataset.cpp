#include "runtime/data/TokenDataset.h"

#include "runtime/data/Packing.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/RandomBits.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <numeric>

namespace hlx::data {
namespace {

class TokenDataset : public Dataset {
public:
  TokenDataset(std::shared_ptr<const Corpus> corpus, TokenLayout layout)
      : layout(std::move(layout)), corpus(std::move(corpus)) {}

  ExampleSize measure(Example example) const override {
    ExampleSize size;
    for (const Window &window : windowsOf(example)) {
      size.tokens += window.length - layout.shiftLabels;
      forEachLabelRange(window, [&](size_t begin, size_t end) { size.labels += end - begin; });
    }
    return size;
  }

  Status fill(Example example, int64_t row, bool isFiller, Batch batch) const override {
    // Rows are padded on the right, with id zero.
    for (std::vector<int32_t> &values : rowByRole)
      values.assign(layout.sequence, 0);
    std::ranges::fill(rowByRole[TokenLayout::Labels], step::kIgnoredLabel);
    size_t start = 0;
    for (const Window &window : windowsOf(example)) {
      HLX_TRY(place(window, start, isFiller));
      start += window.length - layout.shiftLabels;
    }
    for (size_t i = 0; i < layout.inputs.size(); ++i) {
      const TokenLayout::Input &input = layout.inputs[i];
      if (input.isRejected != layout.fillsRejected)
        continue;
      size_t offset = input.isShared ? 0 : row * layout.sequence * elementBytes(input.type);
      HLX_TRY(convertElements(ElementType::I32, std::as_bytes(std::span(rowByRole[input.role])), input.type,
                              batch[i].data() + offset));
    }
    return {};
  }

protected:
  /// They are valid until the next call.
  virtual std::span<const Window> windowsOf(Example example) const = 0;

  TokenLayout layout;

private:
  /// Calls `visit(begin, end)` with offsets in the window.
  template <typename Visit>
  void forEachLabelRange(const Window &window, Visit visit) const {
    const TokenRange labels{window.begin + window.firstLabel, window.begin + window.length};
    for (TokenRange range : corpus->recordEnds.empty() ? std::span(&labels, 1) : corpus->trainedIn(labels))
      visit(std::max(range.begin, labels.begin) - window.begin, std::min(range.end, labels.end) - window.begin);
  }

  /// Its positions and its start also fill the rest of the row, until the next window takes that.
  Status place(const Window &window, size_t start, bool isFiller) const {
    ids.resize(window.length);
    HLX_TRY(corpus->tokens.read(window.begin, ids, layout.idLimit));
    const size_t shift = layout.shiftLabels, used = ids.size() - shift;
    auto rest = [&](TokenLayout::Role role) { return std::span(rowByRole[role]).subspan(start); };
    std::copy_n(ids.begin(), used, rest(TokenLayout::Ids).begin());
    std::ranges::fill(rest(TokenLayout::AttentionMask).first(used), 1);
    std::ranges::fill(rest(TokenLayout::RecordStarts), static_cast<int32_t>(start));
    std::iota(rest(TokenLayout::Positions).begin(), rest(TokenLayout::Positions).end(), 0);
    if (!isFiller)
      forEachLabelRange(window, [&](size_t begin, size_t end) {
        std::copy(ids.begin() + begin, ids.begin() + end, rest(TokenLayout::Labels).begin() + (begin - shift));
      });
    return {};
  }

  std::shared_ptr<const Corpus> corpus;
  /// Scratch space, kept so that a step allocates nothing.
  mutable std::vector<int32_t> ids;
  mutable std::array<std::vector<int32_t>, TokenLayout::RoleCount> rowByRole;
};

/// An example is the offset of a window.
class WindowDataset final : public TokenDataset {
public:
  WindowDataset(std::shared_ptr<const Corpus> corpus, uint64_t begin, uint64_t end, TokenLayout layout)
      : TokenDataset(std::move(corpus), std::move(layout)), begin(begin), end(end),
        length(std::min(windowLength(this->layout), end - begin)) {}

  uint64_t size() const override { return (end - begin - 2) / (length - 1) + 1; }
  Example inOrder(uint64_t position) const override { return begin + position % size() * (length - 1); }
  Example shuffled(uint64_t seed, uint64_t position) const override {
    return begin + randomBits(seed, position) % (end - begin - length + 1);
  }

private:
  std::span<const Window> windowsOf(Example offset) const override {
    window = {offset, static_cast<uint32_t>(std::min(length, end - offset)), 1};
    return {&window, 1};
  }

  uint64_t begin, end, length;
  mutable Window window{};
};

/// An example is the index of a row.
class RecordDataset final : public TokenDataset {
public:
  RecordDataset(std::shared_ptr<const Corpus> corpus, std::vector<Window> all, TokenLayout layout, std::string summary)
      : TokenDataset(std::move(corpus), std::move(layout)), windows(std::move(all)), summary(std::move(summary)) {}

  /// Without this, each window has a row of its own.
  void pack(bool keepsOrder) {
    std::vector<uint32_t> lengths(windows.size());
    std::ranges::transform(windows, lengths.begin(),
                           [&](const Window &window) { return window.length - layout.shiftLabels; });
    Packing packing = packIntoRows(lengths, layout.sequence, keepsOrder);
    const std::vector<Window> unpacked = windows;
    std::ranges::transform(packing.items, windows.begin(), [&](size_t index) { return unpacked[index]; });
    rowStarts = std::move(packing.rowStarts);
    const double used = std::accumulate(lengths.begin(), lengths.end(), 0.0);
    summary += joined("; packed into ", describeCount(size()), size() == 1 ? " row, " : " rows, ",
                      formatted("%.1f%% full", 100 * used / size() / layout.sequence));
  }

  uint64_t size() const override { return rowStarts.empty() ? windows.size() : rowStarts.size() - 1; }
  std::string describeDetails() const override { return " (" + summary + ")"; }

private:
  std::span<const Window> windowsOf(Example row) const override {
    return rowStarts.empty() ? std::span(windows).subspan(row, 1)
                             : std::span(windows).subspan(rowStarts[row], rowStarts[row + 1] - rowStarts[row]);
  }

  std::vector<Window> windows;
  std::vector<size_t> rowStarts;
  std::string summary;
};

/// Covers each label of a record exactly once, by windows that reach back as far as they can.
void splitRecord(uint64_t begin, std::span<const TokenRange> trained, uint64_t maxLength,
                 std::vector<Window> &windows) {
  const uint64_t last = trained.back().end, length = std::min(maxLength, last - begin);
  uint64_t end = begin + 1;
  for (TokenRange range : trained)
    while (end < range.end) {
      const uint64_t nextLabel = std::max(end, range.begin);
      if (end == begin + 1 && nextLabel < begin + length)
        end = begin + length;
      else // After a prompt that fills the sequence, half of the window stays for the prompt's end.
        end = std::min(last, nextLabel + (nextLabel > end ? length / 2 : length - 1));
      windows.push_back(
          {end - length, static_cast<uint32_t>(length), static_cast<uint32_t>(nextLabel - (end - length))});
    }
}

} // namespace

std::unique_ptr<Dataset> makeRowDataset(std::shared_ptr<const Corpus> corpus, std::vector<Window> windows,
                                        TokenLayout layout) {
  return std::make_unique<RecordDataset>(std::move(corpus), std::move(windows), std::move(layout), "");
}

std::unique_ptr<Dataset> makeWindowDataset(std::shared_ptr<const Corpus> corpus, uint64_t begin, uint64_t end,
                                           TokenLayout layout) {
  return std::make_unique<WindowDataset>(std::move(corpus), begin, end, std::move(layout));
}

Result<std::unique_ptr<Dataset>> makeRecordDataset(std::shared_ptr<const Corpus> corpus, size_t begin, size_t end,
                                                   TokenLayout layout, const DataOptions &options,
                                                   const std::string &name, const Notify &notify) {
  std::vector<Window> windows;
  uint64_t labels = 0, empty = 0, split = 0, shortenedPrompts = 0, cut = 0, longest = 0;
  for (size_t i = begin; i < end; ++i) {
    const TokenRange record = corpus->record(i);
    const std::span<const TokenRange> trained = corpus->trainedIn(record);
    empty += trained.empty();
    if (trained.empty())
      continue;
    const size_t first = windows.size();
    splitRecord(record.begin, trained, windowLength(layout), windows);
    for (TokenRange range : trained)
      labels += range.size();
    split += windows.size() > first + 1;
    shortenedPrompts += windows[first].begin > record.begin;
    cut += windows.back().begin > record.begin;
    longest = std::max(longest, trained.back().end - record.begin - layout.shiftLabels);
  }
  if (windows.empty())
    return Status::error(
        printable(name),
        ": no record has a token to predict; in a conversation, those are the turns whose role is 'assistant'");

  auto report = [&](uint64_t count, const std::string &what) {
    if (count > 0)
      notify(
          joined(printable(name), ": ", describeCount(count), " of ", describeCount(end - begin), " records ", what));
  };
  const std::string sequences = joined(" (the sequence is ", layout.sequence, ", and ", longest, " would fit all)");
  report(empty, "have no token to predict and are left out");
  report(split, "are too long and are split into several examples" + sequences);
  report(shortenedPrompts, "have so long a prompt that the model sees only its end" + sequences);

  const uint64_t tokens = corpus->record(end - 1).end - corpus->record(begin).begin;
  const bool packs =
      options.packs && std::ranges::count(layout.inputs, TokenLayout::RecordStarts, &TokenLayout::Input::role);
  auto dataset =
      std::make_unique<RecordDataset>(std::move(corpus), std::move(windows), std::move(layout),
                                      joined(describeCount(tokens), " tokens, ", describeCount(labels), " trained, ",
                                             describeCount(cut), cut == 1 ? " record cut" : " records cut"));
  if (packs)
    dataset->pack(options.keepsOrder);
  return std::unique_ptr<Dataset>(std::move(dataset));
}

} // namespace hlx::data
