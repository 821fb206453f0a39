// What hlx-run needs from Arrow. Only the plug-in links it, since it is ten times the size of hlx-run.
#pragma once

#include <cstddef>

namespace hlx::parquet_plugin {

class Reader;

struct Plugin {
  /// The bytes must outlive the reader. A failure shows at the first row.
  Reader *(*open)(const char *bytes, size_t size);
  /// A JSON object, valid until the next call. Null at the end, and after a failure.
  const char *(*nextRow)(Reader *reader);
  /// Null if there has been none.
  const char *(*failure)(const Reader *reader);
  void (*close)(Reader *reader);
};

/// The name has the version of this interface.
inline constexpr const char *kPluginGetter = "hlxParquetPlugin1";
using PluginGetter = const Plugin *(*)();

} // namespace hlx::parquet_plugin
