#pragma once

#include "runtime/support/Utf8.h"

namespace hlx {

/// The size of the run of characters that `belongs` accepts at the start of a text. By default, of white space.
template <typename Predicate = bool (*)(char32_t)>
size_t leadingSpaceBytes(std::string_view text, Predicate belongs = utf8::isSpace) {
  size_t size = 0;
  for (utf8::Character next; (next = utf8::firstCharacter(text.substr(size))).length && belongs(next.code);)
    size += next.length;
  return size;
}

/// The same at the end.
template <typename Predicate = bool (*)(char32_t)>
size_t trailingSpaceBytes(std::string_view text, Predicate belongs = utf8::isSpace) {
  size_t end = text.size();
  for (utf8::Character last; (last = utf8::lastCharacter(text.substr(0, end))).length && belongs(last.code);)
    end -= last.length;
  return text.size() - end;
}

} // namespace hlx
