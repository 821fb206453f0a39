#include "runtime/text/BytePairModel.h"

#include <algorithm>
#include <queue>

namespace hlx {
namespace {

constexpr size_t kRecentWordCount = 1 << 17;
constexpr size_t kLongestRecentWord = 64;
constexpr int32_t kNoToken = -1;

uint64_t pairKey(int32_t left, int32_t right) {
  return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
}

} // namespace

BytePairModel::BytePairModel(WordMap<int32_t> words, Options options) : vocabulary(std::move(words)), options(options) {
  for (size_t byte = 0; byte < idOfByte.size(); ++byte) {
    auto entry = vocabulary.find(std::string(1, static_cast<char>(byte)));
    idOfByte[byte] = entry == vocabulary.end() ? kNoToken : entry->second;
  }
}

bool BytePairModel::addMerge(const std::string &left, const std::string &right) {
  auto first = vocabulary.find(left), second = vocabulary.find(right), both = vocabulary.find(left + right);
  if (first == vocabulary.end() || second == vocabulary.end() || both == vocabulary.end())
    return false;
  merges[pairKey(first->second, second->second)] = {nextRank++, both->second};
  return true;
}

const BytePairModel::Merge *BytePairModel::findMerge(int32_t left, int32_t right) const {
  auto entry = merges.find(pairKey(left, right));
  return entry == merges.end() ? nullptr : &entry->second;
}

std::vector<int32_t> BytePairModel::splitIntoBytes(std::string_view word) const {
  std::vector<int32_t> symbols;
  symbols.reserve(word.size());
  bool afterUnknown = false;
  for (char byte : word) {
    int32_t id = idOfByte[static_cast<uint8_t>(byte)];
    if (id != kNoToken)
      symbols.push_back(id);
    else if (options.unknownToken < 0)
      ++dropped;
    else if (!(options.fuseUnknown && afterUnknown))
      symbols.push_back(options.unknownToken);
    afterUnknown = id == kNoToken;
  }
  return symbols;
}

// A linked list with a heap of candidate pairs, so that a word of a megabyte takes n log n.
void BytePairModel::merge(std::vector<int32_t> &symbols) const {
  const int64_t count = std::ssize(symbols);
  std::vector<int64_t> next(count), previous(count);
  using Candidate = std::pair<uint32_t, int64_t>; // rank, position of the left symbol
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  auto mergeAt = [&](int64_t left) {
    return left >= 0 && next[left] < count ? findMerge(symbols[left], symbols[next[left]]) : nullptr;
  };
  auto consider = [&](int64_t left) {
    if (const Merge *found = mergeAt(left))
      candidates.emplace(found->rank, left);
  };

  for (int64_t i = 0; i < count; ++i) {
    previous[i] = i - 1;
    next[i] = i + 1;
    consider(i);
  }
  while (!candidates.empty()) {
    auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge *found = mergeAt(left);
    if (!found || found->rank != rank)
      continue; // One of the two has been merged since.
    int64_t right = next[left];
    symbols[left] = found->result;
    symbols[right] = kNoToken;
    next[left] = next[right];
    if (next[left] < count)
      previous[next[left]] = left;
    consider(previous[left]);
    consider(left);
  }
  std::erase(symbols, kNoToken);
}

void BytePairModel::encode(std::string_view word, std::vector<int32_t> &ids) const {
  if (auto recent = recentWords.find(word); recent != recentWords.end()) {
    ids.insert(ids.end(), recent->second.begin(), recent->second.end());
    return;
  }
  if (options.ignoreMerges)
    if (auto whole = vocabulary.find(word); whole != vocabulary.end()) {
      ids.push_back(whole->second);
      return;
    }

  uint64_t droppedBefore = dropped;
  std::vector<int32_t> symbols = splitIntoBytes(word);
  merge(symbols);
  ids.insert(ids.end(), symbols.begin(), symbols.end());
  if (word.size() > kLongestRecentWord || dropped != droppedBefore)
    return;
  if (recentWords.size() == kRecentWordCount)
    recentWords.clear();
  recentWords.emplace(word, std::move(symbols));
}

} // namespace hlx
