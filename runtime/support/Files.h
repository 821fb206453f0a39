#pragma once

#include "runtime/support/Status.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hlx {

/// Read-only bytes, together with whatever keeps them alive: a mapping or a heap block.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  static SharedBytes copyOf(const void *data, size_t size);
  /// Takes over a vector's memory.
  template <typename T>
  static SharedBytes adopt(std::vector<T> values) {
    auto block = std::make_shared<const std::vector<T>>(std::move(values));
    return {std::as_bytes(std::span(*block)), block};
  }
  SharedBytes slice(size_t offset, size_t size) const { return {bytes.subspan(offset, size), owner}; }
  std::string_view text() const { return {reinterpret_cast<const char *>(bytes.data()), bytes.size()}; }
};

/// Maps a whole file. A failure names the path; a folder and a Git LFS pointer are refused as such. A pipe is read
/// to its end.
Result<SharedBytes> mapFile(const std::string &path);

/// A file that appears at its path whole and flushed on commit(), or not at all. A path that names a pipe or a device,
/// such as /dev/stdout, is written directly.
class AtomicFile {
public:
  static Result<AtomicFile> create(const std::string &path);
  AtomicFile(AtomicFile &&other) noexcept;
  AtomicFile &operator=(AtomicFile &&other) noexcept;
  ~AtomicFile();

  Status write(std::span<const std::byte> bytes);
  Status write(std::string_view text) { return write(std::as_bytes(std::span(text))); }
  /// Whether it is written directly, and so cannot be rewound.
  bool isStream() const;
  /// Later writes replace the file's bytes from the first on.
  Status rewind();
  Status commit();

private:
  struct State;
  explicit AtomicFile(std::unique_ptr<State> state);
  std::unique_ptr<State> state;
};

/// Replaces a file through an AtomicFile.
Status writeFile(const std::string &path, std::string_view contents);

/// From now on, AtomicFile refuses to replace a file that mapFile has read. A model leads to files that no flag names,
/// such as its shards and its external data.
void protectInputFiles();

/// Creates a folder and its missing parents.
Status createFolders(const std::string &path);

} // namespace hlx
