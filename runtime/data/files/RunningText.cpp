#include "runtime/data/files/RunningText.h"

#include "runtime/data/files/TextReader.h"
#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"

namespace hlx::data {
namespace {

constexpr size_t kLongestPiece = 1 << 30;

/// The last place after `from` where text can be cut without changing its tokens, or zero: before a space that follows
/// a character that is no space. Byte-level tokenizers start a word there.
size_t lastWordBoundary(std::string_view text, size_t from) {
  for (size_t space = text.size(); space-- > from;)
    if (space > 0 && text[space] == ' ')
      // A '>' or ']' may end an added token that swallows the space.
      if (char32_t before = utf8::lastCharacter(text.substr(0, space)).code;
          !utf8::isSpace(before) && before != '>' && before != ']')
        return space;
  return 0;
}

} // namespace

Status readRunningText(const DataFile &file, const std::function<Status(std::string)> &sink) {
  std::string text;
  for (TextReader reader(file.contents.text(), file.name); !reader.atEnd();) {
    const size_t searched = text.size();
    HLX_TRY(reader.readPiece(text));
    if (const size_t cut = reader.atEnd() ? text.size() : lastWordBoundary(text, searched); cut > 0) {
      std::string piece = std::exchange(text, text.substr(cut));
      piece.resize(cut);
      HLX_TRY(sink(std::move(piece)));
    } else if (text.size() > kLongestPiece) {
      return Status::error(printable(file.name), ": the text goes on for ", describeBytes(kLongestPiece),
                           " without a space after a word");
    }
  }
  return {};
}

} // namespace hlx::data
