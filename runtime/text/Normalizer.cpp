#include "runtime/text/Normalizer.h"

#include "runtime/support/System.h"

#include <algorithm>
#include <cstdlib>
#include <utf8proc.h>

namespace hlx {
namespace {

using MapFunction = decltype(&utf8proc_map);

Result<MapFunction> loadUtf8proc() {
  const std::string name = "libutf8proc.so.3";
  Result<SharedLibrary> library = SharedLibrary::open(executableFolder() + "/../lib/hlx/" + name);
  if (!library.ok())
    library = SharedLibrary::open(name);
  if (MapFunction map = library.ok() ? library->find<MapFunction>("utf8proc_map") : nullptr)
    return map;
  return Status::error("this tokenizer normalises Unicode, which needs ", name,
                       ": install utf8proc, or use the HLX archive, which has it");
}

} // namespace

Status normalize(std::string &text, NormalForm form) {
  if (std::ranges::all_of(text, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; }))
    return {};
  static const Result<MapFunction> map = loadUtf8proc();
  HLX_TRY(map.status());

  int options = UTF8PROC_STABLE;
  options |= form == NormalForm::Nfc || form == NormalForm::Nfkc ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE;
  options |= form == NormalForm::Nfkc || form == NormalForm::Nfkd ? UTF8PROC_COMPAT : 0;
  utf8proc_uint8_t *result = nullptr;
  utf8proc_ssize_t size = (*map)(reinterpret_cast<const utf8proc_uint8_t *>(text.data()), std::ssize(text), &result,
                                 static_cast<utf8proc_option_t>(options));
  if (size < 0)
    return Status::error("Unicode normalisation failed with utf8proc's error ", size);
  text.assign(reinterpret_cast<const char *>(result), size);
  std::free(result);
  return {};
}

} // namespace hlx
