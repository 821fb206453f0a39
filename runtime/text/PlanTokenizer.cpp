#include "runtime/text/PlanTokenizer.h"

namespace hlx {

Result<PlanTokenizer> loadTokenizer(const PlanFile &plan) {
  PlanTokenizer loaded;
  if (const plan::Tokenizer *stored = plan.table().tokenizer()) {
    HLX_ASSIGN(loaded.tokenizer, parseTokenizer(plan.read(*stored->json()).text(), "the tokenizer of " + plan.name()));
    loaded.checksum = stored->json()->checksum();
    if (const auto *ids = stored->end_tokens())
      loaded.endTokens.assign(ids->begin(), ids->end());
  } else {
    loaded.tokenizer = makeByteTokenizer();
  }
  if (loaded.endTokens.empty() && loaded.tokenizer->endToken() >= 0)
    loaded.endTokens = {loaded.tokenizer->endToken()};
  return loaded;
}

} // namespace hlx
