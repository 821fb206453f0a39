#include "compiler/backend/codegen/Spirv.h"
#include "compiler/backend/memory/Storage.h"
#include "compiler/backend/program/Variants.h"
#include "compiler/backend/schedule/HazardVerifier.h"
#include "compiler/backend/target/GraphQueries.h"
#include "runtime/support/Parallel.h"

#include "compiler/backend/program/KernelKey.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/SetVector.h"

#include <numeric>

namespace hlx {
namespace {

/// High enough that f16 gradients do not vanish. The first steps lower it if they overflow.
constexpr float kInitialLossScale = 65536;

/// The dispatches of an entry in program order, each with the task that stands for it.
struct EntryWork {
  std::string name;
  std::vector<Task> tasks;
  std::vector<std::unique_ptr<plan::DispatchT>> dispatches;
};

class ProgramBuilder {
public:
  ProgramBuilder(ModuleOp module, DeviceAttr device, const ProgramLimits &limits)
      : module(module), device(device), limits(limits), table(module, {limits.maxArenaBytes, limits.guardBytes}),
        devices(module, device, program) {}

  FailureOr<CompiledProgram> run() {
    Target target = *parseTarget(device.getTarget());
    program.target = targetName(target);
    program.initial_loss_scale = usesF16(target) ? kInitialLossScale : 1;
    std::vector<EntryWork> entries;
    for (EntryOp entry : module.getOps<EntryOp>())
      if (failed(generate(entry, entries.emplace_back())))
        return failure();
    // Even if this model has no product, the target's name promises a device with matrix units.
    if (usesMatrixUnits(target))
      program.features |= plan::Feature::CooperativeMatrix;
    if (usesBf16(target))
      program.features |= plan::Feature::BFloat16;
    if (target == Target::Coopmat2)
      program.features |= plan::Feature::CooperativeMatrix2;

    table.placeLasting();
    size_t firstTemporaryArena = table.arenas.size();
    for (EntryWork &entry : entries)
      schedule(entry, firstTemporaryArena);
    program.arenas = table.arenas;
    if (Status status = verifyHazards(program, rowsOfBindings); !status.ok())
      return mlir::emitError(module.getLoc(), "internal error: ") << status.message();
    if (failed(compileModules()))
      return failure();
    return CompiledProgram{std::move(program), table.placedTensors(), std::move(sources)};
  }

private:
  LogicalResult generate(EntryOp entry, EntryWork &work) {
    work.name = entry.getSymName();
    LayoutMap layouts = findLayouts(entry);
    FailureOr<StorageMap> storage = assignStorage(entry, layouts, table);
    if (failed(storage))
      return failure();
    DenseMap<Operation *, size_t> lastTasks;
    for (KernelOp kernel : entry.getOps<KernelOp>()) {
      FailureOr<std::vector<KernelCode>> &codes = codesOf({kernel, layouts, device, limits.maxGridAxis});
      if (failed(codes))
        return failure();
      const KernelCode &code = codes->front();
      auto scratch = llvm::map_to_vector(code.scratchBytes, [&](int64_t bytes) { return table.temporary(bytes); });

      for (auto [index, dispatch] : llvm::enumerate(code.dispatches)) {
        Task &task = work.tasks.emplace_back(
            Task{.flops = uint64_t(dispatch.flops), .endsEvenly = kernel.getRoot() == KernelRoot::Attention});
        for (const Slot &slot : dispatch.slots)
          task.accesses.push_back({extentOf(slot, kernel, *storage, scratch), slot.isRead, slot.isWritten});
        // An anchor of hlx.after is an operand that is never loaded. Scratch can be cleared at any time.
        bool onlyClearsScratch =
            llvm::all_of(dispatch.slots, [](const Slot &slot) { return slot.kind == Slot::Scratch && !slot.isRead; });
        for (Value operand : kernel.getOperands())
          if (auto producer = lastTasks.find(operand.getDefiningOp());
              producer != lastTasks.end() && !onlyClearsScratch)
            task.after.push_back(producer->second);
        work.dispatches.push_back(describe(kernel, dispatch, task));
        for (const KernelCode &variant : *codes)
          addVariants(*work.dispatches.back(), variant.dispatches[index]);
      }
      lastTasks[kernel] = work.tasks.size() - 1;
    }
    return success();
  }

  FailureOr<std::vector<KernelCode>> &codesOf(const KernelContext &context) {
    auto [known, isNew] = generated.try_emplace(keyOf(context));
    if (isNew)
      known->second = devices.generateVariants(context);
    return known->second;
  }

  Extent extentOf(const Slot &slot, KernelOp kernel, const StorageMap &storage, ArrayRef<Extent> scratch) {
    if (slot.kind == Slot::Number)
      return table.constant(mlir::Builder(kernel).getI32TensorAttr(int32_t(slot.index)));
    if (slot.kind == Slot::Scratch)
      return scratch[slot.index];
    return storage.lookup(slot.kind == Slot::Operand ? kernel.getOperand(slot.index) : kernel.getResult(slot.index));
  }

