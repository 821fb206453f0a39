#pragma once

#include "runtime/support/Status.h"

#include <string_view>

namespace hlx {

enum class NormalForm { Nfc, Nfd, Nfkc, Nfkd };

/// Normalises valid UTF-8. utf8proc is loaded by the first text that is not ASCII, so that hlx-run starts without it.
Status normalize(std::string &text, NormalForm form);

} // namespace hlx
