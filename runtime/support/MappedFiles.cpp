#include "runtime/support/MappedFiles.h"

#include "runtime/support/Text.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace hlx {

struct Mapping {
  std::byte *start = nullptr;
  /// As the user wrote it, and without links or the current folder.
  std::string path, realPath;
  struct stat original = {};
  std::atomic<bool> isWatched = false, wasCutShort = false;

  size_t size() const { return original.st_size; }

  bool isRewritten() const {
    struct stat now = {};
    if (::stat(realPath.c_str(), &now) != 0 || now.st_dev != original.st_dev || now.st_ino != original.st_ino)
      return wasCutShort;
    return wasCutShort || now.st_size != original.st_size || now.st_mtim.tv_sec != original.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != original.st_mtim.tv_nsec;
  }

  std::string describeChange() const { return joined(inQuotes(path), " was rewritten while it was in use"); }
};

namespace {

/// No mapped byte is read under the lock, so the handler of SIGBUS may take it.
struct Registry {
  /// Never destroyed, since a mapping may be as static as it is.
  static Registry &ofProcess() {
    static auto *registry = new Registry;
    return *registry;
  }

  std::shared_ptr<Mapping> find(const void *address) {
    const auto *byte = static_cast<const std::byte *>(address);
    std::scoped_lock lock(mutex);
    auto after = byStart.upper_bound(byte);
    if (after == byStart.begin())
      return nullptr;
    const std::shared_ptr<Mapping> &mapping = std::prev(after)->second;
    return byte < mapping->start + mapping->size() ? mapping : nullptr;
  }

  std::mutex mutex;
  std::map<const std::byte *, std::shared_ptr<Mapping>> byStart;
  std::atomic<size_t> filesCutShort = 0;
  const char *programName = "";
};

void unmap(Mapping &mapping) {
  Registry &registry = Registry::ofProcess();
  std::scoped_lock lock(registry.mutex);
  ::munmap(mapping.start, mapping.size());
  registry.byStart.erase(mapping.start);
}

bool replaceWithZeros(const Mapping &mapping) {
  return ::mmap(mapping.start, mapping.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void onBusError(int number, siginfo_t *info, void *) {
  Registry &registry = Registry::ofProcess();
  const std::shared_ptr<Mapping> mapping = info->si_code == BUS_ADRERR ? registry.find(info->si_addr) : nullptr;
  if (!mapping) {
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }
  mapping->wasCutShort = true;
  ++registry.filesCutShort;
  if (mapping->isWatched && replaceWithZeros(*mapping))
    return;
  // The signal interrupts a plain read of this thread, never the allocator.
  const std::string message = joined(registry.programName, ": error: ", mapping->describeChange(), "\n");
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, message.data(), message.size());
  ::_exit(1);
}

} // namespace

Result<SharedBytes> mapDescriptor(int descriptor, const std::string &path) {
  auto mapping = std::make_shared<Mapping>();
  void *address = ::fstat(descriptor, &mapping->original) == 0
                      ? ::mmap(nullptr, mapping->size(), PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : MAP_FAILED;
  if (address == MAP_FAILED) {
    const char *cause = std::strerror(errno);
    return Status::error("cannot map ", inQuotes(path), ": ", cause);
  }
  mapping->start = static_cast<std::byte *>(address);
  SharedBytes bytes{{mapping->start, mapping->size()},
                    std::shared_ptr<void>(address, [mapping](void *) { unmap(*mapping); })};
  const std::unique_ptr<char, void (*)(void *)> realPath(::realpath(path.c_str(), nullptr), std::free);
  mapping->path = path;
  mapping->realPath = realPath ? realPath.get() : path;

  Registry &registry = Registry::ofProcess();
  std::scoped_lock lock(registry.mutex);
  registry.byStart[mapping->start] = mapping;
  return bytes;
}

bool isRewritten(const SharedBytes &bytes) {
  const std::shared_ptr<Mapping> mapping = Registry::ofProcess().find(bytes.bytes.data());
  return mapping && mapping->isRewritten();
}

void catchTruncatedFiles(const char *programName) {
  Registry::ofProcess().programName = programName;
  struct sigaction action = {};
  action.sa_sigaction = onBusError;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
}

FileWatch FileWatch::ofMappedFiles(const std::string &exceptPath) {
  FileWatch watch;
  Registry &registry = Registry::ofProcess();
  std::scoped_lock lock(registry.mutex);
  for (const auto &[start, mapping] : registry.byStart)
    if (mapping->path != exceptPath) {
      mapping->isWatched = true;
      watch.mappings.push_back(mapping);
    }
  return watch;
}

Status FileWatch::check() {
  // Asking the file system about a thousand shards would take longer than a small model's step.
  constexpr size_t kFilesAtOnce = 16;
  const size_t count =
      Registry::ofProcess().filesCutShort > 0 ? mappings.size() : std::min(mappings.size(), kFilesAtOnce);
  for (size_t checked = 0; checked < count && outcome.ok(); ++checked)
    if (const Mapping &mapping = *mappings[next++ % mappings.size()]; mapping.isRewritten())
      outcome = Status::error(mapping.describeChange());
  return outcome;
}

} // namespace hlx
