#include "runtime/generate/TextStream.h"

#include <utility>

namespace hlx {
namespace {

constexpr const char *kReplacement = "\xEF\xBF\xBD";

/// Zero if the byte starts no character.
size_t lengthAfter(unsigned char first) {
  return first < 0x80 ? 1 : first < 0xC2 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : first < 0xF5 ? 4 : 0;
}

bool isControl(std::string_view character) {
  if (character.size() == 2)
    return character[0] == '\xC2' && static_cast<unsigned char>(character[1]) < 0xA0;
  auto code = static_cast<unsigned char>(character[0]);
  return (code < ' ' || code == 0x7F) && code != '\t' && code != '\n' && code != '\r';
}

} // namespace

bool TextStream::continuesPending(unsigned char byte) const {
  // After these four first bytes a narrower range rules out overlong forms, surrogates and codes past U+10FFFF.
  unsigned char first = pending.size() == 1 ? pending.front() : 0;
  int low = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
  int high = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
  return byte >= low && byte <= high;
}

std::string TextStream::append(std::string_view bytes) {
  std::string text;
  for (char byte : bytes) {
    if (!continuesPending(byte))
      text += finish();
    if (pending.empty())
      length = lengthAfter(byte);
    pending += byte;
    if (length == 0 || (isForTerminal && isControl(pending)))
      text += finish();
    else if (pending.size() == length)
      text += std::exchange(pending, {});
  }
  return text;
}

std::string TextStream::finish() { return std::exchange(pending, {}).empty() ? "" : kReplacement; }

} // namespace hlx
