#include "runtime/data/DataFiles.h"

#include "runtime/data/LabelledTexts.h"
#include "runtime/data/PreferenceDataset.h"
#include "runtime/data/TensorDataset.h"
#include "runtime/data/TokenDataset.h"
#include "runtime/data/files/RecordFiles.h"
#include "runtime/data/images/ImageFolder.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

#include <algorithm>
#include <cmath>

namespace hlx::data {
namespace {

/// So many tokens are checked before the first step, which takes about a second. All are checked when they are read.
constexpr uint64_t kTokensCheckedAhead = 1 << 28;

/// Makes the datasets of `count` units, of which each needs `least`.
Result<LoadedData> split(const std::string &path, uint64_t count, uint64_t least, const char *unit, double heldOutShare,
                         const std::function<Result<std::unique_ptr<Dataset>>(uint64_t, uint64_t)> &slice) {
  if (count == 0)
    return Status::error(printable(path), ": the data is empty");
  const uint64_t held = heldOutShare > 0 ? std::max<uint64_t>(least, std::llround(count * heldOutShare)) : 0;
  auto describe = [&](uint64_t amount) { return joined(describeCount(amount), " ", unit, amount == 1 ? "" : "s"); };
  if (count < held + least)
    return Status::error(printable(path), ": the data is too short, with ", describe(count),
                         held > 0 ? ", to hold a part out; use --val-split 0" : "");
  LoadedData data;
  HLX_ASSIGN(data.main, slice(0, count - held));
  data.mainDescription = describe(count - held) + data.main->describeDetails();
  if (held > 0) {
    HLX_ASSIGN(data.heldOut, slice(count - held, count));
    data.heldOutDescription = describe(held) + data.heldOut->describeDetails();
  }
  return data;
}

Result<LoadedData> loadTensors(const std::string &path, const NamedTensors &tensors, double heldOutShare,
                               const DataConsumer &consumer) {
  HLX_ASSIGN(auto examples, ExampleTensors::match(tensors, consumer.inputs, path, consumer.notify));
  return split(path, examples.size(), 1, "example", heldOutShare,
               [&](uint64_t begin, uint64_t end) { return Result(examples.slice(begin, end)); });
}

Status checkAhead(const TokenSequence &tokens, int64_t idLimit) {
  std::vector<int32_t> ids(1 << 16);
  const uint64_t end = std::min(tokens.size(), kTokensCheckedAhead);
  for (uint64_t offset = 0; offset < end; offset += ids.size())
    HLX_TRY(tokens.read(offset, std::span(ids).first(std::min<uint64_t>(ids.size(), end - offset)), idLimit));
  return {};
}

Result<RecordEncoder> makeEncoder(bool hasRecords, const TokenLayout &layout, const DataConsumer &consumer) {
  const int64_t idLimit = layout.idLimit;
  PlanTokenizer tokens = consumer.tokenizer;
  if (!tokens.endTokens.empty() && tokens.endTokens.front() >= idLimit) {
    if (hasRecords)
      consumer.notify(
          joined("records get no end token: its id ", tokens.endTokens.front(), " is not in the model's vocabulary"));
    tokens.endTokens.clear();
  }
  if (tokens.checksum == 0 && idLimit > 1 << 12 && idLimit != INT32_MAX)
    consumer.notify(joined("the plan has no tokenizer, so text is read as bytes, although the model has ",
                           describeCount(idLimit), " ids; to use its own, compile with --tokenizer tokenizer.json"));
  DataOptions options = consumer.options;
  options.hasPreferences = layout.takesPairs();
  return RecordEncoder::create(tokens, options);
}

Result<Corpus> readCorpus(std::span<const DataFile> files, const TokenLayout &layout, const DataConsumer &consumer) {
  if (layout.takesPairs() && !files[0].hasRecords())
    return Status::error(inQuotes(files[0].name), " has no records; DPO needs 'prompt', 'chosen' and 'rejected'");
  Corpus corpus;
  if (files[0].format == Format::Tokens) {
    for (const DataFile &file : files)
      HLX_TRY(corpus.tokens.appendTokenFile(file.contents, file.name, consumer.notify));
  } else {
    HLX_ASSIGN(const RecordEncoder encoder, makeEncoder(files[0].hasRecords(), layout, consumer));
    const std::vector<int32_t> &endTokens = encoder.tokens.endTokens;
    for (const DataFile &file : files) {
      // Each file of running text is a document of its own.
      if (!file.hasRecords() && corpus.tokens.size() > 0 && !endTokens.empty())
        corpus.tokens.append(SharedBytes::copyOf(endTokens.data(), sizeof(int32_t)), ElementType::U32, file.name);
      HLX_ASSIGN(const Corpus part, tokenizeCorpus(file, encoder, consumer.notify));
      corpus.append(part);
    }
  }
  HLX_TRY(checkAhead(corpus.tokens, layout.idLimit));
  return corpus;
}

} // namespace

Result<LoadedData> loadData(const std::string &path, double heldOutShare, const DataConsumer &consumer) {
  if (isImageFolderFor(path, consumer))
    return loadImageFolder(path, heldOutShare, consumer);
  HLX_ASSIGN(const std::vector<DataFile> files, openDataFiles(path, consumer.options.columns, consumer.notify));
  if (files[0].format == Format::Tensors) {
    HLX_ASSIGN(SafetensorsFile file, parseSafetensors(files[0].contents, files[0].name));
    return loadTensors(files[0].name, file.tensors, heldOutShare, consumer);
  }
  if (consumer.classifier) {
    HLX_ASSIGN(NamedTensors tensors, readLabelledTexts(files, consumer));
    return loadTensors(path, tensors, heldOutShare, consumer);
  }

  HLX_ASSIGN(TokenLayout layout, TokenLayout::of(consumer.inputs));
  HLX_ASSIGN(Corpus read, readCorpus(files, layout, consumer));
  const auto corpus = std::make_shared<const Corpus>(std::move(read));
  HLX_ASSIGN(layout.shiftLabels, consumer.wantsShiftedLabels());
  if (layout.takesPairs())
    return split(path, corpus->recordEnds.size() / 2, 1, "pair", heldOutShare, [&](uint64_t begin, uint64_t end) {
      return Result(makePreferenceDataset(corpus, begin, end, layout, path, consumer.notify));
    });
  if (files[0].hasRecords())
    return split(path, corpus->recordEnds.size(), 1, "record", heldOutShare, [&](uint64_t begin, uint64_t end) {
      return makeRecordDataset(corpus, begin, end, layout, consumer.options, path, consumer.notify);
    });
  return split(path, corpus->tokens.size(), 2, "token", heldOutShare,
               [&](uint64_t begin, uint64_t end) { return Result(makeWindowDataset(corpus, begin, end, layout)); });
}

Result<Corpus> loadCorpus(const std::string &path, const DataConsumer &consumer) {
  HLX_ASSIGN(const std::vector<DataFile> files, openDataFiles(path, consumer.options.columns, consumer.notify));
  if (files[0].format == Format::Tensors)
    return Status::error(inQuotes(path), " holds tensors, not text or tokens");
  HLX_ASSIGN(const TokenLayout layout, TokenLayout::of(consumer.inputs));
  HLX_ASSIGN(Corpus corpus, readCorpus(files, layout, consumer));
  if (corpus.tokens.size() == 0)
    return Status::error(printable(path), ": the data is empty");
  return corpus;
}

Result<std::vector<std::vector<int32_t>>> readPrompts(const std::string &path, const DataConsumer &consumer) {
  const Columns &columns = consumer.options.columns;
  HLX_ASSIGN(const std::vector<DataFile> files, openDataFiles(path, columns, consumer.notify));
  if (!files[0].hasRecords())
    return Status::error(inQuotes(path), " has no records; give JSON, CSV, TSV or Parquet");
  HLX_ASSIGN(const RecordEncoder encoder, RecordEncoder::create(consumer.tokenizer, consumer.options));
  std::vector<std::vector<int32_t>> prompts;
  auto addPrompt = [&](const RawRecord &raw) {
    HLX_ASSIGN(const jinja::Value fields, raw.fields());
    HLX_ASSIGN(Record record, readRecord(fields, columns, false));
    HLX_ASSIGN(prompts.emplace_back(), encoder.encodePrompt(std::move(record)));
    return Status();
  };
  for (const DataFile &file : files)
    HLX_TRY(readRecords(file, columns, consumer.notify, [&](const RawRecord &raw) {
      const Status status = addPrompt(raw);
      return status.ok() ? status : Status::error(printable(file.name), ":", raw.line, ": ", status.message());
    }));
  if (prompts.empty())
    return Status::error(printable(path), ": the data is empty");
  return prompts;
}

} // namespace hlx::data
