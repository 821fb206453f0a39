// The operating system beyond files. A port to another system changes only this folder.
#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <cstdio>

namespace hlx {

/// A shared library. It stays loaded until the process ends, since drivers and MPI leave threads and handlers behind.
class SharedLibrary {
public:
  /// `exportSymbols` makes its symbols visible to the libraries that are loaded later.
  static Result<SharedLibrary> open(const std::string &nameOrPath, bool exportSymbols = false);

  /// Null if the library has no such function.
  template <typename FunctionPointer>
  FunctionPointer find(const char *name) const {
    return reinterpret_cast<FunctionPointer>(findAddress(name));
  }

private:
  void *findAddress(const char *name) const;
  void *handle = nullptr;
};

/// The file name of the system's Vulkan loader.
const char *vulkanLoaderName();

/// Makes a closed pipe or a file size limit fail the write, instead of ending the process.
void ignoreWriteSignals();
/// Takes the place of standard streams that are closed. The next files to be opened would, and get the messages.
void reserveStandardStreams();

bool isTerminal(std::FILE *stream);
/// 80 if the width is unknown.
int terminalColumns(std::FILE *stream);

/// Nothing if the variable is unset or empty.
std::optional<std::string> environmentVariable(const char *name);
/// `$HLX_CACHE_DIR`, else `hlx` in the user's cache folder; created if need be. Nothing if there is no such place.
std::optional<std::string> cacheFolder();
/// The folder of the program or shared library that holds this code, or an empty string.
std::string binaryFolder();
/// The host memory that the process holds now.
uint64_t residentBytes();
/// The host memory that can still be had without swapping, if the system says.
std::optional<uint64_t> availableHostBytes();
/// The size of the largest file that the process may write.
uint64_t fileSizeLimit();

} // namespace hlx
