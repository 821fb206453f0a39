#pragma once

#include "runtime/data/files/Decompressor.h"

#include <cstdint>
#include <string_view>

namespace hlx::data {

/// Reads a text file in pieces, as valid UTF-8 with `\n` line ends and no byte-order mark. The file is UTF-8, or UTF-16
/// with a byte-order mark, and may be compressed.
class TextReader {
public:
  /// `name` is for messages.
  TextReader(std::string_view contents, std::string name) : rest(contents), name(std::move(name)) {}
  TextReader(const TextReader &) = delete;

  /// Whether reading would give the contents unchanged.
  static bool isPlain(std::string_view contents);

  bool atEnd() const { return rest.empty() && (!decompressor || decompressor->atEnd()); }
  /// Appends about a megabyte, in whole characters.
  Status readPiece(std::string &text);

private:
  enum class Encoding { Unknown, Utf8, Utf16LittleEndian, Utf16BigEndian, Utf32 };

  /// Makes `rest` longer than a piece, unless the file ends first.
  Status unpackMore();
  void readByteOrderMark();
  /// These decode the next piece, up to the first fault if they return false.
  bool takeUtf8(std::string &piece);
  bool takeUtf16(std::string &piece);
  void appendWithUnixLineEnds(std::string_view piece, std::string &text);

  std::string_view rest;
  std::string name;
  std::unique_ptr<Decompressor> decompressor;
  /// Holds `rest`, for a compressed file.
  std::string unpacked;
  Encoding encoding = Encoding::Unknown;
  uint64_t line = 1;
  bool afterCarriageReturn = false;
};

} // namespace hlx::data
