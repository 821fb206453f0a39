// Learns a byte-level BPE tokenizer of GPT-2's kind.
#pragma once

#include "runtime/text/models/WordModel.h"
#include "runtime/text/pipeline/AddedTokens.h"

#include <span>

namespace hlx {

using WordCounts = WordMap<uint64_t>;

/// Cuts texts into words as the learnt tokenizer will, and counts them on all cores.
class WordCounter {
public:
  explicit WordCounter(std::span<const std::string> specialTokens);

  /// `text` is valid UTF-8. No word reaches from one text into the next.
  Status add(std::string text);
  Result<WordCounts> finish() &&;

private:
  Status countWaiting();

  AddedTokens specialTokens;
  Stage splitIntoWords;
  std::vector<std::string> waiting;
  size_t waitingBytes = 0;
  /// One for each thread.
  std::vector<WordCounts> counts;
};

/// The bytes of two tokens that make a new one.
using LearntMerge = std::pair<std::string, std::string>;

/// Merges the most frequent pair again and again, in time that is n log n in the size of the different words. Gives
/// fewer than `count` if no pair is left. Ties go to the tokens that are older.
Result<std::vector<LearntMerge>> learnMerges(const WordCounts &words, size_t count);

/// A tokenizer.json with the special tokens, then the 256 bytes, and then a token for each merge.
std::string writeTokenizerJson(std::span<const std::string> specialTokens, std::span<const LearntMerge> merges);

} // namespace hlx
