#include "runtime/executor/Selection.h"

#include "runtime/support/Text.h"

#include <bit>

namespace hlx {
namespace {

using plan::Feature;

std::string targetOf(const plan::Program &program) { return printable(program.target()->string_view()); }

bool offersSubgroupSize(const DeviceInfo &device, uint32_t size) {
  return size == 0 || (size >= device.minSubgroupSize && size <= device.maxSubgroupSize &&
                       (device.canPinSubgroups || device.minSubgroupSize == device.maxSubgroupSize));
}

bool fitsGrid(const DeviceInfo &device, const plan::Variant &variant) {
  return std::equal(variant.grid()->begin(), variant.grid()->end(), device.maxGrid.begin(), std::less_equal());
}

Result<int> chooseMatrixShape(const DeviceInfo &device, const plan::Program &program) {
  if (!program.matrix_shapes() || program.matrix_shapes()->empty())
    return -1;
  const auto &offered =
      (program.features() & Feature::BFloat16) == Feature::NONE ? device.f16Matrices : device.bf16Matrices;
  for (uint32_t index = 0; index < program.matrix_shapes()->size(); ++index) {
    const plan::MatrixShape &shape = *program.matrix_shapes()->Get(index);
    bool offersInt8 =
        !program.int8_depths() ||
        std::ranges::count(device.int8Matrices, std::array{shape.m(), shape.n(), program.int8_depths()->Get(index)});
    if (std::ranges::count(offered, std::array{shape.m(), shape.n(), shape.k()}) && offersInt8 &&
        offersSubgroupSize(device, shape.subgroup_size()))
      return int(index);
  }
  return Status::error("the device has none of its matrix shapes");
}

int findProfile(const DeviceInfo &device, const plan::Program &program) {
  // A variant has a bit for each.
  uint32_t count = program.profiles() ? std::min(program.profiles()->size(), 32U) : 0;
  for (uint32_t index = 0; index < count; ++index)
    if (program.profiles()->Get(index)->string_view() == device.profile)
      return int(index);
  return -1;
}

/// The devices to try, in order.
Result<std::vector<const DeviceInfo *>> candidates(std::span<const DeviceInfo> devices, const SessionOptions &options) {
  if (options.device && *options.device >= devices.size())
    return Status::error("there is no device ", *options.device, "; `hlx-run --list-devices` shows the ",
                         devices.size(), " that Vulkan finds");
  if (options.device)
    return std::vector{&devices[*options.device]};

  std::vector<const DeviceInfo *> sorted;
  for (const DeviceInfo &device : devices)
    sorted.push_back(&device);
  std::ranges::stable_sort(sorted, {}, [](const DeviceInfo *device) {
    return std::tuple(device->kind == DeviceKind::Cpu, !device->obstacle.empty(), device->kind);
  });
  // A CPU is never taken in place of a GPU: it would only seem to work.
  if (sorted.front()->kind != DeviceKind::Cpu)
    std::erase_if(sorted, [](const DeviceInfo *device) { return device->kind == DeviceKind::Cpu; });
  auto equals = std::ranges::count_if(sorted, [&](const DeviceInfo *device) {
    return device->kind == sorted.front()->kind && device->obstacle == sorted.front()->obstacle;
  });
  std::rotate(sorted.begin(), sorted.begin() + options.localRank % equals, sorted.begin() + equals);
  return sorted;
}

} // namespace

std::string describeFeatures(Feature features) {
  std::string text;
  for (auto bits = uint32_t(features); bits; bits &= bits - 1) {
    std::string_view name = plan::EnumNameFeature(Feature(1U << std::countr_zero(bits)));
    text += joined(text.empty() ? "" : ", ", name.empty() ? "a feature that this HLX does not know" : name);
  }
  return text;
}

bool Selection::fits(const plan::Variant &variant) const {
  return (variant.matrix_shape() == -1 || variant.matrix_shape() == matrixShape) &&
         offersSubgroupSize(device, variant.subgroup_size()) && fitsGrid(device, variant);
}

const plan::Variant *Selection::variantOf(const plan::Dispatch &dispatch) const {
  if (auto choice = tuned.find(&dispatch); choice != tuned.end())
    return choice->second;
  const plan::Variant *fallback = nullptr;
  for (const plan::Variant *variant : *dispatch.variants()) {
    if (!fits(*variant))
      continue;
    if (profile >= 0 && (variant->profiles() >> profile & 1))
      return variant;
    if (!fallback && variant->profiles() == 0)
      fallback = variant;
  }
  return fallback;
}

Result<Selection> Selection::of(const DeviceInfo &device, const plan::Program &program) {
  if (std::ranges::count(device.failedTargets, program.target()->str()))
    return Status::error("the device failed the self-test, as `hlx-run PLAN --self-test` shows");
  if (Feature missing = program.features() & ~device.features; missing != Feature::NONE)
    return Status::error("the device lacks ", describeFeatures(missing));
  if (program.max_shared_bytes() > device.maxSharedBytes)
    return Status::error("it needs ", program.max_shared_bytes(), " bytes of shared memory, and the device has ",
                         device.maxSharedBytes);
  if (program.max_workgroup_size() > device.maxWorkgroupSize)
    return Status::error("it needs workgroups of ", program.max_workgroup_size(), ", and the device allows ",
                         device.maxWorkgroupSize);
  Selection selection{.device = device, .program = &program, .profile = findProfile(device, program)};
  HLX_ASSIGN(selection.matrixShape, chooseMatrixShape(device, program));
  for (const plan::Entry *entry : *program.entries())
    for (const plan::Dispatch *dispatch : *entry->dispatches())
      if (!selection.variantOf(*dispatch))
        return Status::error("kernel ", inQuotes(dispatch->name()->string_view()),
                             " fits neither the device's subgroup sizes nor its limit on workgroups");
  return selection;
}

Result<Selection> Selection::choose(const plan::Plan &plan, std::span<const DeviceInfo> devices,
                                    const SessionOptions &options) {
  std::vector<const plan::Program *> programs;
  std::string targets;
  for (const plan::Program *program : *plan.programs()) {
    targets += joined(targets.empty() ? "" : ", ", targetOf(*program));
    if (options.target.empty() || options.target == program->target()->string_view())
      programs.push_back(program);
  }
  if (programs.empty())
    return Status::error("the plan has no target ", inQuotes(options.target), "; it was compiled for ", targets);

  HLX_ASSIGN(std::vector<const DeviceInfo *> toTry, candidates(devices, options));
  std::string reasons;
  for (const DeviceInfo *device : toTry) {
    reasons += joined(reasons.empty() ? "" : "; ", device->name, " (device ", device->index, ") cannot run the plan");
    if (!device->obstacle.empty()) {
      reasons += ": " + device->obstacle;
      continue;
    }
    std::vector<const plan::Program *> bestFirst = programs;
    if (device->emulatesMatrices)
      std::ranges::stable_partition(bestFirst,
                                    [](const plan::Program *program) { return targetOf(*program) == "portable"; });
    for (const plan::Program *program : bestFirst) {
      Result<Selection> selection = of(*device, *program);
      if (selection.ok())
        return selection;
      reasons += joined(program == bestFirst.front() ? ": " : "; ", "for target ", targetOf(*program), ", ",
                        selection.status().message());
    }
  }
  return Status::error(reasons, toTry.size() < devices.size() ? "; --device picks another device" : "");
}

} // namespace hlx
