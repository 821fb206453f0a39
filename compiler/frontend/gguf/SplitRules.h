// A GGUF file does not say how a byte-level tokenizer splits text into words. `tokenizer.ggml.pre` only names the rule.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace hlx::gguf {

/// What ByteLevel's `use_regex` splits by.
inline constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kEachDigit = R"(\p{N})";

struct SplitRule {
  /// The first is the one that is written.
  std::vector<std::string_view> names;
  /// Applied in turn. Each match becomes a piece of its own.
  std::vector<std::string_view> patterns;
  /// Whether a word that is a token is taken whole, without merging. For these rules llama.cpp also adds the begin
  /// token, unless the file says not to.
  bool ignoresMerges = false;
  /// Whether text is first brought into Unicode's NFC.
  bool composes = false;
};

std::span<const SplitRule> splitRules();

} // namespace hlx::gguf
