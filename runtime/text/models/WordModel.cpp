#include "runtime/text/models/WordModel.h"

#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx {

ByteFallback::ByteFallback(const WordMap<int32_t> &vocabulary) {
  for (size_t byte = 0; byte < ids.size(); ++byte)
    ids[byte] = findId(vocabulary, nameOf(byte));
}

std::string ByteFallback::nameOf(uint8_t byte) { return formatted("<0x%02X>", byte); }

bool ByteFallback::canSpell(std::string_view text) const {
  return std::ranges::none_of(text, [&](char byte) { return idOf(byte) == kNoToken; });
}

} // namespace hlx
