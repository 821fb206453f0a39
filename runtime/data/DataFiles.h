#pragma once

#include "runtime/data/Corpus.h"

namespace hlx::data {

/// What the data has to fit.
struct DataConsumer {
  std::vector<BatchInput> inputs;
  PlanTokenizer tokenizer = PlanTokenizer::ofBytes();
  /// See TokenLayout. Called only for text and tokens.
  std::function<Result<bool>()> wantsShiftedLabels = [] { return Result(true); };
  Notify notify;
};

struct LoadedData {
  std::unique_ptr<Dataset> main;
  /// The end of the data, if a share was held out.
  std::unique_ptr<Dataset> heldOut;
  /// "1,003,854 tokens"
  std::string mainDescription, heldOutDescription;
};

/// Opens plain text, JSON Lines, token files or safetensors. A `*` in the file's name joins several token files.
Result<LoadedData> loadData(const std::string &path, double heldOutShare, const DataConsumer &consumer);

} // namespace hlx::data
