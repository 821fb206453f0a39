#include "runtime/text/PlanTokenizer.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/RandomBits.h"
#include "runtime/text/unicode/Spaces.h"

#include <algorithm>

namespace hlx {
namespace {

int32_t namedToken(const PlanTokenizer &tokens, const char *name) {
  auto found = tokens.config.namedTokens.find(name);
  return found == tokens.config.namedTokens.end() ? -1 : tokens.tokenizer->addedToken(found->second);
}

} // namespace

PlanTokenizer PlanTokenizer::ofBytes() { return {.tokenizer = makeByteTokenizer(), .endTokens = {kEndToken}}; }

Result<PlanTokenizer> PlanTokenizer::parse(std::string_view json, std::string_view configJson,
                                           std::span<const int32_t> endTokens, const std::string &name) {
  PlanTokenizer tokens{.checksum = randomBits(hlx::checksum(json), hlx::checksum(configJson))};
  HLX_ASSIGN(tokens.config, TokenizerConfig::parse(configJson, "the configuration of " + name));
  HLX_ASSIGN(tokens.tokenizer, parseTokenizer(json, name, tokens.config));
  tokens.beginToken = namedToken(tokens, "bos_token");

  auto addEndToken = [&](int32_t id) {
    if (id >= 0 && !std::ranges::count(tokens.endTokens, id))
      tokens.endTokens.push_back(id);
  };
  addEndToken(namedToken(tokens, "eos_token"));
  std::ranges::for_each(endTokens, addEndToken);
  if (tokens.endTokens.empty())
    addEndToken(tokens.tokenizer->endToken());
  return tokens;
}

Result<std::vector<int32_t>> PlanTokenizer::encodePrompt(std::string_view prompt) const {
  Result<EncodedText> encoded = tokenizer->encodeStart(prompt);
  if (!encoded.ok())
    return Status::error("cannot read the prompt: ", encoded.status().message());
  std::vector<int32_t> ids = std::move(encoded->ids);
  if (ids.empty() && beginToken >= 0)
    ids.push_back(beginToken);
  if (ids.empty() && !endTokens.empty())
    ids.push_back(endTokens.front());
  return ids;
}

void PlanTokenizer::endRecord(std::vector<int32_t> &ids, size_t from) const {
  const std::span<const int32_t> suffix = tokenizer->suffix();
  for (size_t end = ids.size(); end > from; --end) {
    const int32_t id = ids[end - 1];
    if (std::ranges::count(endTokens, id) || (!suffix.empty() && id == suffix.back()))
      return;
    if (const std::string_view text = tokenizer->bytesOf(id); leadingSpaceBytes(text) < text.size())
      break;
  }
  if (!suffix.empty())
    ids.insert(ids.end(), suffix.begin(), suffix.end());
  else if (!endTokens.empty())
    ids.push_back(endTokens.front());
}

Result<PlanTokenizer> loadTokenizer(const PlanFile &plan) {
  const plan::Tokenizer *stored = plan.table().tokenizer();
  if (!stored)
    return PlanTokenizer::ofBytes();
  std::vector<int32_t> endTokens;
  if (const auto *ids = stored->end_tokens())
    endTokens.assign(ids->begin(), ids->end());
  HLX_ASSIGN(PlanTokenizer tokens,
             PlanTokenizer::parse(plan.read(*stored->json()).text(), flatbuffers::GetStringView(stored->config()),
                                  endTokens, "the tokenizer of " + plan.name()));
  if (stored->begin_token() >= 0)
    tokens.beginToken = stored->begin_token();
  return tokens;
}

} // namespace hlx
