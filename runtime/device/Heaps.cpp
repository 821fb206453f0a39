#include "runtime/device/Heaps.h"

#include <algorithm>
#include <numeric>

namespace hlx {

std::vector<uint32_t> heapsForKernels(const VkPhysicalDeviceMemoryProperties &memory, DeviceKind kind) {
  std::vector<uint32_t> heaps(memory.memoryHeapCount);
  std::iota(heaps.begin(), heaps.end(), 0);
  std::ranges::stable_sort(heaps, std::greater(), [&](uint32_t index) {
    const VkMemoryHeap &heap = memory.memoryHeaps[index];
    return std::pair(bool(heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT), heap.size);
  });
  if (kind != DeviceKind::Integrated)
    heaps.resize(1);
  return heaps;
}

} // namespace hlx
