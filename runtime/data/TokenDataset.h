#pragma once

#include "runtime/data/Corpus.h"

namespace hlx::data {

/// How token ids feed a model's inputs.
struct TokenLayout {
  enum Role { Ids, Labels, AttentionMask, Positions, TokenTypes };
  struct Input {
    Role role;
    ElementType type;
    /// Whether one row serves the whole batch.
    bool isShared;
  };

  /// Recognises the inputs by their usual names, and refuses a model that text cannot feed.
  static Result<TokenLayout> of(std::span<const BatchInput> inputs);

  std::vector<Input> inputs;
  int64_t sequence = 0;
  /// Every id is below this.
  int64_t idLimit = 0;
  /// Whether a label is the next token. Otherwise it is the same token, for a model that shifts its labels itself.
  bool shiftLabels = true;
};

/// Running text between two token offsets. In order its examples are consecutive windows, and shuffled they are windows
/// at random offsets. It needs two tokens or more.
std::unique_ptr<Dataset> makeWindowDataset(TokenSequence tokens, uint64_t begin, uint64_t end, TokenLayout layout);

/// The records of a corpus from index `begin` to `end`. One that is longer than the sequence gives several examples.
Result<std::unique_ptr<Dataset>> makeRecordDataset(const Corpus &corpus, size_t begin, size_t end, TokenLayout layout,
                                                   const std::string &name, const Notify &notify);

} // namespace hlx::data
