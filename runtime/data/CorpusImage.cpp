#include "runtime/data/CorpusImage.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/RandomBits.h"

#include <algorithm>
#include <cstring>

namespace hlx::data {
namespace {

/// The checksum is chained over blocks of this size, so that the writer can stream.
constexpr size_t kBlockBytes = 1 << 20;

struct Footer {
  uint64_t tokenWidth;
  uint64_t tokenCount;
  uint64_t recordCount;
  uint64_t trainedCount;
  uint64_t noteBytes;
};

template <typename T>
T load(const std::byte *source) {
  T value{};
  std::memcpy(&value, source, sizeof value);
  return value;
}

/// Moves `source` past them.
template <typename T>
std::vector<T> loadAll(const std::byte *&source, size_t count) {
  std::vector<T> values(count);
  for (T &value : values)
    value = load<T>(std::exchange(source, source + sizeof(T)));
  return values;
}

bool isConsistent(const Corpus &corpus) {
  size_t nextRange = 0;
  for (size_t i = 0; i < corpus.recordEnds.size(); ++i) {
    const TokenRange record = corpus.record(i);
    if (record.end < record.begin || record.end > corpus.tokens.size())
      return false;
    for (uint64_t done = record.begin;
         nextRange < corpus.trained.size() && corpus.trained[nextRange].begin < record.end;) {
      const TokenRange range = corpus.trained[nextRange++];
      if (range.begin <= std::exchange(done, range.end) || range.end <= range.begin || range.end > record.end)
        return false;
    }
  }
  return nextRange == corpus.trained.size();
}

uint64_t chainedChecksum(std::span<const std::byte> bytes) {
  uint64_t sum = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += kBlockBytes)
    sum = randomBits(sum, checksum(bytes.subspan(offset, std::min(kBlockBytes, bytes.size() - offset))));
  return sum;
}

} // namespace

CorpusImageWriter::CorpusImageWriter(Sink sink, int32_t vocabularySize)
    : sink(std::move(sink)), tokenWidth(vocabularySize <= 1 << 16 ? 2 : 4) {}

Status CorpusImageWriter::flushBlock() {
  runningChecksum = randomBits(runningChecksum, checksum(block));
  Status status = sink(block);
  block.clear();
  return status;
}

Status CorpusImageWriter::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    if (block.size() == kBlockBytes)
      HLX_TRY(flushBlock());
    size_t count = std::min(bytes.size(), kBlockBytes - block.size());
    block.insert(block.end(), bytes.data(), bytes.data() + count);
    bytes = bytes.subspan(count);
  }
  return {};
}

Status CorpusImageWriter::addTokens(std::span<const int32_t> ids) {
  tokenCount += ids.size();
  if (tokenWidth == sizeof(int32_t))
    return write(std::as_bytes(ids));
  const std::vector<uint16_t> narrow(ids.begin(), ids.end());
  return write(std::as_bytes(std::span(narrow)));
}

Status CorpusImageWriter::addRecord(std::span<const int32_t> ids, std::span<const uint8_t> marks) {
  for (size_t i = 0; i < marks.size(); ++i)
    if (marks[i] && i > 0 && marks[i - 1])
      ++trained.back().end;
    else if (marks[i])
      trained.push_back({tokenCount + i, tokenCount + i + 1});
  recordEnds.push_back(tokenCount + ids.size());
  return addTokens(ids);
}

Status CorpusImageWriter::finish(std::span<const std::string> notes) {
  std::string lines;
  for (const std::string &note : notes)
    lines += note + '\n';
  const Footer footer{tokenWidth, tokenCount, recordEnds.size(), trained.size(), lines.size()};
  HLX_TRY(write(std::as_bytes(std::span(recordEnds))));
  HLX_TRY(write(std::as_bytes(std::span(trained))));
  HLX_TRY(write(std::as_bytes(std::span(lines))));
  HLX_TRY(write(std::as_bytes(std::span(&footer, 1))));
  HLX_TRY(flushBlock());
  return sink(std::as_bytes(std::span(&runningChecksum, 1)));
}

std::optional<CorpusImage> readCorpusImage(const SharedBytes &image, const std::string &name) {
  if (image.bytes.size() < sizeof(Footer) + sizeof(uint64_t))
    return std::nullopt;
  const std::span<const std::byte> covered = image.bytes.first(image.bytes.size() - sizeof(uint64_t));
  if (chainedChecksum(covered) != load<uint64_t>(covered.data() + covered.size()))
    return std::nullopt;

  const size_t payloadBytes = covered.size() - sizeof(Footer);
  const auto footer = load<Footer>(covered.data() + payloadBytes);
  const uint64_t tokenBytes = footer.tokenCount * footer.tokenWidth;
  if ((footer.tokenWidth != 2 && footer.tokenWidth != 4) ||
      std::max({footer.tokenCount, footer.recordCount, footer.trainedCount, footer.noteBytes}) > payloadBytes ||
      tokenBytes + footer.recordCount * sizeof(uint64_t) + footer.trainedCount * sizeof(TokenRange) +
              footer.noteBytes !=
          payloadBytes)
    return std::nullopt;

  CorpusImage result;
  Corpus &corpus = result.corpus;
  corpus.tokens.append(image.slice(0, tokenBytes), footer.tokenWidth == 2 ? ElementType::U16 : ElementType::U32, name);
  const std::byte *next = covered.data() + tokenBytes;
  corpus.recordEnds = loadAll<uint64_t>(next, footer.recordCount);
  corpus.trained = loadAll<TokenRange>(next, footer.trainedCount);
  std::istringstream lines(std::string(reinterpret_cast<const char *>(next), footer.noteBytes));
  for (std::string line; std::getline(lines, line);)
    result.notes.push_back(line);
  return isConsistent(corpus) ? std::optional(std::move(result)) : std::nullopt;
}

} // namespace hlx::data
