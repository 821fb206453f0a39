#include "runtime/support/Files.h"

#include "runtime/support/MappedFiles.h"
#include "runtime/support/Text.h"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace hlx {
namespace {

Status systemError(std::string_view action, const std::string &path) {
  const char *cause = std::strerror(errno);
  return Status::error("cannot ", action, " ", inQuotes(path), ": ", cause);
}

class Descriptor {
public:
  Descriptor() = default;
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { reset(-1); }

  void reset(int replacement) {
    if (number >= 0)
      ::close(number);
    number = replacement;
  }
  bool isOpen() const { return number >= 0; }
  int operator*() const { return number; }

private:
  int number = -1;
};

/// Known by device and inode, so that no link or other spelling of a path hides one.
class InputFiles {
public:
  static InputFiles &ofProcess() {
    static InputFiles files;
    return files;
  }

  void protect() { isProtecting = true; }
  void add(const struct stat &facts) {
    std::scoped_lock lock(mutex);
    if (isProtecting)
      identities.emplace(facts.st_dev, facts.st_ino);
  }
  bool contains(const struct stat &facts) {
    std::scoped_lock lock(mutex);
    return identities.contains({facts.st_dev, facts.st_ino});
  }

private:
  std::atomic<bool> isProtecting = false;
  std::mutex mutex;
  std::set<std::pair<dev_t, ino_t>> identities;
};

Result<SharedBytes> readToEnd(const Descriptor &file, const std::string &path) {
  constexpr size_t kChunk = 1 << 16;
  std::vector<std::byte> contents;
  for (;;) {
    size_t used = contents.size();
    contents.resize(used + kChunk);
    ssize_t count = ::read(*file, contents.data() + used, kChunk);
    if (count < 0 && errno != EINTR)
      return systemError("read", path);
    contents.resize(used + std::max<ssize_t>(count, 0));
    if (count == 0)
      return SharedBytes::adopt(std::move(contents));
  }
}

std::string parentOf(const std::string &path) {
  size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

/// Follows symbolic links, so that replacing a file keeps the links to it.
std::string resolved(const std::string &path) {
  std::unique_ptr<char, void (*)(void *)> target(::realpath(path.c_str(), nullptr), std::free);
  return target ? target.get() : path;
}

std::string temporaryNameIn(const std::string &folder) {
  static std::atomic<unsigned> counter;
  return joined(folder, "/.hlx-", ::getpid(), "-", counter++, ".partial");
}

std::string descriptorPath(const Descriptor &file) { return joined("/proc/self/fd/", *file); }

} // namespace

SharedBytes SharedBytes::copyOf(const void *data, size_t size) {
  const auto *first = static_cast<const std::byte *>(data);
  return adopt(std::vector<std::byte>(first, first + size));
}

Result<SharedBytes> mapFile(const std::string &path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts = {};
  if (!file.isOpen() || ::fstat(*file, &facts) != 0)
    return systemError("open", path);
  if (S_ISDIR(facts.st_mode))
    return Status::error(inQuotes(path), " is a folder, not a file");
  if (S_ISFIFO(facts.st_mode))
    return readToEnd(file, path);
  if (!S_ISREG(facts.st_mode))
    return Status::error(inQuotes(path), " is a device, not a file");
  InputFiles::ofProcess().add(facts);
  size_t size = facts.st_size;
  if (size == 0)
    return SharedBytes();

  HLX_ASSIGN(SharedBytes mapping, mapDescriptor(*file, path));
  if (size < 1024 && mapping.text().starts_with("version https://git-lfs"))
    return Status::error(inQuotes(path), " is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`");
  return mapping;
}

struct AtomicFile::State {
  /// As the user wrote it, for messages.
  std::string path;
  /// Empty when writing directly to a pipe or device.
  std::string destination;
  /// Empty while the file has no name, and after the commit.
  std::string temporary;
  Descriptor file;

  ~State() {
    if (!temporary.empty())
      ::unlink(temporary.c_str());
  }

  /// Prefers a file without a name, which even a killed process does not leave behind.
  void openTemporary() {
    std::string folder = parentOf(destination);
#ifdef O_TMPFILE
    file.reset(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (file.isOpen() && ::access(descriptorPath(file).c_str(), F_OK) == 0)
      return;
#endif
    do {
      std::string name = temporaryNameIn(folder);
      file.reset(::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
      if (file.isOpen())
        temporary = name;
    } while (!file.isOpen() && errno == EEXIST);
  }

  bool nameTemporary() {
    while (temporary.empty()) {
      std::string name = temporaryNameIn(parentOf(destination));
      if (::linkat(AT_FDCWD, descriptorPath(file).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0)
        temporary = name;
      else if (errno != EEXIST)
        return false;
    }
    return true;
  }
};

AtomicFile::AtomicFile(std::unique_ptr<State> state) : state(std::move(state)) {}
AtomicFile::AtomicFile(AtomicFile &&other) noexcept = default;
AtomicFile &AtomicFile::operator=(AtomicFile &&other) noexcept = default;
AtomicFile::~AtomicFile() = default;

Result<AtomicFile> AtomicFile::create(const std::string &path) {
  if (path.empty())
    return Status::error("cannot write a file with an empty name");
  auto state = std::make_unique<State>();
  state->path = path;
  struct stat facts = {};
  bool exists = ::stat(path.c_str(), &facts) == 0;
  if (exists && InputFiles::ofProcess().contains(facts))
    return Status::error(inQuotes(path), " is also an input, which would be lost");
  // The shell may have pointed one of these at a file, which it has truncated already if it wanted to.
  bool isInherited = path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/");
  if (exists && (isInherited || !S_ISREG(facts.st_mode))) {
    state->file.reset(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  } else if (!exists || ::access(path.c_str(), W_OK) == 0) {
    state->destination = resolved(path);
    state->openTemporary();
    if (exists && state->file.isOpen())
      ::fchmod(*state->file, facts.st_mode & 0777);
  }
  if (!state->file.isOpen())
    return systemError("write", path);
  return AtomicFile(std::move(state));
}

Status AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    ssize_t count = ::write(*state->file, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR)
      return systemError("write", state->path);
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
  }
  return {};
}

bool AtomicFile::isStream() const { return state->destination.empty(); }

Status AtomicFile::rewind() {
  return ::lseek(*state->file, 0, SEEK_SET) == 0 ? Status() : systemError("write", state->path);
}

Status AtomicFile::commit() {
  if (isStream())
    return {};
  if (::fsync(*state->file) != 0 || !state->nameTemporary() ||
      ::rename(state->temporary.c_str(), state->destination.c_str()) != 0)
    return systemError("write", state->path);
  state->temporary.clear();
  // The new name survives a power cut only once its folder is flushed. Not every file system allows that.
  Descriptor folder(::open(parentOf(state->destination).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.isOpen())
    ::fsync(*folder);
  return {};
}

Status writeFile(const std::string &path, std::string_view contents) {
  HLX_ASSIGN(AtomicFile file, AtomicFile::create(path));
  HLX_TRY(file.write(contents));
  return file.commit();
}

void protectInputFiles() { InputFiles::ofProcess().protect(); }

Status createFolders(const std::string &path) {
  struct stat facts = {};
  if (::stat(path.c_str(), &facts) == 0)
    return S_ISDIR(facts.st_mode) ? Status() : Status::error(inQuotes(path), " is a file, not a folder");
  if (std::string parent = parentOf(path); parent != path)
    HLX_TRY(createFolders(parent));
  return ::mkdir(path.c_str(), 0777) == 0 || errno == EEXIST ? Status() : systemError("create the folder", path);
}

} // namespace hlx
