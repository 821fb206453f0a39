// What needs Unicode's tables. They come from utf8proc, which the first text that is not ASCII loads.
#pragma once

#include "runtime/support/Status.h"

#include <string_view>

namespace hlx::unicode {

enum class NormalForm { Nfc, Nfd, Nfkc, Nfkd };
enum class Case { Lower, Upper };

/// `Unprintable` are controls, formats, separators other than the space, and what is private or unassigned.
enum class Category { LowerCase, UpperCase, OtherLetter, Digit, OtherNumber, Unprintable, Other };

bool isAscii(std::string_view text);

/// These take valid UTF-8.
Result<std::string> normalized(std::string_view text, NormalForm form);
/// Goes character by character, so a final sigma is not told from another.
Result<std::string> inCase(std::string_view text, Case wanted);
Result<Category> categoryOf(char32_t code);

} // namespace hlx::unicode
