#include "runtime/text/models/UnigramModel.h"

#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"

#include <algorithm>
#include <bit>

namespace hlx {
namespace {

/// SentencePiece scores an unknown character so far below its rarest token.
constexpr double kUnknownPenalty = 10;
/// In a path, one character that no token holds.
constexpr int32_t kUnknownCharacter = -2;

} // namespace

UnigramModel::UnigramModel(const std::vector<Entry> &entries, int32_t unknownToken, const ByteFallback &fallback)
    : unknownToken(unknownToken), fallback(fallback) {
  for (const Entry &entry : entries) {
    trie.insert(entry.text, static_cast<int32_t>(scores.size()));
    scores.push_back(entry.score);
    lengths.push_back(entry.text.size());
    longestBytes = std::max(longestBytes, entry.text.size());
  }
  unknownScore = std::ranges::min(scores) - kUnknownPenalty;
}

std::vector<int32_t> UnigramModel::findBestPaths(std::string_view word) const {
  std::vector<int32_t> lastTokens(word.size() + 1, kNoToken);
  // Only the scores within a token's reach are needed, so they lie in a ring.
  std::vector<double> ring(std::bit_ceil(std::min(longestBytes, word.size()) + 1));
  auto scoreAt = [&](size_t offset) -> double & { return ring[offset & (ring.size() - 1)]; };

  for (size_t begin = 0; begin < word.size();) {
    const size_t characterBytes = std::max<size_t>(utf8::firstCharacter(word.substr(begin)).length, 1);
    auto offer = [&](size_t length, int32_t id, double score) {
      const double total = scoreAt(begin) + score;
      if (lastTokens[begin + length] == kNoToken || total > scoreAt(begin + length)) {
        lastTokens[begin + length] = id;
        scoreAt(begin + length) = total;
      }
    };
    bool isKnown = false;
    trie.forEachPrefix(word.substr(begin), [&](size_t length, int32_t id) {
      offer(length, id, scores[id]);
      isKnown |= length == characterBytes;
    });
    if (!isKnown)
      offer(characterBytes, kUnknownCharacter, unknownScore);
    begin += characterBytes;
  }
  return lastTokens;
}

Status UnigramModel::addUnknown(std::string_view word, size_t begin, size_t end, const WordTokens &tokens) const {
  const std::string_view text = word.substr(begin, end - begin);
  if (fallback.canSpell(text)) {
    for (size_t offset = begin; offset < end; ++offset)
      tokens.add(fallback.idOf(word[offset]), offset + 1);
  } else if (unknownToken != kNoToken) {
    tokens.add(unknownToken, end);
  } else {
    return Status::error("the tokenizer has no token for ", inQuotes(text), ", and no unknown token");
  }
  return {};
}

Status UnigramModel::encode(std::string_view word, const WordTokens &tokens) const {
  // Turns the best path around in place, so that each of its offsets holds the token that starts there.
  std::vector<int32_t> path = findBestPaths(word);
  int32_t following = kNoToken;
  for (size_t offset = word.size(); offset > 0;) {
    std::swap(path[offset], following);
    offset -= following == kUnknownCharacter ? utf8::lastCharacter(word.substr(0, offset)).length : lengths[following];
  }
  path[0] = following;

  for (size_t begin = 0, end = 0; begin < word.size(); begin = end) {
    if (path[begin] != kUnknownCharacter) {
      end += lengths[path[begin]];
      tokens.add(path[begin], end);
      continue;
    }
    while (path[end] == kUnknownCharacter)
      end += utf8::firstCharacter(word.substr(end)).length;
    HLX_TRY(addUnknown(word, begin, end, tokens));
  }
  return {};
}

} // namespace hlx
