#include "runtime/support/Text.h"
#include "runtime/text/learning/LearnTokenizer.h"
#include "runtime/text/models/ByteAlphabet.h"

namespace hlx {
namespace {

constexpr const char *kByteLevel =
    R"({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true})";

std::string asLines(const std::vector<std::string> &entries) {
  std::string text;
  for (const std::string &entry : entries)
    text += (text.empty() ? "\n    " : ",\n    ") + entry;
  return text + "\n  ";
}

} // namespace

std::string writeTokenizerJson(std::span<const std::string> specialTokens, std::span<const LearntMerge> merges) {
  std::vector<std::string> added, vocabulary, pairs;
  auto addToken = [&](const std::string &text) {
    vocabulary.push_back(joined(jsonString(text), ": ", vocabulary.size()));
  };
  for (const std::string &token : specialTokens) {
    added.push_back(
        joined(R"({"id": )", added.size(), R"(, "content": )", jsonString(token),
               R"(, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false, "special": true})"));
    addToken(token);
  }
  for (int byte = 0; byte < 256; ++byte)
    addToken(escapeBytes(std::string(1, static_cast<char>(byte))));
  for (const auto &[left, right] : merges) {
    addToken(escapeBytes(left + right));
    pairs.push_back(joined("[", jsonString(escapeBytes(left)), ", ", jsonString(escapeBytes(right)), "]"));
  }
  return joined("{\n  \"version\": \"1.0\",\n  \"truncation\": null,\n  \"padding\": null,\n  \"added_tokens\": [",
                asLines(added), "],\n  \"normalizer\": null,\n  \"pre_tokenizer\": ", kByteLevel,
                ",\n  \"post_processor\": null,\n  \"decoder\": ", kByteLevel,
                ",\n  \"model\": {\"type\": \"BPE\", \"vocab\": {", asLines(vocabulary), "}, \"merges\": [",
                asLines(pairs), "]}\n}\n");
}

} // namespace hlx
