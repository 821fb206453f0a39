#include "runtime/data/files/TextReader.h"

#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"

#include <algorithm>

namespace hlx::data {
namespace {

using namespace std::string_view_literals;

constexpr size_t kPieceBytes = 1 << 20;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

bool consume(std::string_view &text, std::string_view prefix) {
  if (!text.starts_with(prefix))
    return false;
  text.remove_prefix(prefix.size());
  return true;
}

} // namespace

Status TextReader::unpackMore() {
  if (encoding == Encoding::Unknown && Decompressor::isCompressed(rest)) {
    HLX_ASSIGN(decompressor, Decompressor::open(std::exchange(rest, {})));
  }
  // A piece of UTF-8 takes up to twice its size in UTF-16.
  constexpr size_t kReserve = 3 * kPieceBytes;
  if (!decompressor || rest.size() >= kReserve)
    return {};
  unpacked = std::string(rest);
  const Status status = decompressor->read(kReserve, unpacked);
  rest = unpacked;
  return status;
}

void TextReader::readByteOrderMark() {
  encoding = Encoding::Utf8;
  if (rest.starts_with("\xFF\xFE\0\0"sv) || rest.starts_with("\0\0\xFE\xFF"sv))
    encoding = Encoding::Utf32;
  else if (consume(rest, "\xFF\xFE"))
    encoding = Encoding::Utf16LittleEndian;
  else if (consume(rest, "\xFE\xFF"))
    encoding = Encoding::Utf16BigEndian;
  else
    consume(rest, kUtf8Mark);
}

bool TextReader::isPlain(std::string_view contents) {
  return !contents.starts_with(kUtf8Mark) && contents.find('\r') == contents.npos &&
         contents.find('\0') == contents.npos && !utf8::findInvalid(contents);
}

bool TextReader::takeUtf8(std::string &piece) {
  size_t size = std::min(kPieceBytes, rest.size());
  for (int extra = 0; extra < 3 && size < rest.size() && utf8::isContinuation(rest[size]); ++extra)
    ++size;
  std::optional<size_t> fault = utf8::findInvalid(rest.substr(0, size));
  piece = rest.substr(0, fault.value_or(size));
  rest.remove_prefix(piece.size());
  return !fault;
}

bool TextReader::takeUtf16(std::string &piece) {
  const int highByte = encoding == Encoding::Utf16LittleEndian ? 1 : 0;
  auto takeUnit = [&](char32_t &unit) {
    if (rest.size() < 2)
      return false;
    unit = static_cast<uint8_t>(rest[highByte]) << 8 | static_cast<uint8_t>(rest[1 - highByte]);
    rest.remove_prefix(2);
    return true;
  };
  auto isHighSurrogate = [](char32_t unit) { return (unit & 0xFC00) == 0xD800; };
  auto isLowSurrogate = [](char32_t unit) { return (unit & 0xFC00) == 0xDC00; };

  while (!rest.empty() && piece.size() < kPieceBytes) {
    char32_t code = 0, low = 0;
    if (!takeUnit(code) || isLowSurrogate(code))
      return false;
    if (isHighSurrogate(code)) {
      if (!takeUnit(low) || !isLowSurrogate(low))
        return false;
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    utf8::append(piece, code);
  }
  return true;
}

void TextReader::appendWithUnixLineEnds(std::string_view piece, std::string &text) {
  if (!afterCarriageReturn && piece.find('\r') == piece.npos) {
    text += piece;
    line += std::ranges::count(piece, '\n');
    return;
  }
  for (char byte : piece) {
    if (byte != '\n' || !afterCarriageReturn) {
      text += byte == '\r' ? '\n' : byte;
      line += text.back() == '\n';
    }
    afterCarriageReturn = byte == '\r';
  }
}

Status TextReader::readPiece(std::string &text) {
  if (Status status = unpackMore(); !status.ok())
    return Status::error(printable(name), ": ", status.message());
  if (encoding == Encoding::Unknown)
    readByteOrderMark();
  if (encoding == Encoding::Utf32)
    return Status::error(printable(name), ": the file is UTF-32; save it as UTF-8");
  std::string piece;
  bool valid = encoding == Encoding::Utf8 ? takeUtf8(piece) : takeUtf16(piece);
  size_t zero = piece.find('\0');
  appendWithUnixLineEnds(std::string_view(piece).substr(0, zero), text);
  if (zero != std::string::npos)
    return Status::error(printable(name), ":", line,
                         ": a zero byte, so the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8");
  if (valid)
    return {};
  if (encoding != Encoding::Utf8)
    return Status::error(printable(name), ":", line, ": the text is not valid UTF-16");
  return Status::error(printable(name), ":", line, ": the byte ", printable(rest.substr(0, 1)),
                       " is not valid UTF-8, so the file is binary or in another encoding; save it as UTF-8");
}

} // namespace hlx::data
