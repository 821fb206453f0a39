// A tokenized corpus as bytes, in the cache or in memory: tokens, records, a footer, and a checksum of all those.
#pragma once

#include "runtime/data/Corpus.h"

namespace hlx::data {

class CorpusImageWriter {
public:
  using Sink = std::function<Status(std::span<const std::byte>)>;
  CorpusImageWriter(Sink sink, int32_t vocabularySize);

  Status addTokens(std::span<const int32_t> ids);
  /// Makes a record of the tokens since the last one.
  void endRecord(uint64_t promptTokens) { records.push_back({tokenCount, promptTokens}); }
  Status finish(uint64_t droppedBytes);

private:
  Status write(std::span<const std::byte> bytes);
  Status flushBlock();

  Sink sink;
  uint64_t tokenWidth;
  uint64_t tokenCount = 0;
  std::vector<Record> records;
  std::vector<std::byte> block;
  uint64_t runningChecksum = 0;
};

struct CorpusImage {
  Corpus corpus;
  /// See Tokenizer::droppedBytes.
  uint64_t droppedBytes = 0;
};

/// Nothing if the bytes are damaged. `name` is that of the text file.
std::optional<CorpusImage> readCorpusImage(const SharedBytes &image, const std::string &name);

} // namespace hlx::data
