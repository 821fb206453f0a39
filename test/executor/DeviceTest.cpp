// What the executor concludes about devices that the tests do not have.
#include "runtime/device/Heaps.h"
#include "runtime/device/Profiles.h"
#include "runtime/executor/Watchdog.h"

#include <gtest/gtest.h>

namespace hlx::test {
namespace {

TEST(Profiles, FollowTheDevicesProperties) {
  using Shapes = std::vector<std::array<uint32_t, 3>>;
  const Shapes none, some{{16, 16, 16}};
  auto profile = [](const char *name, uint32_t vendor, uint32_t subgroup, const Shapes &f16, const Shapes &bf16) {
    return profileOf(
        {.name = name, .vendorId = vendor, .f16Matrices = f16, .bf16Matrices = bf16, .minSubgroupSize = subgroup});
  };
  EXPECT_EQ(profile("NVIDIA H100 80GB HBM3", 0x10de, 32, some, some), "hopper");
  EXPECT_EQ(profile("NVIDIA GeForce RTX 2060", 0x10de, 32, some, none), "geforce");
  EXPECT_EQ(profile("NVIDIA GeForce GTX 1080", 0x10de, 32, none, none), "generic");
  EXPECT_EQ(profile("RX 580", 0x1002, 64, none, none), "generic");
  EXPECT_EQ(profile("RX 6800", 0x1002, 32, none, none), "rdna2");
  EXPECT_EQ(profile("RX 7900", 0x1002, 32, some, none), "rdna3");
  EXPECT_EQ(profile("RX 9070", 0x1002, 32, some, some), "rdna4");
  EXPECT_EQ(profile("A770", 0x8086, 8, some, some), "arc_a");
  EXPECT_EQ(profile("B580", 0x8086, 16, some, some), "arc_b");
  EXPECT_EQ(profile("Meteor Lake", 0x8086, 8, none, none), "intel_integrated");
  EXPECT_EQ(profile("Apple M2", 0x10005, 32, none, none), "apple");
}

TEST(Heaps, AnIntegratedGpuUsesAllAndADiscreteOneItsOwn) {
  VkPhysicalDeviceMemoryProperties memory{
      .memoryHeapCount = 3,
      .memoryHeaps = {{32, 0}, {1, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {16, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};
  EXPECT_EQ(heapsForKernels(memory, DeviceKind::Discrete), (std::vector<uint32_t>{2}));
  EXPECT_EQ(heapsForKernels(memory, DeviceKind::Integrated), (std::vector<uint32_t>{2, 1, 0}));
}

TEST(Watchdog, PiecesOfAGridRunEachWorkgroupOnce) {
  for (std::array<uint32_t, 3> grid : {std::array{1000U, 1U, 1U}, {333U, 3U, 1U}, {7U, 7U, 3U}})
    for (uint64_t wanted : {2, 7, 100}) {
      uint32_t total = grid[0] * grid[1] * grid[2], next = 0;
      for (auto [base, count] : cutGrid(grid, wanted)) {
        // WORKGROUP_INDEX of the piece's first workgroup.
        EXPECT_EQ(base[1] * count[0] + base[0], next);
        EXPECT_LE(count[0], (total + wanted - 1) / wanted);
        next += count[0];
      }
      EXPECT_GE(next, total);
    }
}

} // namespace
} // namespace hlx::test
