#include "runtime/text/pipeline/AddedTokens.h"

#include "runtime/text/pipeline/Regex.h"
#include "runtime/text/unicode/Spaces.h"

namespace hlx {
namespace {

bool isWordCharacter(utf8::Character character) {
  static const Result<Regex> word = Regex::compile(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])");
  std::string text;
  utf8::append(text, character.code);
  Regex::Match match{};
  return word.ok() && word->find(text, 0, match).ok() && match.begin == 0;
}

} // namespace

void AddedTokens::add(AddedToken token) {
  if (token.content.empty())
    return;
  firstBytes.set(static_cast<uint8_t>(token.content[0]));
  longestBytes = std::max(longestBytes, token.content.size());
  trie.insert(token.content, static_cast<int32_t>(tokens.size()));
  tokens.push_back(std::move(token));
}

const AddedToken *AddedTokens::longestAt(std::string_view text) const {
  const AddedToken *longest = nullptr;
  if (firstBytes[static_cast<uint8_t>(text[0])])
    trie.forEachPrefix(text, [&](size_t, int32_t index) { longest = &tokens[index]; });
  return longest;
}

bool AddedTokens::endText(std::string_view text) const {
  for (size_t size = std::min(longestBytes, text.size()); size > 0; --size)
    if (const AddedToken *token = longestAt(text.substr(text.size() - size)); token && token->content.size() == size)
      return true;
  return false;
}

Status AddedTokens::split(const Piece &piece, const std::function<void(int32_t, const Piece &)> &takeToken,
                          const PieceSink &takeStretch) const {
  const std::string_view text = piece.text;
  size_t done = 0;
  for (size_t position = 0; position < text.size() && !tokens.empty();) {
    const AddedToken *token = longestAt(text.substr(position));
    if (!token) {
      ++position;
      continue;
    }
    const size_t begin = position;
    position += token->content.size();
    if (token->singleWord && (isWordCharacter(utf8::lastCharacter(text.substr(0, begin))) ||
                              isWordCharacter(utf8::firstCharacter(text.substr(position)))))
      continue;

    const size_t stretchEnd = begin - (token->stripLeft ? trailingSpaceBytes(text.substr(done, begin - done)) : 0);
    if (stretchEnd > done)
      HLX_TRY(takeStretch(piece.slice(done, stretchEnd)));
    takeToken(token->id, piece.slice(begin, position));
    if (token->stripRight)
      position += leadingSpaceBytes(text.substr(position));
    done = position;
  }
  return done < text.size() ? takeStretch(piece.from(done)) : Status();
}

} // namespace hlx
