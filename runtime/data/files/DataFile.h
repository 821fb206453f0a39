#pragma once

#include "runtime/data/DataOptions.h"
#include "runtime/data/Dataset.h"

namespace hlx::data {

enum class Format { Text, Json, Table, Tokens, Tensors, Parquet };

struct DataFile {
  std::string name;
  /// As stored, so perhaps compressed.
  SharedBytes contents;
  Format format;

  bool hasRecords() const { return format == Format::Json || format == Format::Table || format == Format::Parquet; }
};

/// Opens a file, a folder's data files, the matches of a pattern with `*`, or several of these with commas between
/// them. There is at least one, and they all hold the same kind of data. Refuses by name the formats that it cannot
/// read.
Result<std::vector<DataFile>> openDataFiles(const std::string &path, const Columns &columns, const Notify &notify);

} // namespace hlx::data
