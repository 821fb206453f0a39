#include "compiler/frontend/spec/Spec.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  (void)hlx::spec::parseSpec({reinterpret_cast<const char *>(data), size}, "spec.yaml");
  return 0;
}
