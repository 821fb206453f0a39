#pragma once

#include "runtime/data/RecordEncoder.h"
#include "runtime/data/TokenSequence.h"
#include "runtime/data/files/DataFile.h"

namespace hlx::data {

/// Offsets in a corpus's tokens.
struct TokenRange {
  uint64_t begin, end;
  uint64_t size() const { return end - begin; }
};

struct Corpus {
  TokenSequence tokens;
  /// A record starts where the one before it ends. Empty for running text.
  std::vector<uint64_t> recordEnds;
  /// The tokens of records that are labels, in order. No range is empty or holds a record's first token.
  std::vector<TokenRange> trained;

  TokenRange record(size_t index) const { return {index == 0 ? 0 : recordEnds[index - 1], recordEnds[index]}; }
  /// The ranges of `trained` that overlap `range`.
  std::span<const TokenRange> trainedIn(TokenRange range) const;
  void append(const Corpus &other);
};

/// Tokenizes a file of text or records, on all cores. The ids of a large one go straight to a file in the cache folder,
/// where later runs find them.
Result<Corpus> tokenizeCorpus(const DataFile &file, const RecordEncoder &encoder, const Notify &notify);

} // namespace hlx::data
