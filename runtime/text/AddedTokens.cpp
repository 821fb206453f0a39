#include "runtime/text/AddedTokens.h"

#include "runtime/support/Utf8.h"
#include "runtime/text/Regex.h"

#include <algorithm>

namespace hlx {
namespace {

bool isWordCharacter(utf8::Character character) {
  thread_local const Result<Regex> word = Regex::compile(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])");
  std::string text;
  utf8::append(text, character.code);
  Regex::Match match{};
  return word.ok() && word->find(text, 0, match).ok() && match.begin == 0;
}

} // namespace

void AddedTokens::add(AddedToken token) {
  if (token.content.empty())
    return;
  auto &list = byFirstByte[static_cast<uint8_t>(token.content[0])];
  auto length = [](const AddedToken &entry) { return entry.content.size(); };
  auto place = std::ranges::upper_bound(list, token.content.size(), std::greater<>(), length);
  list.insert(place, std::move(token));
}

const AddedToken *AddedTokens::longestAt(std::string_view text) const {
  for (const AddedToken &token : byFirstByte[static_cast<uint8_t>(text[0])])
    if (text.starts_with(token.content))
      return &token;
  return nullptr;
}

Status AddedTokens::split(std::string_view text, std::vector<int32_t> &ids,
                          const std::function<Status(std::string_view)> &encodeBetween) const {
  size_t done = 0;
  for (size_t position = 0; position < text.size();) {
    const AddedToken *token = longestAt(text.substr(position));
    if (!token) {
      ++position;
      continue;
    }
    size_t begin = position;
    position += token->content.size();
    if (token->singleWord && (isWordCharacter(utf8::lastCharacter(text.substr(0, begin))) ||
                              isWordCharacter(utf8::firstCharacter(text.substr(position)))))
      continue;

    std::string_view before = text.substr(done, begin - done);
    while (token->stripLeft && utf8::isSpace(utf8::lastCharacter(before).code))
      before.remove_suffix(utf8::lastCharacter(before).length);
    while (token->stripRight && utf8::isSpace(utf8::firstCharacter(text.substr(position)).code))
      position += utf8::firstCharacter(text.substr(position)).length;
    if (!before.empty())
      HLX_TRY(encodeBetween(before));
    ids.push_back(token->id);
    done = position;
  }
  return done < text.size() ? encodeBetween(text.substr(done)) : Status();
}

} // namespace hlx
