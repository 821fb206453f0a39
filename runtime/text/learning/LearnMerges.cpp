#include "runtime/support/Text.h"
#include "runtime/text/learning/LearnTokenizer.h"
#include "runtime/text/models/PairMap.h"

#include <queue>

namespace hlx {
namespace {

/// A long run of one character would otherwise spend the vocabulary on tokens of megabytes.
constexpr size_t kLongestToken = 256;
constexpr int32_t kNone = -1;

/// All different words lie in one linked list of symbols, and each pair knows where it stands. So a merge touches only
/// its own occurrences, however long the words are.
class MergeLearner {
public:
  explicit MergeLearner(const WordCounts &words) {
    for (int byte = 0; byte < 256; ++byte)
      tokens.emplace_back(1, static_cast<char>(byte));
    for (const auto &[word, count] : words)
      for (size_t i = 0; i < word.size(); ++i) {
        const auto position = static_cast<int32_t>(symbols.size());
        symbols.push_back({static_cast<uint8_t>(word[i]), i == 0 ? kNone : position - 1,
                           i + 1 == word.size() ? kNone : position + 1, static_cast<int64_t>(count)});
        addPairAt(symbols.back().previous);
      }
    enqueueNewPairs();
  }

  /// Nothing if no pair is left.
  std::optional<LearntMerge> mergeNext() {
    while (!queue.empty()) {
      Candidate best = queue.top();
      queue.pop();
      // Counts only fall, so a stale one goes back to wait its turn.
      if (const int64_t count = pairs.at(best.left, best.right).count; count == best.count) {
        merge(best.left, best.right);
        return LearntMerge(tokens[best.left], tokens[best.right]);
      } else if (count > 0) {
        queue.push({count, best.left, best.right});
      }
    }
    return std::nullopt;
  }

private:
  struct Symbol {
    int32_t token, previous, next;
    /// How often its word occurs.
    int64_t weight;
  };
  struct Occurrences {
    int64_t count = 0;
    /// Of the left symbol. Some have been merged away since.
    std::vector<int32_t> positions;
  };
  struct Candidate {
    int64_t count;
    int32_t left, right;
    bool operator<(const Candidate &other) const {
      return std::tie(count, other.left, other.right) < std::tie(other.count, left, right);
    }
  };

  bool startsPair(int32_t position) const { return position != kNone && symbols[position].next != kNone; }

  void addPairAt(int32_t position) {
    if (!startsPair(position))
      return;
    const int32_t left = symbols[position].token, right = symbols[symbols[position].next].token;
    Occurrences &pair = pairs.at(left, right);
    if (pair.positions.empty())
      newPairs.emplace_back(left, right);
    pair.count += symbols[position].weight;
    pair.positions.push_back(position);
  }

  void removePairAt(int32_t position) {
    if (startsPair(position))
      pairs.at(symbols[position].token, symbols[symbols[position].next].token).count -= symbols[position].weight;
  }

  void enqueueNewPairs() {
    for (auto [left, right] : std::exchange(newPairs, {}))
      if (const int64_t count = pairs.at(left, right).count;
          count > 0 && tokens[left].size() + tokens[right].size() <= kLongestToken)
        queue.push({count, left, right});
  }

  void merge(int32_t left, int32_t right) {
    const auto merged = static_cast<int32_t>(tokens.size());
    tokens.push_back(tokens[left] + tokens[right]);
    // They were found from left to right, which is the order in which overlapping ones must be merged.
    for (int32_t position : std::exchange(pairs.at(left, right).positions, {})) {
      Symbol &first = symbols[position];
      if (first.token != left || first.next == kNone || symbols[first.next].token != right)
        continue;
      Symbol &second = symbols[first.next];
      for (int32_t touched : {first.previous, position, first.next})
        removePairAt(touched);
      first.token = merged;
      second.token = kNone;
      first.next = second.next;
      if (first.next != kNone)
        symbols[first.next].previous = position;
      addPairAt(first.previous);
      addPairAt(position);
    }
    enqueueNewPairs();
  }

  std::vector<std::string> tokens;
  std::vector<Symbol> symbols;
  PairMap<Occurrences> pairs;
  std::vector<std::pair<int32_t, int32_t>> newPairs;
  std::priority_queue<Candidate> queue;
};

} // namespace

Result<std::vector<LearntMerge>> learnMerges(const WordCounts &words, size_t count) {
  uint64_t bytes = 0;
  for (const auto &entry : words)
    bytes += entry.first.size();
  if (bytes > INT32_MAX)
    return Status::error("the different words have more than ", describeBytes(INT32_MAX),
                         " together; learn from a part of the data");
  MergeLearner learner(words);
  std::vector<LearntMerge> merges;
  for (std::optional<LearntMerge> merge; merges.size() < count && (merge = learner.mergeNext());)
    merges.push_back(std::move(*merge));
  return merges;
}

} // namespace hlx
