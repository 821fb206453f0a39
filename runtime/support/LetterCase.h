#pragma once

#include <string>

namespace hlx {

/// Changes ASCII letters only, whatever the locale.
inline std::string lowered(std::string text) {
  for (char &letter : text)
    if (letter >= 'A' && letter <= 'Z')
      letter += 'a' - 'A';
  return text;
}

} // namespace hlx
