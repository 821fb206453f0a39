#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hlx {

/// Makes a name from a file safe to print: control characters and bytes that are not UTF-8 become `\xNN`.
std::string printable(std::string_view text);
/// A printable name between single quotes, shortened if it is very long.
std::string inQuotes(std::string_view text);
/// A JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string jsonString(std::string_view text);
/// A JSON number that keeps an f32 exactly, or `null` if the value is not finite.
std::string jsonNumber(double value);
/// "1.50 GiB"
std::string describeBytes(uint64_t bytes);
/// "2,797,056"
std::string describeCount(uint64_t count);
/// printf into a string.
[[gnu::format(printf, 1, 2)]] std::string formatted(const char *format, ...);

} // namespace hlx
