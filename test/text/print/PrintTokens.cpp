// print-tokens TOKENIZER.json FILE encode|corpus|decode, for test/peers/tokenizers_check.py.
//
// `encode` writes the file's ids with the template as 32-bit integers. `corpus` writes the ids that training reads,
// and the seconds that took on standard error. `decode` writes the text of the ids.
#include "runtime/data/Corpus.h"

#include <chrono>
#include <cstdio>

namespace hlx {
namespace {

Result<std::vector<int32_t>> corpusIds(const SharedBytes &text, const char *name, const PlanTokenizer &tokens) {
  const auto start = std::chrono::steady_clock::now();
  HLX_ASSIGN(data::RecordEncoder encoder, data::RecordEncoder::create(tokens, {}));
  HLX_ASSIGN(data::Corpus corpus,
             data::tokenizeCorpus({name, text, data::Format::Text}, encoder, [](const std::string &) {}));
  std::fprintf(stderr, "%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  std::vector<int32_t> ids(corpus.tokens.size());
  HLX_TRY(corpus.tokens.read(0, ids, tokens.tokenizer->vocabularySize()));
  return ids;
}

Status printTokens(const char *tokenizerPath, const char *textPath, std::string_view mode) {
  HLX_ASSIGN(SharedBytes json, mapFile(tokenizerPath));
  HLX_ASSIGN(PlanTokenizer tokens, PlanTokenizer::parse(json.text(), "", {}, tokenizerPath));
  const Tokenizer *tokenizer = tokens.tokenizer.get();
  HLX_ASSIGN(SharedBytes text, mapFile(textPath));
  HLX_ASSIGN(auto ids,
             mode == "corpus" ? corpusIds(text, textPath, tokens) : tokenizer->encodeWithTemplate(text.text()));
  const std::string output = mode == "decode" ? tokenizer->decode(ids) : std::string(SharedBytes::adopt(ids).text());
  std::fwrite(output.data(), 1, output.size(), stdout);
  return {};
}

} // namespace
} // namespace hlx

int main(int argc, char **argv) {
  hlx::Status status = argc == 4 ? hlx::printTokens(argv[1], argv[2], argv[3])
                                 : hlx::Status::error("usage: print-tokens TOKENIZER.json FILE encode|corpus|decode");
  if (!status.ok())
    std::fprintf(stderr, "%s\n", status.message().c_str());
  return status.ok() ? 0 : 1;
}
