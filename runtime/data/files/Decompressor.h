#pragma once

#include "runtime/support/Status.h"

#include <memory>
#include <span>
#include <string_view>

namespace hlx::data {

/// Unpacks gzip or Zstandard, piece by piece. Files that were joined with `cat` are one.
class Decompressor {
public:
  /// Goes by the first bytes.
  static bool isCompressed(std::string_view contents);
  static Result<std::unique_ptr<Decompressor>> open(std::string_view contents);
  /// Refuses a file that unpacks to far more than any real text does.
  static Status checkGrowth(uint64_t packedBytes, uint64_t unpackedBytes);
  virtual ~Decompressor() = default;

  bool atEnd() const { return rest.empty() && isBetweenFrames; }
  /// Appends `size` bytes, or all that are left.
  Status read(size_t size, std::string &output);

protected:
  explicit Decompressor(std::string_view contents) : rest(contents), packedBytes(contents.size()) {}
  /// Takes from `rest`, and returns how many bytes it wrote.
  virtual Result<size_t> unpack(std::span<char> output) = 0;

  std::string_view rest;
  bool isBetweenFrames = false;

private:
  uint64_t packedBytes, unpackedBytes = 0;
};

} // namespace hlx::data
