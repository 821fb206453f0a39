#pragma once

#include "runtime/plan/PlanFile.h"
#include "runtime/text/Tokenizer.h"

namespace hlx {

struct PlanTokenizer {
  std::unique_ptr<Tokenizer> tokenizer;
  /// Those of the model's configuration, else the tokenizer's own, if any.
  std::vector<int32_t> endTokens;
  /// Of the tokenizer.json, or zero for the byte tokenizer.
  uint64_t checksum = 0;
};

/// The tokenizer that a plan carries, or else the byte tokenizer.
Result<PlanTokenizer> loadTokenizer(const PlanFile &plan);

} // namespace hlx
