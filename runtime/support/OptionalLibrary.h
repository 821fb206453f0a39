#pragma once

#include "runtime/support/System.h"

namespace hlx {

/// Opens a library that only some inputs need, so that hlx-run starts without it: the copy in the HLX archive, else the
/// system's. `purpose` begins the message of a failure.
inline Result<SharedLibrary> openOptionalLibrary(const std::string &name, const char *purpose) {
  for (const std::string &path : {binaryFolder() + "/../lib/hlx/" + name, name})
    if (Result<SharedLibrary> library = SharedLibrary::open(path); library.ok())
      return library;
  return Status::error(purpose, " needs ", name, ": install it, or use the HLX archive, which has it");
}

} // namespace hlx
