#include "runtime/device/Pipelines.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/Files.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

#include <cstring>

namespace hlx {
namespace {

/// A file of the driver's compiled code for one set of kernels. It only saves time, so its failures are ignored.
class CacheFile {
public:
  CacheFile(const Device &device, std::span<const KernelSource> sources) {
    std::vector<uint64_t> hashes = {checksum(std::as_bytes(std::span(device.properties.pipelineCacheUUID))),
                                    device.properties.deviceID, device.properties.driverVersion};
    for (const KernelSource &source : sources)
      hashes.insert(hashes.end(), {checksum(std::as_bytes(source.spirv)), checksum(std::as_bytes(source.constants)),
                                   source.subgroupSize, source.runsInPieces, source.keepsStatistics});
    key = checksum(std::as_bytes(std::span(hashes)));
    // Sharing a fixed number of names keeps the folder from growing without end.
    constexpr uint64_t kFileCount = 128;
    if (std::optional<std::string> folder = cacheFolder())
      path = joined(*folder, "/pipelines-", key % kFileCount, ".bin");
  }

  /// Empty unless the file is intact and for these kernels: drivers crash on damaged data.
  SharedBytes read() const {
    Result<SharedBytes> file = mapFile(path);
    if (!file.ok() || file->bytes.size() < sizeof(Header))
      return {};
    SharedBytes data = file->slice(sizeof(Header), file->bytes.size() - sizeof(Header));
    Header expected = {key, checksum(data.bytes)};
    return std::memcmp(file->bytes.data(), &expected, sizeof expected) == 0 ? data : SharedBytes();
  }

  Status write(std::span<const std::byte> data) const {
    Header header = {key, checksum(data)};
    HLX_ASSIGN(AtomicFile file, AtomicFile::create(path));
    HLX_TRY(file.write(std::as_bytes(std::span(header))));
    HLX_TRY(file.write(data));
    return file.commit();
  }

private:
  using Header = std::array<uint64_t, 2>;
  uint64_t key;
  std::string path;
};

Result<Owned<VkPipeline>> compile(const Device &device, VkPipelineLayout layout, VkPipelineCache cache,
                                  const KernelSource &source) {
  std::string action = joined("compile kernel ", inQuotes(source.name), " for ", device.info.name);
  VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, source.spirv.size_bytes(),
                                source.spirv.data()};
  HLX_ASSIGN(auto module, device.create(device.vk.CreateShaderModule, device.vk.DestroyShaderModule, code, action));

  // One more constant tells a kernel that it runs on a CPU, whose driver is very slow to compile unrolled loops.
  constexpr uint32_t kIsCpuId = 100;
  std::vector<uint32_t> values(source.constants.begin(), source.constants.end());
  values.push_back(device.info.kind == DeviceKind::Cpu);
  std::vector<VkSpecializationMapEntry> slots(values.size());
  for (uint32_t id = 0; id < slots.size(); ++id)
    slots[id] = {id < source.constants.size() ? id : kIsCpuId, uint32_t(id * sizeof(uint32_t)), sizeof(uint32_t)};
  VkSpecializationInfo constants{uint32_t(slots.size()), slots.data(), values.size() * sizeof(uint32_t), values.data()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo pin{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr, source.subgroupSize};
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = VkPipelineCreateFlags((source.runsInPieces ? VK_PIPELINE_CREATE_DISPATCH_BASE_BIT : 0) |
                                     (source.keepsStatistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0)),
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = source.subgroupSize && device.info.canPinSubgroups ? &pin : nullptr,
                .flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = *module,
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = layout};
  VkPipeline pipeline;
  HLX_TRY(check(device.vk.CreateComputePipelines(device.handle, cache, 1, &info, nullptr, &pipeline), action));
  return Owned(device.handle, pipeline, device.vk.DestroyPipeline);
}

void saveCache(const Device &device, VkPipelineCache cache, const CacheFile &file) {
  size_t size = 0;
  device.vk.GetPipelineCacheData(device.handle, cache, &size, nullptr);
  std::vector<std::byte> data(size);
  if (size > sizeof(VkPipelineCacheHeaderVersionOne) &&
      device.vk.GetPipelineCacheData(device.handle, cache, &size, data.data()) == VK_SUCCESS)
    (void)file.write(std::span(data).first(size));
}

} // namespace

Result<Pipelines> Pipelines::create(const Device &device, std::span<const KernelSource> sources) {
  const DeviceFunctions &vk = device.vk;
  Pipelines result;
  VkPushConstantRange addresses{VK_SHADER_STAGE_COMPUTE_BIT, 0, kMostPushedAddresses * sizeof(VkDeviceAddress)};
  VkPipelineLayoutCreateInfo layoutInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &addresses};
  HLX_ASSIGN(result.layout,
             device.create(vk.CreatePipelineLayout, vk.DestroyPipelineLayout, layoutInfo, "create a pipeline layout"));

  CacheFile file(device, sources);
  SharedBytes stored = file.read();
  VkPipelineCacheCreateInfo cacheInfo{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0, stored.bytes.size(),
                                      stored.bytes.data()};
  HLX_ASSIGN(auto cache,
             device.create(vk.CreatePipelineCache, vk.DestroyPipelineCache, cacheInfo, "create a pipeline cache"));

  result.pipelines.resize(sources.size());
  std::vector<Status> outcomes(sources.size());
  parallelFor(sources.size(), [&](size_t index) {
    Result<Owned<VkPipeline>> pipeline = compile(device, *result.layout, *cache, sources[index]);
    outcomes[index] = pipeline.status();
    if (pipeline.ok())
      result.pipelines[index] = std::move(*pipeline);
  });
  for (const Status &outcome : outcomes)
    HLX_TRY(outcome);
  if (stored.bytes.empty())
    saveCache(device, *cache, file);
  return result;
}

std::vector<std::pair<std::string, double>> Pipelines::statistics(const Device &device, size_t index) const {
  VkPipelineExecutableInfoKHR kernel{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, *pipelines[index], 0};
  auto reported =
      enumerate(VkPipelineExecutableStatisticKHR{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR},
                [&](auto... to) { device.vk.GetPipelineExecutableStatisticsKHR(device.handle, &kernel, to...); });
  std::vector<std::pair<std::string, double>> numbers;
  for (const VkPipelineExecutableStatisticKHR &statistic : reported) {
    const auto &value = statistic.value;
    double number = statistic.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR    ? value.b32
                    : statistic.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR ? value.f64
                                                                                              : double(value.i64);
    numbers.emplace_back(statistic.name, number);
  }
  return numbers;
}

} // namespace hlx
