#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace hlx {

/// A text that is one token wherever it stands, such as `<|endoftext|>`.
struct AddedToken {
  std::string content;
  /// If negative, the id that the vocabulary has for the text, or else the next free one.
  int32_t id = -1;
  bool special = false;
  /// Whether it is looked for after the text is normalised.
  bool normalized = false;
  /// Whether it counts only between characters that are not part of a word.
  bool singleWord = false;
  /// Whether it swallows the white space on that side.
  bool stripLeft = false;
  bool stripRight = false;
  /// Whether these options replace those that tokenizer.json has for the same text.
  bool hasOptions = true;
};

/// Where a tokenizer puts a space of its own: before each stretch between added tokens, before the text, or nowhere.
enum class PrefixSpace { Always, First, Never };

/// What a tokenizer_config.json adds to a tokenizer.json.
struct TokenizerConfig {
  /// An empty text is an empty configuration. `name` is for messages.
  static Result<TokenizerConfig> parse(std::string_view json, const std::string &name);

  /// The text of `bos_token`, `eos_token` and their like, by that name.
  std::map<std::string, std::string> namedTokens;
  /// Those of `added_tokens_decoder`, and then all special tokens.
  std::vector<AddedToken> addedTokens;
  /// Jinja source by name. A model with one template has it as "default".
  std::map<std::string, std::string> chatTemplates;
  /// `temperature` and the other defaults of generation_config.json, by their names there. True is one.
  std::map<std::string, double> sampling;
  /// Set for the class LlamaTokenizer, which in `transformers` treats spaces by its own options, whatever
  /// tokenizer.json says.
  std::optional<PrefixSpace> llamaPrefixSpace;
};

} // namespace hlx
