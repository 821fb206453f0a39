#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <string_view>

namespace hlx::data {

/// Reads a text file in pieces, as valid UTF-8 with `\n` line ends and no byte-order mark. The file is UTF-8, or UTF-16
/// with a byte-order mark.
class TextReader {
public:
  /// `name` is for messages.
  TextReader(std::string_view contents, std::string name);

  /// Whether reading would give the contents unchanged.
  static bool isPlain(std::string_view contents);

  bool atEnd() const { return rest.empty(); }
  /// Appends about a megabyte, in whole characters.
  Status readPiece(std::string &text);

private:
  enum class Encoding { Utf8, Utf16LittleEndian, Utf16BigEndian, Utf32 };

  /// These decode the next piece, up to the first fault if they return false.
  bool takeUtf8(std::string &piece);
  bool takeUtf16(std::string &piece);
  void appendWithUnixLineEnds(std::string_view piece, std::string &text);

  std::string_view rest;
  std::string name;
  Encoding encoding = Encoding::Utf8;
  uint64_t line = 1;
  bool afterCarriageReturn = false;
};

} // namespace hlx::data
