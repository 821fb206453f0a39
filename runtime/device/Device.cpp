#include "runtime/device/Device.h"

#include "runtime/device/Heaps.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

#include <map>

namespace hlx {

Result<std::shared_ptr<Device>> Device::open(const Instance &instance, uint32_t index) {
  static std::mutex mutex;
  static std::map<std::pair<const Instance *, uint32_t>, std::weak_ptr<Device>> opened;
  std::lock_guard lock(mutex);
  std::weak_ptr<Device> &slot = opened[{&instance, index}];
  std::shared_ptr<Device> device = slot.lock();
  if (!device) {
    device = std::make_shared<Device>(instance, index);
    HLX_TRY(device->start());
    slot = device;
  }
  return device;
}

Device::Device(const Instance &instance, uint32_t index)
    : info(describeDevice(instance, index)), instance(instance), physical(instance.physicalDevices[index]),
      seenValidationMessages(instance.validationMessages.load()) {}

Device::~Device() {
  timeline = {};
  if (handle)
    vk.DestroyDevice(handle, nullptr);
}

/// lavapipe keeps all its memory in one anonymous file, and dies of a bus error if that may not grow.
Status Device::checkBackingFile(uint64_t moreBytes) const {
  constexpr uint64_t kSlack = 64 << 10;
  allocatedBytes += moreBytes + kSlack;
  if (info.kind == DeviceKind::Cpu && allocatedBytes > fileSizeLimit())
    return Status::error(info.name, " keeps its memory in a file, which `ulimit -f` limits to ",
                         describeBytes(fileSizeLimit()));
  return {};
}

Status Device::start() {
  HLX_TRY(checkBackingFile(0));
  instance.vk.GetPhysicalDeviceProperties(physical, &properties);
  VkPhysicalDeviceMemoryProperties2 memory2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  instance.vk.GetPhysicalDeviceMemoryProperties2(physical, &memory2);
  memory = memory2.memoryProperties;
  queueFamily = *findQueueFamily(instance, physical);
  DeviceFeatures features(instance, physical);
  reportsBudget = features.hasExtension(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);

  float priority = 1;
  VkDeviceQueueCreateInfo queueInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                    .queueFamilyIndex = queueFamily.index,
                                    .queueCount = 1,
                                    .pQueuePriorities = &priority};
  VkDeviceCreateInfo deviceInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.base,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queueInfo,
                                .enabledExtensionCount = uint32_t(features.extensions.size()),
                                .ppEnabledExtensionNames = features.extensions.data()};
  VkDevice created;
  HLX_TRY(check(instance.vk.CreateDevice(physical, &deviceInfo, nullptr, &created), "open " + info.name));
  handle = created;
#define HLX_LOAD(name) vk.name = PFN_vk##name(instance.vk.GetDeviceProcAddr(handle, "vk" #name));
  HLX_DEVICE_FUNCTIONS(HLX_LOAD)
#undef HLX_LOAD
  vk.GetDeviceQueue(handle, queueFamily.index, 0, &queue);

  VkSemaphoreTypeCreateInfo counter{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr, VK_SEMAPHORE_TYPE_TIMELINE};
  HLX_ASSIGN(timeline, create(vk.CreateSemaphore, vk.DestroySemaphore,
                              {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &counter}, "create a semaphore"));
  return {};
}

std::optional<uint32_t> Device::findMemoryType(const VkMemoryRequirements &needs, MemoryKind kind) const {
  // Drivers list the plainest type first among those that have the same flags.
  auto find = [&](VkMemoryPropertyFlags flags, std::optional<uint32_t> heap = {}) -> std::optional<uint32_t> {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type)
      if (needs.memoryTypeBits >> type & 1 && (memory.memoryTypes[type].propertyFlags & flags) == flags &&
          (!heap || memory.memoryTypes[type].heapIndex == *heap))
        return type;
    return std::nullopt;
  };
  if (kind == MemoryKind::Device) {
    for (uint32_t heap : heapsForKernels(memory, info.kind)) {
      bool isLocal = memory.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
      std::optional<uint32_t> type = find(isLocal ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT : 0, heap);
      if (type && freeBytesOf(heap) >= needs.size)
        return type;
    }
    // A budget is only an estimate.
    return find(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  }
  constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  if (kind == MemoryKind::HostForKernels)
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type)
      if (needs.memoryTypeBits >> type & 1 && memory.memoryTypes[type].propertyFlags == kMapped)
        return type;
  std::optional<uint32_t> cached = find(kMapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return cached ? cached : find(kMapped);
}

