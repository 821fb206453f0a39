// Byte-level vocabularies write printable bytes as themselves, and number the others from U+0100.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hlx {

std::string escapeBytes(std::string_view bytes);
/// Nothing if the text has a character outside the alphabet.
std::optional<std::string> unescapeBytes(std::string_view text);

} // namespace hlx
