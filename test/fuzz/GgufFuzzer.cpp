#include "compiler/frontend/gguf/Vocabulary.h"
#include "compiler/frontend/gguf/WeightLinks.h"

using namespace hlx;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Result<gguf::File> file = gguf::parseFile(SharedBytes::copyOf(data, size), "input");
  if (!file.ok())
    return 0;
  for (const auto &[name, tensor] : file->tensors)
    (void)HostTensor::fromFloats(tensor.shape, tensor.toFloats()).convertedTo(ElementType::Q8_0);
  if (Result<gguf::Description> description = gguf::readDescription(*file); description.ok())
    (void)gguf::linkWeights(*description);
  (void)gguf::readVocabulary(file->metadata);
  return 0;
}
