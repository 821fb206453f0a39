#pragma once

#include "runtime/data/TokenDataset.h"

namespace hlx::data {

/// The pairs from index `begin` to `end` of a corpus whose records are a chosen and a rejected answer in turn.
std::unique_ptr<Dataset> makePreferenceDataset(const std::shared_ptr<const Corpus> &corpus, size_t begin, size_t end,
                                               TokenLayout layout, const std::string &name, const Notify &notify);

} // namespace hlx::data
