#include "runtime/text/models/ByteAlphabet.h"

#include "runtime/support/Utf8.h"

namespace hlx {
namespace {

constexpr char32_t kFirstEscape = 0x100;

bool isPrintable(char32_t byte) { return (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD); }

const std::string &unprintableBytes() {
  static const std::string bytes = [] {
    std::string found;
    for (char32_t byte = 0; byte < kFirstEscape; ++byte)
      if (!isPrintable(byte))
        found += static_cast<char>(byte);
    return found;
  }();
  return bytes;
}

} // namespace

std::string escapeBytes(std::string_view bytes) {
  std::string text;
  for (char byte : bytes) {
    const auto code = static_cast<uint8_t>(byte);
    utf8::append(text, isPrintable(code) ? code : kFirstEscape + unprintableBytes().find(byte));
  }
  return text;
}

std::optional<std::string> unescapeBytes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    auto [code, length] = utf8::firstCharacter(text);
    if (code < kFirstEscape ? !isPrintable(code) : code - kFirstEscape >= unprintableBytes().size())
      return std::nullopt;
    bytes += code < kFirstEscape ? static_cast<char>(code) : unprintableBytes()[code - kFirstEscape];
    text.remove_prefix(length);
  }
  return bytes;
}

} // namespace hlx
