#include "runtime/support/System.h"

#include "runtime/support/Files.h"
#include "runtime/support/Text.h"

#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace hlx {
namespace {

/// The value of a line such as "VmRSS:  1024 kB" in a file of /proc.
std::optional<uint64_t> readKernelCounter(const char *path, const char *key) {
  std::FILE *file = std::fopen(path, "re");
  if (!file)
    return std::nullopt;
  std::optional<uint64_t> bytes;
  char line[256];
  while (!bytes && std::fgets(line, sizeof line, file))
    if (std::string_view(line).starts_with(key))
      bytes = std::strtoull(line + std::strlen(key), nullptr, 10) * 1024;
  std::fclose(file);
  return bytes;
}

} // namespace

Result<SharedLibrary> SharedLibrary::open(const std::string &nameOrPath, bool exportSymbols) {
  SharedLibrary library;
  library.handle = ::dlopen(nameOrPath.c_str(), RTLD_NOW | (exportSymbols ? RTLD_GLOBAL : RTLD_LOCAL));
  if (!library.handle)
    return Status::error(printable(::dlerror()));
  return library;
}

void *SharedLibrary::findAddress(const char *name) const { return ::dlsym(handle, name); }

const char *vulkanLoaderName() {
#ifdef __APPLE__
  return "libvulkan.1.dylib";
#else
  return "libvulkan.so.1";
#endif
}

void ignoreWriteSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void reserveStandardStreams() {
  // A new descriptor is the lowest that is free. One that is only for reading fails writes, as a closed one does.
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", O_RDONLY);
}

bool isTerminal(std::FILE *stream) { return ::isatty(::fileno(stream)) != 0; }

int terminalColumns(std::FILE *stream) {
  winsize size = {};
  return ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

std::optional<std::string> environmentVariable(const char *name) {
  const char *value = std::getenv(name);
  return value && *value ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<std::string> cacheFolder() {
  std::optional<std::string> folder = environmentVariable("HLX_CACHE_DIR");
  if (auto base = environmentVariable("XDG_CACHE_HOME"); base && !folder)
    folder = *base + "/hlx";
  if (auto home = environmentVariable("HOME"); home && !folder)
    folder = *home + "/.cache/hlx";
  return folder && createFolders(*folder).ok() ? folder : std::nullopt;
}

std::string binaryFolder() {
  Dl_info symbol;
  link_map *binary = nullptr;
  ::dladdr1(reinterpret_cast<void *>(&binaryFolder), &symbol, reinterpret_cast<void **>(&binary), RTLD_DL_LINKMAP);
  // The loader has no name for the program itself.
  char path[PATH_MAX];
  if (!::realpath(binary && *binary->l_name ? binary->l_name : "/proc/self/exe", path))
    return "";
  return {path, std::string_view(path).rfind('/')};
}

uint64_t residentBytes() { return readKernelCounter("/proc/self/status", "VmRSS:").value_or(0); }

std::optional<uint64_t> availableHostBytes() { return readKernelCounter("/proc/meminfo", "MemAvailable:"); }

uint64_t fileSizeLimit() {
  rlimit limit = {};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : UINT64_MAX;
}

} // namespace hlx
