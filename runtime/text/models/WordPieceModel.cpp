#include "runtime/text/models/WordPieceModel.h"

#include "runtime/support/Utf8.h"

#include <algorithm>

namespace hlx {

WordPieceModel::WordPieceModel(const WordMap<int32_t> &vocabulary, std::string_view continuationPrefix,
                               int32_t unknownToken, size_t mostCharacters)
    : unknownToken(unknownToken), mostCharacters(mostCharacters) {
  for (const auto &[text, id] : vocabulary) {
    firstTokens.insert(text, id);
    if (text.starts_with(continuationPrefix))
      laterTokens.insert(std::string_view(text).substr(continuationPrefix.size()), id);
  }
}

Status WordPieceModel::encode(std::string_view word, const WordTokens &tokens) const {
  std::vector<std::pair<int32_t, size_t>> found;
  bool isKnown = word.size() - std::ranges::count_if(word, utf8::isContinuation) <= mostCharacters;
  for (size_t begin = 0, end = 0; isKnown && begin < word.size(); begin = end) {
    int32_t longest = kNoToken;
    (begin == 0 ? firstTokens : laterTokens).forEachPrefix(word.substr(begin), [&](size_t length, int32_t id) {
      longest = id;
      end = begin + length;
    });
    isKnown = longest != kNoToken;
    found.emplace_back(longest, end);
  }
  if (!isKnown)
    found = {{unknownToken, word.size()}};
  for (auto [id, end] : found)
    tokens.add(id, end);
  return {};
}

} // namespace hlx