Result<Buffer> Device::allocate(uint64_t bytes, MemoryKind kind) const {
  HLX_TRY(checkBackingFile(bytes));
  bool isForKernels = kind != MemoryKind::Host;
  std::string action = joined("allocate ", describeBytes(bytes),
                              kind == MemoryKind::Device ? " on " : " of host memory for ", info.name);
  if (bytes > info.largestAllocation)
    action += joined(", which promises only ", describeBytes(info.largestAllocation), " in one piece");
  VkBufferCreateInfo bufferInfo{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = std::max<uint64_t>(bytes, 4),
                                .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (isForKernels)
    bufferInfo.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  Buffer buffer;
  HLX_ASSIGN(buffer.handle, create(vk.CreateBuffer, vk.DestroyBuffer, bufferInfo, action));

  VkMemoryRequirements needs;
  vk.GetBufferMemoryRequirements(handle, *buffer.handle, &needs);
  std::optional<uint32_t> type = findMemoryType(needs, kind);
  if (!type)
    return Status::error("cannot ", action, ": no memory type suits");
  VkMemoryAllocateFlagsInfo addressable{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                        VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo memoryInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, isForKernels ? &addressable : nullptr,
                                  needs.size, *type};
  HLX_ASSIGN(buffer.memory, create(vk.AllocateMemory, vk.FreeMemory, memoryInfo, action));
  HLX_TRY(check(vk.BindBufferMemory(handle, *buffer.handle, *buffer.memory, 0), action));

  if (isForKernels) {
    VkBufferDeviceAddressInfo addressInfo{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, *buffer.handle};
    buffer.address = vk.GetBufferDeviceAddress(handle, &addressInfo);
  } else {
    void *start;
    HLX_TRY(check(vk.MapMemory(handle, *buffer.memory, 0, VK_WHOLE_SIZE, 0, &start), action));
    buffer.mapped = {static_cast<std::byte *>(start), bytes};
  }
  return buffer;
}

uint64_t Device::freeBytes() const {
  uint64_t bytes = 0;
  for (uint32_t heap : heapsForKernels(memory, info.kind))
    bytes += freeBytesOf(heap);
  return bytes;
}

uint64_t Device::freeBytesOf(uint32_t heap) const {
  if (!reportsBudget)
    return memory.memoryHeaps[heap].size;
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 current{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budget};
  instance.vk.GetPhysicalDeviceMemoryProperties2(physical, &current);
  // lavapipe counts the whole system's use, with its file cache.
  if (info.kind == DeviceKind::Cpu)
    return std::min(budget.heapBudget[heap], availableHostBytes().value_or(UINT64_MAX));
  return budget.heapBudget[heap] - std::min(budget.heapUsage[heap], budget.heapBudget[heap]);
}

Result<Ticket> Device::submit(VkCommandBuffer commands) {
  std::lock_guard lock(queueMutex);
  Ticket ticket = lastTicket + 1;
  VkSemaphore semaphore = *timeline;
  VkTimelineSemaphoreSubmitInfo signal{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                       .signalSemaphoreValueCount = 1,
                                       .pSignalSemaphoreValues = &ticket};
  VkSubmitInfo submission{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &signal,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &semaphore};
  HLX_TRY(check(vk.QueueSubmit(queue, 1, &submission, VK_NULL_HANDLE), "submit work"));
  return lastTicket = ticket;
}

Status Device::wait(Ticket ticket) {
  VkSemaphore semaphore = *timeline;
  VkSemaphoreWaitInfo request{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &ticket};
  HLX_TRY(check(vk.WaitSemaphores(handle, &request, UINT64_MAX), "wait for the device"));
  return checkValidation();
}

Status Device::checkValidation() {
  uint64_t total = instance.validationMessages;
  if (uint64_t seen = seenValidationMessages.exchange(total); seen < total)
    return Status::error("the Vulkan validation layer gave ", total - seen, " messages");
  return {};
}

} // namespace hlx
