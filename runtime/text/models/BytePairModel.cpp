#include "runtime/text/models/BytePairModel.h"

#include "runtime/support/Utf8.h"

#include <algorithm>
#include <queue>

namespace hlx {
namespace {

// A long word is merged window by window, so that time is linear and memory flat. Each window's last quarter only
// decides the tokens before it, and is merged again with the next. A merge can change the token to its left only
// through a merge of later rank, so its reach is a few tokens in any vocabulary that was learnt.
constexpr size_t kLeastLookahead = 2048, kLookaheadTokens = 16, kLargestLookahead = 1 << 20;
constexpr size_t kWindowInLookaheads = 4;

} // namespace

BytePairModel::BytePairModel(WordMap<int32_t> words, Options options)
    : vocabulary(std::move(words)), options(options), lookahead(kLeastLookahead) {
  for (size_t byte = 0; byte < idOfByte.size(); ++byte)
    idOfByte[byte] = findId(vocabulary, std::string(1, static_cast<char>(byte)));
  if (options.byteFallback)
    fallback = ByteFallback(vocabulary);
}

bool BytePairModel::addMerge(const std::string &left, const std::string &right) {
  const int32_t first = findId(vocabulary, left), second = findId(vocabulary, right);
  const int32_t both = findId(vocabulary, left + right);
  if (first == kNoToken || second == kNoToken || both == kNoToken)
    return false;
  merges.at(first, second) = {nextRank++, both};
  lookahead = std::clamp(kLookaheadTokens * (left.size() + right.size()), lookahead, kLargestLookahead);
  return true;
}

std::vector<BytePairModel::Symbol> BytePairModel::splitIntoUnits(std::string_view text,
                                                                 std::vector<uint32_t> &dropped) const {
  std::vector<Symbol> symbols;
  symbols.reserve(text.size());
  bool afterUnknown = false;
  for (uint32_t begin = 0, end = 0; begin < text.size(); begin = end) {
    end += options.isByteLevel ? 1 : std::max<size_t>(utf8::firstCharacter(text.substr(begin)).length, 1);
    const std::string_view unit = text.substr(begin, end - begin);
    const int32_t id = unit.size() == 1 ? idOfByte[static_cast<uint8_t>(unit[0])] : findId(vocabulary, unit);
    const bool isUnknown = id == kNoToken && !fallback.canSpell(unit);
    if (id != kNoToken) {
      symbols.push_back({id, end});
    } else if (!isUnknown) {
      for (uint32_t offset = begin; offset < end; ++offset)
        symbols.push_back({fallback.idOf(text[offset]), offset + 1});
    } else if (options.unknownToken == kNoToken) {
      dropped.insert(dropped.end(), unit.size(), begin);
    } else if (options.fuseUnknown && afterUnknown) {
      symbols.back().end = end;
    } else {
      symbols.push_back({options.unknownToken, end});
    }
    afterUnknown = isUnknown;
  }
  return symbols;
}

// A linked list with a heap of candidate pairs.
void BytePairModel::merge(std::vector<Symbol> &symbols) const {
  const auto count = static_cast<int32_t>(symbols.size());
  std::vector<int32_t> next(count), previous(count);
  // A candidate is its rank, above the position of its left symbol.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> candidates;
  auto mergeAt = [&](int32_t left) {
    const bool isPair = left >= 0 && next[left] < count && symbols[left].id != kNoToken;
    return isPair ? merges.find(symbols[left].id, symbols[next[left]].id) : nullptr;
  };
  auto consider = [&](int32_t left) {
    if (const Merge *found = mergeAt(left))
      candidates.push(uint64_t{found->rank} << 32 | left);
  };

  for (int32_t i = 0; i < count; ++i) {
    previous[i] = i - 1;
    next[i] = i + 1;
    consider(i);
  }
  while (!candidates.empty()) {
    const uint64_t candidate = candidates.top();
    candidates.pop();
    const auto left = static_cast<int32_t>(candidate);
    const Merge *found = mergeAt(left);
    if (!found || found->rank != candidate >> 32)
      continue; // One of the two has been merged since.
    const int32_t right = next[left];
    symbols[left] = {found->result, symbols[right].end};
    symbols[right].id = kNoToken;
    next[left] = next[right];
    if (next[left] < count)
      previous[next[left]] = left;
    consider(previous[left]);
    consider(left);
  }
  std::erase_if(symbols, [](const Symbol &symbol) { return symbol.id == kNoToken; });
}

Status BytePairModel::encode(std::string_view word, const WordTokens &tokens) const {
  if (const int32_t whole = options.ignoreMerges ? findId(vocabulary, word) : kNoToken; whole != kNoToken) {
    tokens.add(whole, word.size());
    return {};
  }
  auto characterStart = [&](size_t offset) {
    while (offset < word.size() && !options.isByteLevel && utf8::isContinuation(word[offset]))
      ++offset;
    return std::min(offset, word.size());
  };

  for (size_t start = 0; start < word.size();) {
    const std::string_view window = word.substr(start, characterStart(start + kWindowInLookaheads * lookahead) - start);
    const size_t certain = start + window.size() == word.size() ? window.size() : window.size() - lookahead;
    std::vector<uint32_t> dropped;
    std::vector<Symbol> symbols = splitIntoUnits(window, dropped);
    merge(symbols);

    // Takes tokens until they cover what is certain, and end with a whole character.
    size_t taken = 0;
    for (const Symbol &symbol : symbols) {
      const bool continuesUnknown = taken == 0 && start > 0 && options.fuseUnknown &&
                                    symbol.id == options.unknownToken && tokens.ids.back() == symbol.id;
      if (!continuesUnknown)
        tokens.add(symbol.id, start + symbol.end);
      taken = symbol.end;
      if (taken >= certain && characterStart(start + taken) == start + taken)
        break;
    }
    if (taken < certain)
      taken = window.size(); // The rest is left out.
    tokens.droppedBytes += std::ranges::lower_bound(dropped, taken) - dropped.begin();
    start += taken;
  }
  return {};
}

} // namespace hlx
