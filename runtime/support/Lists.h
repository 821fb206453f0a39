#pragma once

#include <string>

namespace hlx {

/// "a, b, c", with each item's text from `describe`.
template <typename Items, typename Describe>
std::string commaSeparated(const Items &items, Describe describe) {
  std::string text;
  const char *separator = "";
  for (const auto &item : items) {
    text.append(separator).append(describe(item));
    separator = ", ";
  }
  return text;
}

} // namespace hlx