  std::unique_ptr<plan::DispatchT> describe(KernelOp kernel, const DispatchCode &code, const Task &task) {
    auto dispatch = std::make_unique<plan::DispatchT>();
    dispatch->name = kernel.getTitle().str() + (code.stage.empty() ? "" : "." + code.stage);
    dispatch->sources = sourceNames(kernel.getLoc());
    dispatch->flops = code.flops;
    for (const Task::Access &access : task.accesses)
      dispatch->bytes += access.extent.size;
    return dispatch;
  }

  void addVariants(plan::DispatchT &dispatch, const DispatchCode &code) {
    auto [known, isNew] = moduleIndices.try_emplace(code.source, sources.size());
    if (isNew) {
      std::string name = joined(sources.size(), "_", dispatch.name);
      llvm::replace(name, '+', '_');
      sources.emplace_back(name, code.source);
    }
    for (const plan::VariantT &variant : code.variants)
      dispatch.variants.emplace_back(std::make_unique<plan::VariantT>(variant))->module_ = known->second;
    program.features |= code.features;
    program.max_shared_bytes = std::max<uint32_t>(program.max_shared_bytes, code.sharedBytes);
    program.max_workgroup_size = std::max<uint32_t>(program.max_workgroup_size, code.threads);
  }

  void schedule(EntryWork &work, size_t firstTemporaryArena) {
    std::vector<size_t> levels = assignLevels(work.tasks, table.blocks), order(levels.size());
    placeTemporaries(work.tasks, levels, table.blocks, table.arenas, firstTemporaryArena, table.limits);
    // On each level the longest workgroups start first, and the short ones fill the gaps that they leave.
    auto flopsOfWorkgroup = [&](size_t task) {
      const std::vector<uint32_t> &grid = work.dispatches[task]->variants.front()->grid;
      return work.dispatches[task]->flops / (uint64_t(grid[0]) * grid[1] * grid[2]);
    };
    std::iota(order.begin(), order.end(), 0);
    llvm::stable_sort(order, [&](size_t a, size_t b) {
      return std::pair(levels[a], flopsOfWorkgroup(b)) < std::pair(levels[b], flopsOfWorkgroup(a));
    });

    plan::EntryT &entry = *program.entries.emplace_back(std::make_unique<plan::EntryT>());
    entry.name = work.name;
    for (auto [position, task] : llvm::enumerate(order)) {
      plan::DispatchT &dispatch = *entry.dispatches.emplace_back(std::move(work.dispatches[task]));
      dispatch.barrier = position > 0 && levels[order[position - 1]] != levels[task];
      for (const Task::Access &access : work.tasks[task].accesses) {
        const Block &block = table.blocks[access.extent.block];
        plan::Access mode = (access.reads ? plan::Access::Read : plan::Access{}) |
                            (access.writes ? plan::Access::Write : plan::Access{});
        if (access.extent.pitch > 0)
          rowsOfBindings[{&dispatch, dispatch.bindings.size()}] = {access.extent.rowBytes, access.extent.pitch};
        dispatch.bindings.emplace_back(block.offset + access.extent.offset, access.extent.size, block.arena, mode);
      }
    }
  }

  LogicalResult compileModules() {
    std::vector<Status> statuses(sources.size());
    program.modules.resize(sources.size());
    parallelFor(sources.size(), [&](size_t index) {
      Result<std::vector<uint32_t>> words = compileGlsl(sources[index].second, sources[index].first);
      statuses[index] = words.status();
      program.modules[index] = std::make_unique<plan::ModuleT>();
      if (words.ok())
        program.modules[index]->spirv = std::move(*words);
    });
    for (auto [status, source] : llvm::zip(statuses, sources))
      if (!status.ok())
        return mlir::emitError(module.getLoc(), "internal error: a generated shader does not compile: ")
               << status.message() << "\n"
               << source.second;
    return success();
  }

  ModuleOp module;
  DeviceAttr device;
  ProgramLimits limits;
  BlockTable table;
  plan::ProgramT program;
  ProgramDevices devices;
  RowsOfBindings rowsOfBindings;
  std::map<KernelKey, FailureOr<std::vector<KernelCode>>> generated;
  std::vector<std::pair<std::string, std::string>> sources;
  llvm::StringMap<uint32_t> moduleIndices;
};

} // namespace

std::vector<std::string> sourceNames(Location location) {
  constexpr size_t kMaxNames = 6;
  llvm::SetVector<StringRef> names;
  location->walk([&](Location part) {
    if (auto name = dyn_cast<mlir::NameLoc>(part))
      names.insert(name.getName());
    return names.size() < kMaxNames ? mlir::WalkResult::advance() : mlir::WalkResult::interrupt();
  });
  return {names.begin(), names.end()};
}

FailureOr<CompiledProgram> buildProgram(ModuleOp module, const ProgramLimits &limits) {
  auto device = module->getAttrOfType<DeviceAttr>(DeviceAttr::kName);
  if (!device || !parseTarget(device.getTarget()))
    return mlir::emitError(module.getLoc(), "the module names no known target in hlx.device; run configure-kernels");
  // Code generation decomposes inside the kernels, and the caller may still want to show them as they were.
  mlir::OwningOpRef<ModuleOp> copy = module.clone();
  return ProgramBuilder(*copy, device, limits).run();
}

std::string disassemble(const plan::ModuleT &module) { return disassembleSpirv(module.spirv); }

} // namespace hlx
