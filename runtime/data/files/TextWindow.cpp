#include "runtime/data/files/TextWindow.h"

#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {

Status TextWindow::grow() {
  buffer.erase(0, std::exchange(begin, 0));
  if (buffer.size() > kMaxRecordBytes)
    return refuse("the record is larger than " + describeBytes(kMaxRecordBytes));
  // Doubles, so that searching a long record again and again takes linear time.
  for (const size_t wanted = std::min(2 * buffer.size(), kMaxRecordBytes); buffer.size() <= wanted && !isWhole();)
    HLX_TRY(reader.readPiece(buffer));
  return {};
}

Result<std::string_view> TextWindow::peekLine() {
  HLX_ASSIGN(const size_t end, readUntil([](std::string_view text) { return text.find('\n'); }));
  return text().substr(0, end);
}

void TextWindow::skip(size_t size) {
  const std::string_view skipped = text().substr(0, size);
  currentLine += std::ranges::count(skipped, '\n');
  begin += skipped.size();
}

Result<char> TextWindow::skipSpaces() {
  HLX_ASSIGN(const size_t end, readUntil([](std::string_view text) { return text.find_first_not_of(" \t\n"); }));
  skip(end);
  return text().empty() ? '\0' : text().front();
}

Status TextWindow::refuse(const std::string &cause) const {
  return Status::error(printable(name), ":", currentLine, ": ", cause);
}

} // namespace hlx::data
