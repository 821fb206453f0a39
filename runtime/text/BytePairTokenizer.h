#pragma once

#include "runtime/text/AddedTokens.h"
#include "runtime/text/BytePairModel.h"
#include "runtime/text/Normalizer.h"
#include "runtime/text/Regex.h"
#include "runtime/text/Tokenizer.h"

namespace hlx {

/// One stage of cutting text into words. Each piece that it gives goes on to the next stage.
struct SplitStage {
  enum Keep { Both, Matches, Gaps };
  /// Without one, the piece stays whole.
  std::optional<Regex> pattern;
  Keep keep = Both;
  bool addPrefixSpace = false;
};

/// text -> added tokens -> normal forms -> normalised added tokens -> words -> merges
class BytePairTokenizer final : public Tokenizer {
public:
  struct Token {
    std::string bytes;
    bool special = false;
  };
  struct Definition {
    AddedTokens rawAddedTokens;
    std::vector<NormalForm> normalForms;
    AddedTokens normalizedAddedTokens;
    std::vector<SplitStage> stages;
    std::optional<BytePairModel> model;
    /// By id.
    std::vector<Token> tokens;
    std::vector<int32_t> prefix;
    std::vector<int32_t> suffix;
    int32_t endToken = -1;
  };

  explicit BytePairTokenizer(Definition definition) : definition(std::move(definition)) {}

  Status encode(std::string_view text, std::vector<int32_t> &ids) const override;
  std::string_view bytesOf(int32_t id) const override {
    return has(id) ? definition.tokens[id].bytes : std::string_view();
  }
  bool isSpecial(int32_t id) const override { return has(id) && definition.tokens[id].special; }
  int32_t vocabularySize() const override { return static_cast<int32_t>(definition.tokens.size()); }
  std::span<const int32_t> prefix() const override { return definition.prefix; }
  std::span<const int32_t> suffix() const override { return definition.suffix; }
  int32_t endToken() const override { return definition.endToken; }
  uint64_t droppedBytes() const override { return definition.model->droppedBytes(); }

private:
  bool has(int32_t id) const { return id >= 0 && id < vocabularySize(); }
  Status encodeFromStage(size_t stageIndex, std::string_view piece, std::vector<int32_t> &ids) const;

  Definition definition;
};

} // namespace hlx
