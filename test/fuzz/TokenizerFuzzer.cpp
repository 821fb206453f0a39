// The input is a tokenizer.json. If it loads, it also encodes its own text.
#include "runtime/text/Tokenizer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string_view text(reinterpret_cast<const char *>(data), size);
  auto tokenizer = hlx::parseTokenizer(text, "tokenizer.json");
  if (!tokenizer.ok())
    return 0;
  if (auto ids = (*tokenizer)->encodeWithTemplate(text); ids.ok())
    (*tokenizer)->decode(*ids);
  return 0;
}
