// The input is a JSON header, then a newline and the data. The header's length is put in front.
#include "runtime/tensor/Safetensors.h"

using namespace hlx;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  (void)parseSafetensors(SharedBytes::copyOf(data, size), "raw");

  std::string bytes(reinterpret_cast<const char *>(data), size);
  uint64_t headerBytes = std::min(bytes.find('\n'), size);
  bytes.erase(headerBytes, 1).insert(0, reinterpret_cast<const char *>(&headerBytes), sizeof headerBytes);
  Result<SafetensorsFile> file = parseSafetensors(SharedBytes::copyOf(bytes.data(), bytes.size()), "wrapped");
  if (file.ok())
    for (const auto &[name, tensor] : file->tensors)
      for (ElementType type : plan::EnumValuesElementType())
        (void)tensor.convertedTo(type);
  return 0;
}
