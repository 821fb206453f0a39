#pragma once

#include "runtime/data/Dataset.h"
#include "runtime/data/TokenSequence.h"
#include "runtime/text/PlanTokenizer.h"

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

enum class TextFormat { Plain, JsonLines };

/// Tokenizes a file. The ids of a large one go straight to a file in the cache folder, where later runs find them.
Result<Corpus> tokenizeCorpus(const SharedBytes &contents, const std::string &name, TextFormat format,
                              const PlanTokenizer &encoding, const Notify &notify);

} // namespace hlx::data
