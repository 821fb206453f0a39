#include "runtime/data/CorpusImage.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/RandomBits.h"

#include <cstring>

namespace hlx::data {
namespace {

/// The checksum is chained over blocks of this size, so that the writer can stream.
constexpr size_t kBlockBytes = 1 << 20;

struct Footer {
  uint64_t tokenWidth;
  uint64_t tokenCount;
  uint64_t recordCount;
  uint64_t droppedBytes;
};

template <typename T>
T load(const std::byte *source) {
  T value{};
  std::memcpy(&value, source, sizeof value);
  return value;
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

Status CorpusImageWriter::finish(uint64_t droppedBytes) {
  const Footer footer{tokenWidth, tokenCount, records.size(), droppedBytes};
  HLX_TRY(write(std::as_bytes(std::span(records))));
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
  if ((footer.tokenWidth != 2 && footer.tokenWidth != 4) || footer.tokenCount > payloadBytes ||
      footer.recordCount > payloadBytes || tokenBytes + footer.recordCount * sizeof(Record) != payloadBytes)
    return std::nullopt;

  CorpusImage result{.droppedBytes = footer.droppedBytes};
  result.corpus.tokens.append(image.slice(0, tokenBytes), footer.tokenWidth == 2 ? ElementType::U16 : ElementType::U32,
                              name);
  uint64_t begin = 0;
  for (uint64_t i = 0; i < footer.recordCount; ++i) {
    const auto record = load<Record>(covered.data() + tokenBytes + i * sizeof(Record));
    if (record.end < begin || record.end > footer.tokenCount)
      return std::nullopt;
    result.corpus.records.push_back(record);
    begin = record.end;
  }
  return result;
}

} // namespace hlx::data
