#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hlx::utf8 {

inline bool isContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

struct Character {
  char32_t code = 0;
  /// Zero if the bytes are no valid character.
  size_t length = 0;
};

Character firstCharacter(std::string_view text);
Character lastCharacter(std::string_view text);
/// The offset of the first byte that is not part of a valid character.
std::optional<size_t> findInvalid(std::string_view text);
void append(std::string &text, char32_t code);
/// Unicode's White_Space property.
bool isSpace(char32_t code);

} // namespace hlx::utf8
