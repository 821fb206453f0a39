#pragma once

#include "runtime/device/Capabilities.h"

#include <memory>
#include <mutex>
#include <span>
#include <utility>

namespace hlx {

/// A Vulkan object that its device destroys.
template <typename Handle>
class Owned {
public:
  using Destroy = void(VKAPI_PTR *)(VkDevice, Handle, const VkAllocationCallbacks *);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy) : device(device), handle(handle), destroy(destroy) {}
  Owned(Owned &&other) noexcept { *this = std::move(other); }
  Owned &operator=(Owned &&other) noexcept {
    std::swap(device, other.device);
    std::swap(handle, other.handle);
    std::swap(destroy, other.destroy);
    return *this;
  }
  ~Owned() {
    if (handle)
      destroy(device, handle, nullptr);
  }

  Handle operator*() const { return handle; }

private:
  VkDevice device = VK_NULL_HANDLE;
  Handle handle = VK_NULL_HANDLE;
  Destroy destroy = nullptr;
};

enum class MemoryKind {
  /// Fast for kernels, and with a device address.
  Device,
  /// Mapped and cached, for staging.
  Host,
  /// The host's memory with a device address, which kernels read across the bus.
  HostForKernels,
};

/// A buffer with an allocation of its own.
struct Buffer {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> handle;
  VkDeviceAddress address = 0;
  std::span<std::byte> mapped;
};

/// A place in the order of a device's submissions. Zero is before the first.
using Ticket = uint64_t;

/// A logical device with one queue. Its methods may be called from any thread.
class Device {
public:
  /// Gives the same object for as long as anybody holds it. The device must have no obstacle.
  static Result<std::shared_ptr<Device>> open(const Instance &instance, uint32_t index);
  Device(const Instance &instance, uint32_t index);
  ~Device();

  Result<Buffer> allocate(uint64_t bytes, MemoryKind kind) const;
  /// How much more device memory this process can have.
  uint64_t freeBytes() const;

  Result<Ticket> submit(VkCommandBuffer commands);
  Status wait(Ticket ticket);
  /// Fails if the validation layer has spoken since the last check.
  Status checkValidation();

  /// Calls a vkCreate function.
  template <typename Handle, typename Info>
  Result<Owned<Handle>> create(VkResult(VKAPI_PTR *function)(VkDevice, const Info *, const VkAllocationCallbacks *,
                                                             Handle *),
                               typename Owned<Handle>::Destroy destroy, const std::type_identity_t<Info> &description,
                               std::string_view action) const {
    Handle object;
    HLX_TRY(check(function(handle, &description, nullptr, &object), action));
    return Owned<Handle>(handle, object, destroy);
  }

  const DeviceInfo info;
  VkPhysicalDeviceProperties properties = {};
  QueueFamily queueFamily = {};
  VkDevice handle = VK_NULL_HANDLE;
  DeviceFunctions vk;

private:
  Status start();
  Status checkBackingFile(uint64_t moreBytes) const;
  std::optional<uint32_t> findMemoryType(const VkMemoryRequirements &needs, MemoryKind kind) const;
  uint64_t freeBytesOf(uint32_t heap) const;

  const Instance &instance;
  VkPhysicalDevice physical;
  VkPhysicalDeviceMemoryProperties memory = {};
  bool reportsBudget = false;
  /// All that has ever been allocated.
  mutable std::atomic<uint64_t> allocatedBytes = 0;
  std::atomic<uint64_t> seenValidationMessages;

  std::mutex queueMutex;
  VkQueue queue = VK_NULL_HANDLE;
  /// Counts finished submissions.
  Owned<VkSemaphore> timeline;
  Ticket lastTicket = 0;
};

} // namespace hlx
