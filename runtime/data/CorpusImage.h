// A tokenized corpus as bytes, in the cache or in memory: tokens, the ends of records, the trained
// ranges, notes, a footer, and a checksum of all those.
#pragma once

#include "runtime/data/Corpus.h"

namespace hlx::data {

class CorpusImageWriter {
public:
  using Sink = std::function<Status(std::span<const std::byte>)>;
  CorpusImageWriter(Sink sink, int32_t vocabularySize);

  Status addTokens(std::span<const int32_t> ids);
  /// `marks` has one for each id that is trained.
  Status addRecord(std::span<const int32_t> ids, std::span<const uint8_t> marks);
  Status finish(std::span<const std::string> notes);

private:
  Status write(std::span<const std::byte> bytes);
  Status flushBlock();

  Sink sink;
  uint64_t tokenWidth;
  uint64_t tokenCount = 0;
  std::vector<uint64_t> recordEnds;
  std::vector<TokenRange> trained;
  std::vector<std::byte> block;
  uint64_t runningChecksum = 0;
};

struct CorpusImage {
  Corpus corpus;
  /// What the user should know about the file, also when its tokens come from the cache. One line each.
  std::vector<std::string> notes;
};

/// Nothing if the bytes are damaged. `name` is that of the text file.
std::optional<CorpusImage> readCorpusImage(const SharedBytes &image, const std::string &name);

} // namespace hlx::data
