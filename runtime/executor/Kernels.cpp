#include "runtime/executor/Kernels.h"

#include "runtime/plan/PlanHeader.h"

#include <cmath>

namespace hlx {
namespace {

std::span<const uint32_t> wordsOf(const flatbuffers::Vector<uint32_t> *words) {
  return words ? std::span(words->data(), words->size()) : std::span<const uint32_t>();
}

} // namespace

KernelList KernelList::of(const Selection &selection, std::span<const plan::Entry *const> entries) {
  KernelList list;
  std::map<std::vector<uint32_t>, size_t> known;
  for (const plan::Entry *entry : entries) {
    for (const plan::Dispatch *dispatch : *entry->dispatches()) {
      const plan::Variant &variant = *selection.variantOf(*dispatch);
      std::span<const uint32_t> constants = wordsOf(variant.constants());
      std::vector<uint32_t> key(constants.begin(), constants.end());
      key.insert(key.end(), {variant.module_(), variant.subgroup_size()});
      auto [slot, isNew] = known.emplace(std::move(key), list.sources.size());
      if (isNew)
        list.sources.push_back({dispatch->name()->string_view(),
                                wordsOf(selection.program->modules()->Get(variant.module_())->spirv()), constants,
                                variant.subgroup_size()});
      list.dispatches.emplace_back(dispatch, slot->second);
    }
  }
  return list;
}

Result<Kernels> Kernels::create(const Device &device, const Selection &selection,
                                std::span<const plan::Entry *const> entries, Memory &memory, WorkLimits limits) {
  Kernels kernels;
  kernels.limits = limits;
  auto [sources, dispatches] = KernelList::of(selection, entries);
  for (auto [dispatch, source] : dispatches) {
    const auto &grid = *selection.variantOf(*dispatch)->grid();
    std::vector<GridPiece> pieces = cutGrid(
        {grid[0], grid[1], grid[2]}, uint64_t(std::min(std::ceil(estimateWork(*dispatch) / limits.dispatch), 1e9)));
    sources[source].runsInPieces |= pieces.size() > 1;
    kernels.launches[dispatch] = {std::move(pieces), source};
  }
  HLX_ASSIGN(kernels.pipelines, Pipelines::create(device, sources));
  HLX_TRY(kernels.assignAddresses(device, memory));
  return kernels;
}

Status Kernels::assignAddresses(const Device &device, Memory &memory) {
  std::vector<VkDeviceAddress> tables;
  std::vector<Launch *> tableUsers;
  for (auto &[dispatch, launch] : launches) {
    std::vector<VkDeviceAddress> addresses;
    for (const plan::Binding *binding : *dispatch->bindings())
      addresses.push_back(binding->size() ? memory.locate(ArenaRange::of(*binding)).address() : 0);
    if (addresses.size() <= kMostPushedAddresses) {
      std::ranges::copy(addresses, launch.pushConstants.begin());
      continue;
    }
    launch.pushConstants[0] = tables.size() * sizeof(VkDeviceAddress);
    tables.insert(tables.end(), addresses.begin(), addresses.end());
    tables.resize(alignUp(tables.size(), kMostPushedAddresses));
    tableUsers.push_back(&launch);
  }
  if (tables.empty())
    return {};

  std::span<const std::byte> bytes = std::as_bytes(std::span(tables));
  HLX_ASSIGN(addressTables, device.allocate(bytes.size(), MemoryKind::Device));
  for (Launch *launch : tableUsers)
    launch->pushConstants[0] += addressTables.address;
  return memory.write({&addressTables, 0}, bytes.size(), [&](uint64_t offset, std::span<std::byte> piece) {
    std::ranges::copy(bytes.subspan(offset, piece.size()), piece.begin());
    return Status();
  });
}

void Kernels::record(CommandList &commands, const plan::Dispatch &dispatch) const {
  const Launch &launch = launches.at(&dispatch);
  for (const GridPiece &piece : launch.pieces) {
    if (&piece != launch.pieces.data())
      commands.cut();
    commands.dispatch(*pipelines.pipelines[launch.pipeline], *pipelines.layout, launch.pushConstants, piece.count,
                      piece.base);
  }
}

} // namespace hlx
