// Python's string functions, which count characters where Text counts bytes.
#pragma once

#include "runtime/support/Utf8.h"
#include "runtime/text/jinja/Value.h"
#include "runtime/text/unicode/Unicode.h"

namespace hlx::jinja {

/// A byte that is not UTF-8 counts as one character.
utf8::Character characterAt(std::string_view text, size_t offset);
int64_t countCharacters(std::string_view text);
size_t offsetOfCharacter(std::string_view text, int64_t index);
bool isPythonSpace(char32_t code);
unicode::Category categoryOf(char32_t code);
bool isLetter(char32_t code);

/// Pays once for finding every occurrence of `needle`.
class Search {
public:
  Search(std::string_view text, std::string_view needle);
  size_t next(size_t from) const { return text.find(needle, from); }
  /// The last that ends by `end`.
  size_t previous(size_t end) const { return text.substr(0, end).rfind(needle); }

private:
  std::string_view text, needle;
};

enum class Side { Left, Right, Both };
/// Without `characters`, strips white space.
Text stripped(const Text &text, const Value &characters, Side side);
Text inCase(const Text &text, unicode::Case wanted);
Text capitalized(const Text &text);
/// Capitalises each stretch of the characters that `isInWord` accepts.
Text withCapitalWords(const Text &text, bool (*isInWord)(char32_t));
/// A negative `count` replaces all.
Text replaced(const Text &text, std::string_view old, const Text &replacement, int64_t count);
Text repeated(const Text &text, int64_t count);
/// `alignment` is '<', '>' or '^'.
Text padded(const Text &text, int64_t width, char alignment, std::string_view fill = " ");
Text paddedWithZeros(const Text &text, int64_t width);
Text joinedWith(const Text &separator, const Items &items);
Items linesOf(const Text &text, bool keepsEnds);

} // namespace hlx::jinja
