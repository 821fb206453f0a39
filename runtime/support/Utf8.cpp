#include "runtime/support/Utf8.h"

#include <bit>
#include <cstring>

namespace hlx::utf8 {

Character firstCharacter(std::string_view text) {
  if (text.empty())
    return {};
  auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80)
    return {lead, 1};
  size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size())
    return {};
  char32_t code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if (!isContinuation(text[i]))
      return {};
    code = code << 6 | (text[i] & 0x3F);
  }
  constexpr char32_t kSmallestOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  bool isSurrogate = code >= 0xD800 && code < 0xE000;
  if (code < kSmallestOfLength[length] || code > 0x10FFFF || isSurrogate)
    return {};
  return {code, length};
}

Character lastCharacter(std::string_view text) {
  if (text.empty())
    return {};
  size_t start = text.size() - 1;
  while (start > 0 && isContinuation(text[start]))
    --start;
  return firstCharacter(text.substr(start));
}

std::optional<size_t> findInvalid(std::string_view text) {
  for (size_t offset = 0; offset < text.size();) {
    if (uint64_t eight = 0; offset + sizeof eight <= text.size()) {
      std::memcpy(&eight, text.data() + offset, sizeof eight);
      if ((eight & 0x8080808080808080) == 0) {
        offset += sizeof eight;
        continue;
      }
    }
    size_t length = firstCharacter(text.substr(offset)).length;
    if (length == 0)
      return offset;
    offset += length;
  }
  return std::nullopt;
}

void append(std::string &text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  int continuations = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80 >> continuations | code >> (6 * continuations));
  for (int i = continuations - 1; i >= 0; --i)
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

bool isSpace(char32_t code) {
  return (code >= 0x09 && code <= 0x0D) || (code >= 0x2000 && code <= 0x200A) ||
         std::u32string_view(U" \x85\xA0\x1680\x2028\x2029\x202F\x205F\x3000").find(code) != std::u32string_view::npos;
}

} // namespace hlx::utf8
