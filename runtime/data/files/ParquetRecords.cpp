#include "runtime/data/files/Decompressor.h"
#include "runtime/data/files/ParquetInterface.h"
#include "runtime/data/files/RecordFiles.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

namespace hlx::data {
namespace {

Result<const parquet_plugin::Plugin *> loadParquetPlugin() {
  HLX_ASSIGN(const SharedLibrary library, SharedLibrary::open(binaryFolder() + "/../lib/libhlx-parquet.so"));
  const auto getter = library.find<parquet_plugin::PluginGetter>(parquet_plugin::kPluginGetter);
  if (!getter)
    return Status::error("it is from another version of HLX");
  return getter();
}

} // namespace

Status readParquetRecords(const DataFile &file, const RecordSink &sink) {
  const Result<const parquet_plugin::Plugin *> loaded = loadParquetPlugin();
  if (!loaded.ok())
    return Status::error(printable(file.name),
                         ": the plug-in that reads Parquet does not load: ", loaded.status().message(),
                         "; use the archive of `tools/dev package --with-parquet`, or write the file as JSON Lines");
  const parquet_plugin::Plugin &plugin = **loaded;
  const std::string_view contents = file.contents.text();
  const std::unique_ptr<parquet_plugin::Reader, decltype(plugin.close)> reader(
      plugin.open(contents.data(), contents.size()), plugin.close);

  uint64_t row = 0, unpackedBytes = 0;
  while (const char *text = plugin.nextRow(reader.get())) {
    const std::string_view json = text;
    unpackedBytes += json.size();
    const Status fits = json.size() > kMaxRecordBytes
                            ? Status::error("the record is larger than ", describeBytes(kMaxRecordBytes))
                            : Decompressor::checkGrowth(contents.size(), unpackedBytes);
    if (++row; !fits.ok())
      return Status::error(printable(file.name), ":", row, ": ", fits.message());
    HLX_TRY(sink({row, json.size(), std::string(json)}));
  }
  if (const char *failure = plugin.failure(reader.get()))
    return Status::error(printable(file.name), ": cannot read it as Parquet: ", printable(failure));
  return {};
}

} // namespace hlx::data
