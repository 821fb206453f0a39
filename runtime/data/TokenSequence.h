#pragma once

#include "runtime/data/Dataset.h"

namespace hlx::data {

/// Token ids in one or several blocks of memory, which are usually mapped files.
class TokenSequence {
public:
  /// `type` is U8, U16, U32 or U64. `name` is for messages.
  void append(SharedBytes tokens, ElementType type, std::string name);
  void append(const TokenSequence &other);
  /// Appends a token file of llm.c, known by its header, or else one of nanoGPT: bare ids, whose width shows in them.
  Status appendTokenFile(const SharedBytes &contents, const std::string &name, const Notify &notify);
  static bool hasLlmcHeader(const SharedBytes &contents);

  uint64_t size() const { return total; }
  /// Fails on an id that is not below `limit`.
  Status read(uint64_t offset, std::span<int32_t> ids, int64_t limit) const;

private:
  struct Block {
    SharedBytes tokens;
    ElementType type;
    std::string name;
    uint64_t first;
  };
  std::vector<Block> blocks;
  uint64_t total = 0;
};

} // namespace hlx::data
