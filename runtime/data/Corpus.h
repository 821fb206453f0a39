#pragma once

#include "runtime/data/Dataset.h"
#include "runtime/data/TokenSequence.h"
#include "runtime/text/Tokenizer.h"

namespace hlx::data {

/// A record starts where the one before it ends.
struct Record {
  uint64_t end;
  /// The tokens at its start that are no labels.
  uint64_t promptTokens;
};

struct Corpus {
  TokenSequence tokens;
  /// Empty for running text.
  std::vector<Record> records;
};

struct TextEncoding {
  const Tokenizer *tokenizer = nullptr;
  /// Tells tokenizers apart in the cache. Zero for the byte tokenizer.
  uint64_t tokenizerChecksum = 0;
  /// Ends each record unless the tokenizer's template has a suffix, or is -1.
  int32_t endToken = -1;
};

enum class TextFormat { Plain, JsonLines };

/// Tokenizes a file. The ids of a large one go straight to a file in the cache folder, where later runs find them.
Result<Corpus> tokenizeCorpus(const SharedBytes &contents, const std::string &name, TextFormat format,
                              const TextEncoding &encoding, const Notify &notify);

} // namespace hlx::data
