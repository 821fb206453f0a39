// CSV as in RFC 4180, with any of the separators that spreadsheets write, and TSV with or without quotes.
#include "runtime/data/Record.h"
#include "runtime/data/files/RecordFiles.h"
#include "runtime/support/Text.h"
#include "runtime/text/unicode/Spaces.h"

#include <algorithm>

namespace hlx::data {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
/// A title may take so many lines above the header.
constexpr uint64_t kLastHeaderLine = 20;
constexpr size_t kMaxColumns = 1 << 14;

using Cells = std::vector<std::string>;

struct Dialect {
  char separator = ',';
  /// Whether a space after a separator is only for looks, as the header shows.
  bool isPadded = false;
};

class RowParser {
public:
  /// `isWhole` says that no text follows.
  RowParser(std::string_view text, Dialect dialect, bool isWhole) : text(text), dialect(dialect), isWhole(isWhole) {}

  /// The size of the first row with its line end, or npos if more text is needed.
  size_t parse() {
    for (size_t begin = 0;;) {
      if (dialect.isPadded && begin > 0)
        begin = std::min(text.find_first_not_of(' ', begin), text.size());
      const size_t end = text.substr(begin).starts_with('"') ? takeQuoted(begin) : takePlain(begin);
      if (cells.size() > kMaxColumns)
        fault = joined("the row has more than ", kMaxColumns, " cells");
      if (!fault.empty())
        return 0;
      if (end >= text.size())
        return isWhole ? text.size() : kNotFound;
      if (text[end] == '\n')
        return end + 1;
      begin = end + 1;
    }
  }

  Cells cells;
  std::string fault;

private:
  bool endsCell(size_t offset) const {
    return offset == text.size() || text[offset] == dialect.separator || text[offset] == '\n';
  }

  size_t takePlain(size_t begin) {
    size_t end = begin;
    while (!endsCell(end))
      ++end;
    cells.emplace_back(text.substr(begin, end - begin));
    return end;
  }

  size_t takeQuoted(size_t begin) {
    std::string cell;
    size_t from = begin + 1, quote = 0;
    for (; (quote = text.find('"', from)) != kNotFound && text.substr(quote + 1).starts_with('"'); from = quote + 2)
      cell += text.substr(from, quote + 1 - from);
    if (quote == kNotFound && !isWhole)
      return text.size();
    if (const size_t end = std::min(text.find_first_not_of(' ', quote + 1), text.size());
        quote != kNotFound && endsCell(end)) {
      cells.push_back(cell.append(text.substr(from, quote - from)));
      return end;
    }
    // Many writers of TSV never quote, so there a cell may simply start with a quotation.
    if (dialect.separator == '\t')
      return takePlain(begin);
    fault = quote == kNotFound ? "a quoted cell is never closed"
                               : "a quoted cell goes on after its closing quote; write a quote inside a cell twice";
    return text.size();
  }

  std::string_view text;
  Dialect dialect;
  bool isWhole;
};

struct Header {
  Dialect dialect;
  Cells names;
};

Cells trimmed(Cells cells) {
  for (std::string &cell : cells) {
    cell.erase(cell.size() - trailingSpaceBytes(cell));
    cell.erase(0, leadingSpaceBytes(cell));
  }
  return cells;
}

std::optional<Header> parseHeader(std::string_view line, bool prefersTabs, const Columns &columns) {
  for (char separator : std::string_view(prefersTabs ? "\t,;|" : ",;\t|")) {
    const Dialect dialect{separator, line.find(std::string{separator, ' '}) != kNotFound};
    RowParser row(line, dialect, true);
    row.parse();
    if (Cells names = trimmed(std::move(row.cells)); row.fault.empty() && namesARecord(names, columns))
      return Header{dialect, std::move(names)};
  }
  return std::nullopt;
}

Result<Header> readHeader(TextWindow &window, bool prefersTabs, const Columns &columns, const Notify &notify) {
  Status refusal;
  for (bool hasTitle = false; window.line() <= kLastHeaderLine && !(window.isWhole() && window.text().empty());) {
    HLX_ASSIGN(const std::string_view line, window.peekLine());
    std::optional<Header> header = parseHeader(line, prefersTabs, columns);
    if (header && hasTitle)
      notify(joined("note: the table's header is on line ", window.line(), ", and the lines above it are passed over"));
    if (!hasTitle && line.find_first_not_of(" \t,;") != kNotFound && !line.starts_with("sep=")) {
      hasTitle = true;
      refusal = window.refuse(joined("the table's header ", inQuotes(line), " has no column ", describeForms(columns)));
    }
    window.skip(line.size() + 1);
    if (header)
      return std::move(*header);
  }
  return refusal.ok() ? window.refuse("the table is empty") : refusal;
}

bool areEmpty(std::span<const std::string> cells) {
  return std::ranges::all_of(cells, [](const std::string &cell) { return leadingSpaceBytes(cell) == cell.size(); });
}

} // namespace

bool isTableHeader(std::string_view line, const Columns &columns) {
  const std::optional<Header> header = parseHeader(line, false, columns);
  return header && header->names.size() > 1 && !header->dialect.isPadded;
}

Status readTableRecords(TextWindow &window, bool prefersTabs, const Columns &columns, const Notify &notify,
                        const RecordSink &sink) {
  HLX_ASSIGN(const Header header, readHeader(window, prefersTabs, columns, notify));
  const jinja::Items names(header.names.begin(), header.names.end());
  size_t named = names.size();
  while (header.names[named - 1].empty())
    --named;

  while (!window.isWhole() || !window.text().empty()) {
    RowParser row("", header.dialect, true);
    HLX_ASSIGN(const size_t size, window.readUntil([&](std::string_view text) {
      return (row = RowParser(text, header.dialect, window.isWhole())).parse();
    }));
    if (!row.fault.empty())
      return window.refuse(row.fault);
    // Tables that were joined with `cat` repeat their header.
    if (!areEmpty(row.cells) && row.cells != header.names) {
      if (row.cells.size() < named || !areEmpty(std::span(row.cells).subspan(named)))
        return window.refuse(joined("the row has ", row.cells.size(), " cells, but the header has ", named,
                                    "; a cell with a separator or a line break must be in quotes"));
      jinja::Entries entries;
      for (size_t i = 0; i < named; ++i)
        entries.emplace_back(names[i], std::move(row.cells[i]));
      HLX_TRY(sink({.line = window.line(), .bytes = size, .cells = std::move(entries)}));
    }
    window.skip(size);
  }
  return {};
}

} // namespace hlx::data
