#include "runtime/data/Preview.h"

#include "runtime/data/TokenLayout.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {
namespace {

std::string asJson(const EncodedText &example) {
  auto number = [](int32_t value) { return std::to_string(value); };
  return joined("{\"tokens\": [", commaSeparated(example.ids, number), "], \"trained\": [",
                commaSeparated(example.marks, number), "]}");
}

/// Keeps line breaks and tabs, and spells out what else a terminal would obey.
std::string visible(std::string_view text) {
  std::string shown;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_of("\n\t", begin), text.size());
    shown.append(printable(text.substr(begin, end - begin))).append(text.substr(end, 1));
  }
  return shown;
}

std::string asText(const EncodedText &example, const Tokenizer &tokenizer, PreviewStyle style) {
  const bool isColoured = style == PreviewStyle::Colours;
  std::string shown;
  for (size_t i = 0; i < example.ids.size();) {
    const uint8_t isTrained = example.marks[i];
    std::string stretch;
    for (; i < example.ids.size() && example.marks[i] == isTrained; ++i) {
      const std::string_view bytes = tokenizer.bytesOf(example.ids[i]);
      stretch += bytes.empty() ? joined("<#", example.ids[i], ">") : std::string(bytes);
    }
    shown += !isTrained ? visible(stretch)
                        : joined(isColoured ? "\x1B[32m" : "⟦", visible(stretch), isColoured ? "\x1B[0m" : "⟧");
  }
  return shown;
}

} // namespace

Status previewData(const std::string &path, const DataConsumer &consumer, PreviewStyle style,
                   const std::function<Status(const std::string &)> &print) {
  HLX_ASSIGN(const Corpus corpus, loadCorpus(path, consumer));
  HLX_ASSIGN(const TokenLayout layout, TokenLayout::of(consumer.inputs));
  const bool hasRecords = !corpus.recordEnds.empty();
  const uint64_t sequence = layout.sequence, size = corpus.tokens.size();
  const uint64_t count = hasRecords ? corpus.recordEnds.size() : (size - 1 + sequence - 1) / sequence;

  for (uint64_t i = 0; i < count; ++i) {
    const TokenRange range =
        hasRecords ? corpus.record(i) : TokenRange{i * sequence, std::min((i + 1) * sequence + 1, size)};
    const TokenRange allButFirst{range.begin + 1, range.end};
    EncodedText example{std::vector<int32_t>(range.size()), std::vector<uint8_t>(range.size())};
    HLX_TRY(corpus.tokens.read(range.begin, example.ids, layout.idLimit));
    for (TokenRange trained : hasRecords ? corpus.trainedIn(range) : std::span(&allButFirst, 1))
      std::fill_n(example.marks.begin() + (trained.begin - range.begin), trained.size(), 1);
    const bool isChosen = layout.takesPairs() && i % 2 == 0, isRejected = layout.takesPairs() && i % 2 == 1;
    const std::string title = layout.takesPairs() ? joined("record ", i / 2 + 1, isChosen ? ", chosen" : ", rejected")
                                                  : joined(hasRecords ? "record " : "window ", i + 1);
    if (style != PreviewStyle::Json)
      HLX_TRY(print(joined("--- ", title, ": ", range.size(), " tokens, ", std::ranges::count(example.marks, 1),
                           " trained\n", asText(example, *consumer.tokenizer.tokenizer, style), "\n")));
    else if (isChosen)
      HLX_TRY(print(joined("{\"chosen\": ", asJson(example), ", \"rejected\": ")));
    else
      HLX_TRY(print(asJson(example) + (isRejected ? "}\n" : "\n")));
  }
  return {};
}

} // namespace hlx::data
