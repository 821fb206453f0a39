// Cuts files of JSON, CSV, TSV and Parquet into records.
#pragma once

#include "runtime/data/files/DataFile.h"
#include "runtime/data/files/TextWindow.h"
#include "runtime/text/jinja/Template.h"

namespace hlx::data {

struct RawRecord {
  /// Where it starts in its file.
  uint64_t line = 0;
  /// Its size in the file.
  size_t bytes = 0;
  /// JSON is parsed later, on all cores.
  std::string json;
  /// Of a table's row.
  jinja::Value cells;

  Result<jinja::Value> fields() const { return cells.isGiven() ? cells : jinja::parseJson(json); }
};

using RecordSink = std::function<Status(RawRecord)>;

/// JSON Lines, one array of objects, or indented objects one after the other.
Status readJsonRecords(TextWindow &window, const RecordSink &sink);
/// Finds the header by its names, and the separator by the header.
Status readTableRecords(TextWindow &window, bool prefersTabs, const Columns &columns, const Notify &notify,
                        const RecordSink &sink);
/// A row's number stands for its line.
Status readParquetRecords(const DataFile &file, const RecordSink &sink);
/// Whether the line has several names, among them those of a record.
bool isTableHeader(std::string_view line, const Columns &columns);

/// What `notify` gets does not name the file.
Status readRecords(const DataFile &file, const Columns &columns, const Notify &notify, const RecordSink &sink);

} // namespace hlx::data
