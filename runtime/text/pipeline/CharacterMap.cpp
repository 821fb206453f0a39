#include "runtime/text/pipeline/CharacterMap.h"

#include "runtime/support/Utf8.h"
#include "runtime/text/pipeline/Normalizer.h"

#include <cstring>

namespace hlx {
namespace {

/// As in the `tokenizers` package, a grapheme of more bytes is looked up character by character.
constexpr size_t kLongestWholeGrapheme = 5;

std::optional<std::string> decodeBase64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0, bitCount = 0;
  for (char digit : text.substr(0, text.find('='))) {
    const size_t value = kDigits.find(digit);
    if (value == kDigits.npos)
      return std::nullopt;
    bits = bits << 6 | value;
    bitCount += 6;
    if (bitCount >= 8) {
      bitCount -= 8;
      bytes += static_cast<char>(bits >> bitCount);
    }
  }
  return bytes;
}

/// A double-array trie in the layout of Darts-clone. Its values are offsets of zero-terminated replacements.
struct CharacterMap {
  std::vector<uint32_t> units;
  std::string replacements;

  uint32_t unitAt(size_t index) const { return index < units.size() ? units[index] : 0; }
  static uint32_t childrenOffset(uint32_t unit) { return unit >> 10 << ((unit & 1U << 9) >> 6); }
  static uint32_t label(uint32_t unit) { return unit & (1U << 31 | 0xFF); }
  static bool endsKey(uint32_t unit) { return unit >> 8 & 1; }

  /// The replacement of the shortest key that `text` starts with.
  std::optional<std::string_view> find(std::string_view text) const {
    size_t node = childrenOffset(unitAt(0));
    for (uint8_t byte : text) {
      node ^= byte;
      const uint32_t unit = unitAt(node);
      if (byte == 0 || label(unit) != byte)
        break;
      node ^= childrenOffset(unit);
      if (const size_t offset = unitAt(node) & INT32_MAX; endsKey(unit) && offset < replacements.size())
        return utf8::isContinuation(replacements[offset]) ? "" : replacements.c_str() + offset;
    }
    return std::nullopt;
  }

  std::string apply(std::string_view grapheme) const {
    if (grapheme.size() <= kLongestWholeGrapheme)
      if (std::optional<std::string_view> whole = find(grapheme))
        return std::string(*whole);
    std::string result;
    while (!grapheme.empty()) {
      const std::string_view character = grapheme.substr(0, utf8::firstCharacter(grapheme).length);
      result += find(character).value_or(character);
      grapheme.remove_prefix(character.size());
    }
    return result;
  }
};

} // namespace

Result<Stage> mapCharacters(std::string_view base64) {
  const Status damaged = Status::error("the precompiled character map is damaged");
  const std::optional<std::string> bytes = decodeBase64(base64);
  uint32_t trieBytes = 0;
  if (!bytes || bytes->size() < sizeof trieBytes)
    return damaged;
  std::memcpy(&trieBytes, bytes->data(), sizeof trieBytes);
  if (trieBytes < sizeof(uint32_t) || trieBytes > bytes->size() - sizeof trieBytes)
    return damaged;

  CharacterMap map{std::vector<uint32_t>(trieBytes / sizeof(uint32_t)), bytes->substr(sizeof trieBytes + trieBytes)};
  std::memcpy(map.units.data(), bytes->data() + sizeof trieBytes, map.units.size() * sizeof(uint32_t));
  if (utf8::findInvalid(map.replacements))
    return damaged;
  // PCRE2 counts back over a run of regional indicators at each of them, so pairs of those are matched apart.
  HLX_ASSIGN(Regex grapheme, Regex::compile(R"([\x{1F1E6}-\x{1F1FF}]{2}|\X)"));
  return rewriteMatches(std::move(grapheme),
                        [map = std::move(map)](std::string_view match) { return Result(map.apply(match)); });
}

} // namespace hlx
