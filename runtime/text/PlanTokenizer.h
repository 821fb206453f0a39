#pragma once

#include "runtime/plan/PlanFile.h"
#include "runtime/text/Tokenizer.h"

namespace hlx {

/// A tokenizer, with what its model's files say about special tokens and conversations.
struct PlanTokenizer {
  std::shared_ptr<const Tokenizer> tokenizer;
  TokenizerConfig config;
  /// The token that an empty text starts with, or -1.
  int32_t beginToken = -1;
  /// Every token that ends a text. The first is the one to end a record with: `eos_token`, if the model names one.
  std::vector<int32_t> endTokens;
  /// Of the tokenizer.json and its configuration, or zero for the byte tokenizer.
  uint64_t checksum = 0;

  static PlanTokenizer ofBytes();
  /// `endTokens` are those of the model's own configuration. `name` is for messages.
  static Result<PlanTokenizer> parse(std::string_view json, std::string_view configJson,
                                     std::span<const int32_t> endTokens, const std::string &name);

  /// The ids that generation goes on from. An empty prompt starts where a document does.
  Result<std::vector<int32_t>> encodePrompt(std::string_view prompt) const;
  /// Ends a record's ids with the tokenizer's suffix, or else with the first end token, unless those from `from` on
  /// have an end already. Only white space may follow that.
  void endRecord(std::vector<int32_t> &ids, size_t from) const;
};

/// The tokenizer that a plan carries, or else the byte tokenizer.
Result<PlanTokenizer> loadTokenizer(const PlanFile &plan);

} // namespace hlx
