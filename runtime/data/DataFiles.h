#pragma once

#include "runtime/data/Corpus.h"
#include "runtime/text/ClassifierFormat.h"

namespace hlx::data {

/// What the data has to fit.
struct DataConsumer {
  std::vector<BatchInput> inputs;
  PlanTokenizer tokenizer = PlanTokenizer::ofBytes();
  DataOptions options;
  /// See TokenLayout. Called only for text and tokens.
  std::function<Result<bool>()> wantsShiftedLabels = [] { return Result(true); };
  Notify notify;
  /// If set, records are texts with a class each.
  std::optional<ClassifierFormat> classifier;
};

struct LoadedData {
  std::unique_ptr<Dataset> main;
  /// The end of the data, if a share was held out.
  std::unique_ptr<Dataset> heldOut;
  /// "1,003,854 tokens", or "900 records (52,000 tokens, 31,000 trained, 2 records cut)"
  std::string mainDescription, heldOutDescription;
};

/// Opens text, records, token files, safetensors or a folder of images. See openDataFiles for `path`.
Result<LoadedData> loadData(const std::string &path, double heldOutShare, const DataConsumer &consumer);

/// The tokens that loadData makes its examples of.
Result<Corpus> loadCorpus(const std::string &path, const DataConsumer &consumer);

/// For each record in turn, the ids from which a model would write its answer. A record needs no answer.
Result<std::vector<std::vector<int32_t>>> readPrompts(const std::string &path, const DataConsumer &consumer);

} // namespace hlx::data
