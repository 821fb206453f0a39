#pragma once

#include "runtime/support/Status.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace hlx {

/// Read-only bytes, together with whatever keeps them alive: a mapping or a heap block.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  static SharedBytes copyOf(const void *data, size_t size);
  SharedBytes slice(size_t offset, size_t size) const { return {bytes.subspan(offset, size), owner}; }
  std::string_view text() const { return {reinterpret_cast<const char *>(bytes.data()), bytes.size()}; }
};

/// Maps a whole file. A failure names the path; a folder and a Git LFS pointer are refused as such.
Result<SharedBytes> mapFile(const std::string &path);

/// A file that appears at its path whole and flushed on commit(), or not at all.
class AtomicFile {
public:
  static Result<AtomicFile> create(const std::string &path);
  AtomicFile(AtomicFile &&other) noexcept;
  AtomicFile &operator=(AtomicFile &&other) noexcept;
  ~AtomicFile();

  Status write(std::span<const std::byte> bytes);
  Status write(std::string_view text) { return write(std::as_bytes(std::span(text))); }
  Status commit();

private:
  struct State;
  explicit AtomicFile(std::unique_ptr<State> state);
  std::unique_ptr<State> state;
};

/// Replaces a file through an AtomicFile.
Status writeFile(const std::string &path, std::string_view contents);

} // namespace hlx
