#pragma once

#include "runtime/text/Tokenizer.h"
#include "runtime/text/models/WordModel.h"
#include "runtime/text/pipeline/AddedTokens.h"

namespace hlx {

/// A tokenizer as tokenizer.json describes it:
/// text -> added tokens -> normalizers -> normalised added tokens -> pre-tokenizers -> model
struct Pipeline {
  struct Token {
    std::string bytes;
    bool special = false;
  };

  AddedTokens rawAddedTokens;
  std::vector<Stage> normalizers;
  AddedTokens normalizedAddedTokens;
  std::vector<Stage> preTokenizers;
  std::unique_ptr<WordModel> model;

  /// By id.
  std::vector<Token> tokens;
  WordMap<int32_t> addedTokenIds;
  std::vector<int32_t> prefix, suffix;
  int32_t endToken = -1;
};

/// Passes a piece through all the stages, and hands `last` what comes out. No stage sees an empty piece.
Status runStages(std::span<const Stage> stages, const Piece &piece, const PieceSink &last);

std::unique_ptr<Tokenizer> makeTokenizer(Pipeline pipeline);

} // namespace hlx
