#pragma once

#include "runtime/support/Status.h"
#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"

#include <filesystem>

namespace hlx {

/// Refuses a file's text unless it is UTF-8, and says where it is not.
inline Status checkUtf8(std::string_view text, const std::filesystem::path &file) {
  if (std::optional<size_t> offset = utf8::findInvalid(text))
    return Status::error(printable(file.string()), ": the byte at offset ", *offset, " is not valid UTF-8");
  return {};
}

} // namespace hlx
