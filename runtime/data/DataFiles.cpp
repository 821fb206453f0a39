#include "runtime/data/DataFiles.h"

#include "runtime/data/TensorDataset.h"
#include "runtime/data/TextReader.h"
#include "runtime/data/TokenDataset.h"
#include "runtime/support/LetterCase.h"
#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

#include <algorithm>
#include <cmath>

namespace hlx::data {
namespace {

/// So many tokens are checked before the first step, which takes about a second. All are checked when they are read.
constexpr uint64_t kTokensCheckedAhead = 1 << 28;

enum class Format { Text, JsonLines, Tokens, Tensors };

Result<Format> formatOf(const std::string &path, const SharedBytes &contents) {
  const std::string extension = lowered(extensionOf(path));
  if (extension == ".safetensors")
    return Format::Tensors;
  if (extension == ".bin" || TokenSequence::hasLlmcHeader(contents))
    return Format::Tokens;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json")
    return Format::JsonLines;
  if (extension == ".txt")
    return Format::Text;
  std::string start;
  HLX_TRY(TextReader(contents.text(), path).readPiece(start));
  start.erase(0, start.find_first_not_of(" \t\n"));
  return start.starts_with("{\"") ? Format::JsonLines : Format::Text;
}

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
  LoadedData data{.mainDescription = describe(count - held), .heldOutDescription = describe(held)};
  HLX_ASSIGN(data.main, slice(0, count - held));
  if (held > 0) {
    HLX_ASSIGN(data.heldOut, slice(count - held, count));
  }
  return data;
}

Result<LoadedData> loadTensors(const std::string &path, const SharedBytes &contents, double heldOutShare,
                               const DataConsumer &consumer) {
  HLX_ASSIGN(SafetensorsFile file, parseSafetensors(contents, path));
  HLX_ASSIGN(auto examples, ExampleTensors::match(file.tensors, consumer.inputs, path, consumer.notify));
  return split(path, examples.size(), 1, "example", heldOutShare,
               [&](uint64_t begin, uint64_t end) { return Result(examples.slice(begin, end)); });
}

Result<Corpus> loadTokenFiles(const std::vector<std::string> &paths, const SharedBytes &first) {
  Corpus corpus;
  HLX_TRY(corpus.tokens.appendTokenFile(first, paths[0]));
  for (const std::string &path : std::span(paths).subspan(1)) {
    HLX_ASSIGN(SharedBytes contents, mapFile(path));
    HLX_ASSIGN(Format format, formatOf(path, contents));
    if (format != Format::Tokens)
      return Status::error(inQuotes(path), " is not a token file like ", inQuotes(paths[0]));
    HLX_TRY(corpus.tokens.appendTokenFile(contents, path));
  }
  return corpus;
}

Status checkAhead(const TokenSequence &tokens, int64_t idLimit) {
  std::vector<int32_t> ids(1 << 16);
  const uint64_t end = std::min(tokens.size(), kTokensCheckedAhead);
  for (uint64_t offset = 0; offset < end; offset += ids.size())
    HLX_TRY(tokens.read(offset, std::span(ids).first(std::min<uint64_t>(ids.size(), end - offset)), idLimit));
  return {};
}

Result<Corpus> loadText(const std::string &path, const SharedBytes &contents, Format format, int64_t idLimit,
                        const DataConsumer &consumer) {
  PlanTokenizer encoding = consumer.tokenizer;
  if (format == Format::JsonLines && !encoding.endTokens.empty() && encoding.endTokens.front() >= idLimit) {
    consumer.notify(
        joined("records get no end token: its id ", encoding.endTokens.front(), " is not in the model's vocabulary"));
    encoding.endTokens.clear();
  }
  if (encoding.checksum == 0 && idLimit > 1 << 12 && idLimit != INT32_MAX)
    consumer.notify(joined("the plan has no tokenizer, so text is read as bytes, although the model has ",
                           describeCount(idLimit), " ids; to use its own, compile with --tokenizer tokenizer.json"));
  return tokenizeCorpus(contents, path, format == Format::Text ? TextFormat::Plain : TextFormat::JsonLines, encoding,
                        consumer.notify);
}

} // namespace

Result<LoadedData> loadData(const std::string &path, double heldOutShare, const DataConsumer &consumer) {
  const std::vector<std::string> paths = expandWildcards(path);
  HLX_ASSIGN(SharedBytes contents, mapFile(paths[0]));
  HLX_ASSIGN(Format format, formatOf(paths[0], contents));
  if (paths.size() > 1 && format != Format::Tokens)
    return Status::error(inQuotes(path), " matches ", paths.size(), " files, but only token files can be joined");
  if (format == Format::Tensors)
    return loadTensors(paths[0], contents, heldOutShare, consumer);

  HLX_ASSIGN(TokenLayout layout, TokenLayout::of(consumer.inputs));
  HLX_ASSIGN(Corpus corpus, format == Format::Tokens ? loadTokenFiles(paths, contents)
                                                     : loadText(paths[0], contents, format, layout.idLimit, consumer));
  HLX_TRY(checkAhead(corpus.tokens, layout.idLimit));
  HLX_ASSIGN(layout.shiftLabels, consumer.wantsShiftedLabels());
  if (format == Format::JsonLines)
    return split(path, corpus.records.size(), 1, "record", heldOutShare, [&](uint64_t begin, uint64_t end) {
      return makeRecordDataset(corpus, begin, end, layout, path, consumer.notify);
    });
  return split(path, corpus.tokens.size(), 2, "token", heldOutShare, [&](uint64_t begin, uint64_t end) {
    return Result(makeWindowDataset(corpus.tokens, begin, end, layout));
  });
}

} // namespace hlx::data
