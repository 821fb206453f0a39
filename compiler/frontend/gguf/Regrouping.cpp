#include "compiler/frontend/gguf/Regrouping.h"

#include <algorithm>

namespace hlx::gguf {
namespace {

HostTensor inShorterBlocks(const HostTensor &tensor, int64_t run) {
  if (run % int64_t(blockLength(ElementType::Q8_0)) == 0)
    if (Result<HostTensor> converted = tensor.convertedTo(ElementType::Q8_0); converted.ok())
      return *converted;
  return {ElementType::F32, tensor.shape, SharedBytes::adopt(tensor.toFloats())};
}

} // namespace

HostTensor Regrouping::applyTo(const HostTensor &tensor) const {
  if (outer == 1 || inner == 1)
    return tensor;
  int64_t rowLength = movesColumns ? 1 : tensor.size() / tensor.shape.front();
  bool cutsBlocks = run * rowLength % int64_t(blockLength(tensor.type)) != 0;
  HostTensor result = cutsBlocks ? inShorterBlocks(tensor, run * rowLength) : tensor;

  size_t first = storedBytes(result.type, start * rowLength), runBytes = storedBytes(result.type, run * rowLength);
  std::span<const std::byte> source = result.data.bytes;
  std::vector<std::byte> bytes(source.begin(), source.end());
  for (size_t index = 0; first + index * runBytes < source.size(); ++index) {
    size_t within = index % (outer * inner), target = index - within + within % inner * outer + within / inner;
    std::ranges::copy(source.subspan(first + index * runBytes, runBytes), &bytes[first + target * runBytes]);
  }
  result.data = SharedBytes::adopt(std::move(bytes));
  return result;
}

} // namespace hlx::gguf
