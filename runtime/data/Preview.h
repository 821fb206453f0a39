#pragma once

#include "runtime/data/DataFiles.h"

namespace hlx::data {

enum class PreviewStyle {
  /// One object a line, with `tokens` and `trained`.
  Json,
  /// Text in which the trained tokens are green.
  Colours,
  /// Text in which they stand between ⟦ and ⟧.
  Brackets
};

/// Hands `print` each record as the model will see it, before packing. Running text comes in consecutive windows.
Status previewData(const std::string &path, const DataConsumer &consumer, PreviewStyle style,
                   const std::function<Status(const std::string &)> &print);

} // namespace hlx::data
