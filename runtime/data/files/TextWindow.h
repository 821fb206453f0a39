#pragma once

#include "runtime/data/files/TextReader.h"

namespace hlx::data {

inline constexpr size_t kMaxRecordBytes = 128 << 20;

/// The unread start of a text file, which grows until it holds a whole record.
class TextWindow {
public:
  TextWindow(std::string_view contents, const std::string &name) : reader(contents, name), name(name) {}

  std::string_view text() const { return std::string_view(buffer).substr(begin); }
  /// Whether text() is all that is left of the file.
  bool isWhole() const { return reader.atEnd(); }
  /// The one that text() starts in.
  uint64_t line() const { return currentLine; }

  /// Reads on until `findEnd(text())` gives an offset other than npos, and returns that. Gives npos only at the end.
  template <typename FindEnd>
  Result<size_t> readUntil(FindEnd findEnd) {
    size_t end = findEnd(text());
    for (; end == std::string::npos && !isWhole(); end = findEnd(text()))
      HLX_TRY(grow());
    return end;
  }
  /// The next line, without its end. It stays unread.
  Result<std::string_view> peekLine();
  void skip(size_t size);
  /// Returns the character that is next then, or zero at the end of the file.
  Result<char> skipSpaces();
  /// Names the file and the current line.
  Status refuse(const std::string &cause) const;

private:
  Status grow();

  TextReader reader;
  std::string name, buffer;
  size_t begin = 0;
  uint64_t currentLine = 1;
};

} // namespace hlx::data
