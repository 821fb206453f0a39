#pragma once

#include "runtime/data/DataFiles.h"
#include "runtime/data/files/DataFile.h"

namespace hlx::data {

/// A classifier's inputs, with a row for each record of a text or a pair of texts. The consumer has a classifier, and
/// the records need a label only if its inputs do.
Result<NamedTensors> readLabelledTexts(std::span<const DataFile> files, const DataConsumer &consumer);

} // namespace hlx::data
