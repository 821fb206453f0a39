#include "runtime/support/Text.h"

#include "runtime/support/Utf8.h"

#include <cmath>
#include <cstdarg>
#include <cstdio>

namespace hlx {
namespace {

/// Also the characters that break a line or reorder the text around them, and the two that XML forbids.
bool isControl(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

} // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    utf8::Character character = utf8::firstCharacter(text);
    bool safe = character.length && !isControl(character.code);
    result += safe ? std::string(text.substr(0, character.length)) : formatted("\\x%02x", uint8_t(text[0]));
    text.remove_prefix(safe ? character.length : 1);
  }
  return result;
}

std::string inQuotes(std::string_view text) {
  constexpr size_t kLongest = 400;
  return "'" + printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
}

std::string jsonString(std::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    utf8::Character character = utf8::firstCharacter(text);
    if (!character.length)
      result += "\\ufffd";
    else if (isControl(character.code))
      result += formatted("\\u%04x", unsigned(character.code));
    else if (character.code == '"' || character.code == '\\')
      result += {'\\', text[0]};
    else
      result += text.substr(0, character.length);
    text.remove_prefix(character.length ? character.length : 1);
  }
  return result + '"';
}

std::string jsonNumber(double value) { return std::isfinite(value) ? formatted("%.9g", value) : "null"; }

std::string describeBytes(uint64_t bytes) {
  if (bytes < 1024)
    return std::to_string(bytes) + " B";
  double amount = double(bytes) / 1024;
  const char *unit = "KMGTPE";
  while (amount >= 1024) {
    amount /= 1024;
    ++unit;
  }
  return formatted("%.*f %ciB", amount < 10 ? 2 : 1, amount, *unit);
}

std::string describeCount(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3)
    text.insert(end - 3, 1, ',');
  return text;
}

std::string formatted(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text(std::vsnprintf(nullptr, 0, format, arguments), '\0');
  va_end(arguments);
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  va_end(arguments);
  return text;
}

} // namespace hlx
