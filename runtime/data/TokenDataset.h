#pragma once

#include "runtime/data/Corpus.h"
#include "runtime/data/TokenLayout.h"

namespace hlx::data {

/// Consecutive tokens in a row. Those from `firstLabel` on that are trained are predicted from the ones before.
struct Window {
  uint64_t begin;
  uint32_t length;
  uint32_t firstLabel;
};

/// The most tokens in a window. With shifted labels the last is only a label.
inline uint64_t windowLength(const TokenLayout &layout) { return layout.sequence + layout.shiftLabels; }

/// A row for each window.
std::unique_ptr<Dataset> makeRowDataset(std::shared_ptr<const Corpus> corpus, std::vector<Window> windows,
                                        TokenLayout layout);

/// Running text between two token offsets. In order its examples are consecutive windows, and shuffled they are windows
/// at random offsets. It needs two tokens or more.
std::unique_ptr<Dataset> makeWindowDataset(std::shared_ptr<const Corpus> corpus, uint64_t begin, uint64_t end,
                                           TokenLayout layout);

/// The records of a corpus from index `begin` to `end`. One that is longer than the sequence gives several examples,
/// and short ones share one if the options and the model allow it.
Result<std::unique_ptr<Dataset>> makeRecordDataset(std::shared_ptr<const Corpus> corpus, size_t begin, size_t end,
                                                   TokenLayout layout, const DataOptions &options,
                                                   const std::string &name, const Notify &notify);

} // namespace hlx::data
