// The input is a data file, tried under each extension.
#include "runtime/data/DataFiles.h"
#include "test/fuzz/Input.h"

using namespace hlx;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  data::DataConsumer consumer{.options = {.chatTemplate = "chatml"}, .notify = [](const std::string &) {}};
  std::vector<std::byte> ids(2 * 4 * sizeof(int32_t)), labels(ids);
  std::span<std::byte> batch[] = {ids, labels};
  for (const char *name : {"input_ids", "labels"})
    consumer.inputs.push_back({name, ElementType::I32, {2, 4}, kByteVocabularySize});

  for (const char *extension : {".txt", ".jsonl", ".csv", ".bin", ".safetensors"}) {
    fuzz::InputFile file(extension, data, size);
    Result<data::LoadedData> loaded = data::loadData(file.path, size % 2 ? 0.25 : 0, consumer);
    if (!loaded.ok())
      continue;
    for (const data::Dataset *dataset : {loaded->main.get(), loaded->heldOut.get()})
      for (uint64_t position = 0; dataset && position < 4; ++position)
        for (data::Dataset::Example example :
             {dataset->shuffled(size, position), dataset->inOrder(dataset->size() - 1)}) {
          dataset->measure(example);
          (void)dataset->fill(example, int64_t(position % 2), false, batch);
        }
  }
  return 0;
}
