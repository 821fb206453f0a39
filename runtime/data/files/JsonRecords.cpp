#include "runtime/data/files/RecordFiles.h"

#include "runtime/support/LetterCase.h"
#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"

namespace hlx::data {
namespace {

/// Follows strings and brackets only. The parser finds all other faults.
size_t findEndOfValue(std::string_view text) {
  size_t depth = 0;
  bool isInString = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char character = text[i];
    const bool closes = character == '}' || character == ']';
    if (isInString) {
      if (character == '\n')
        return i + 1;
      isInString = character != '"';
      i += character == '\\';
    } else if (depth == 0 && (closes || character == ',')) {
      return i;
    } else if (closes && --depth == 0) {
      return i + 1;
    } else {
      isInString = character == '"';
      depth += character == '{' || character == '[';
    }
  }
  return text.npos;
}

Status takeRecord(TextWindow &window, size_t size, const RecordSink &sink) {
  const std::string_view json = window.text().substr(0, size);
  if (json.empty())
    return window.refuse(window.text().empty()
                             ? "the file ends inside the JSON array"
                             : "not valid JSON: expected an object, but got " + inQuotes(window.text().substr(0, 1)));
  HLX_TRY(sink({window.line(), json.size(), std::string(json)}));
  window.skip(size);
  return {};
}

Status readArray(TextWindow &window, const RecordSink &sink) {
  window.skip(1);
  HLX_ASSIGN(char next, window.skipSpaces());
  while (next != ']') {
    HLX_ASSIGN(const size_t size, window.readUntil(findEndOfValue));
    HLX_TRY(takeRecord(window, size, sink));
    HLX_ASSIGN(next, window.skipSpaces());
    if (next == ',') {
      window.skip(1);
      HLX_TRY(window.skipSpaces().status());
    } else if (next != ']') {
      return window.refuse(next ? "not valid JSON: expected ',' or ']' after a record"
                                : "the file ends inside the JSON array");
    }
  }
  window.skip(1);
  HLX_ASSIGN(next, window.skipSpaces());
  return next ? window.refuse("there is more after the JSON array; JSON Lines has an object on each line") : Status();
}

} // namespace

Status readJsonRecords(TextWindow &window, const RecordSink &sink) {
  HLX_ASSIGN(char next, window.skipSpaces());
  if (next == '[')
    return readArray(window, sink);
  HLX_ASSIGN(const std::string_view firstLine, window.peekLine());
  const bool isIndented = next == '{' && firstLine.find_first_not_of(" \t", 1) == firstLine.npos;
  while (next) {
    HLX_ASSIGN(const size_t size, window.readUntil([&](std::string_view text) {
      return isIndented ? findEndOfValue(text) : text.find('\n');
    }));
    HLX_TRY(takeRecord(window, size, sink));
    HLX_ASSIGN(next, window.skipSpaces());
  }
  return {};
}

Status readRecords(const DataFile &file, const Columns &columns, const Notify &notify, const RecordSink &sink) {
  if (file.format == Format::Parquet)
    return readParquetRecords(file, sink);
  TextWindow window(file.contents.text(), file.name);
  if (file.format == Format::Json)
    return readJsonRecords(window, sink);
  const bool prefersTabs = lowered(fileNameOf(file.name)).find(".csv") == std::string::npos;
  return readTableRecords(window, prefersTabs, columns, notify, sink);
}

} // namespace hlx::data
