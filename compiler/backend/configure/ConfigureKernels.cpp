// hlx.kernel row "softmax" (%x)   ->   hlx.kernel row "softmax" (%x) {config = #hlx_config.row<threads = 128, ...>}
#include "compiler/backend/Backend.h"
#include "compiler/backend/codegen/MatrixOperands.h"
#include "compiler/backend/configure/Configurations.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/backend/target/Tuning.h"

#include "llvm/ADT/MapVector.h"

namespace hlx {
namespace {

int64_t powerOfTwoAbove(int64_t value) { return int64_t(llvm::PowerOf2Ceil(std::max<int64_t>(value, 1))); }

int64_t widthFor(int64_t rowLength) { return rowLength % kLanes == 0 ? kLanes : 1; }

class Configurer {
public:
  Configurer(const KernelContext &context, const BackendOptions &options, Neighbours neighbours)
      : context(context), options(options), neighbours(neighbours), profile(*options.profile),
        mlirContext(context.kernel.getContext()) {}

  mlir::Attribute run() const {
    switch (context.kernel.getRoot()) {
    case KernelRoot::Map: {
      Memory result = context.result(0);
      if (context.storesPacks())
        return MapConfigAttr::get(mlirContext, profile.streamingThreads, 2 * kLanes);
      return map(result.layout.isDense() ? result.size : result.layout.rowLength);
    }
    case KernelRoot::Insert:
      return map(shapeOf(context.find<InsertOp>()).back());
    case KernelRoot::Row:
      return row(context.rowSize());
    case KernelRoot::Column:
      return column(ReductionSize::of(context.find<ReductionOpInterface>()));
    case KernelRoot::QuantizeColumns:
      return quantizeColumns(context.find<QuantizeColumnsOp>());
    case KernelRoot::Fragments:
      return fragments(context.find<ToFragmentsOp>());
    case KernelRoot::Scatter:
      return scatter(context.find<ScatterOp>());
    case KernelRoot::TopK:
      return topK(context.find<TopKOp>());
    case KernelRoot::Matmul:
      return configureMatmul(context, options, neighbours);
    case KernelRoot::Attention:
      return configureAttention(context, options);
    }
    llvm_unreachable("unknown kernel root");
  }

private:
  mlir::Attribute map(int64_t rowLength) const {
    return MapConfigAttr::get(mlirContext, profile.streamingThreads, widthFor(rowLength));
  }

  mlir::Attribute row(ReductionSize size) const {
    constexpr int64_t kFewestThreads = 128;
    // With many threads on each, few long rows are in flight, so the second pass over each finds it in the cache.
    int64_t limit = std::min(profile.maxThreads, limitsOf(options.target).threads);
    limit = takeOverride(context.kernel, options, "row_threads", limit);
    // A vector of each tensor is in the registers for each that is in flight, and Intel's threads have 128.
    constexpr int64_t kMostTensors = 6;
    auto isWalked = [&](Value tensor) { return sizeOf(tensor) == size.outer * size.length; };
    int64_t tensors =
        llvm::count_if(context.kernel.getOperands(), isWalked) + llvm::count_if(context.results(), isWalked);
    // The reduction of a head keeps its terms too, which fit only beside tensors of 16 bits.
    bool reducesHeads = context.shortestRow() < size.length;
    bool isCrowded = tensors > kMostTensors || (reducesHeads && options.target == Target::Portable);
    int64_t inFlight = isCrowded ? kLoadsInFlight / 2 : kLoadsInFlight;
    if (!context.columnSums().empty()) {
      int64_t threads = threadsToHoldRow(size.length, kVectorsWithColumnSums, limit);
      return RowConfigAttr::get(mlirContext, threads, threads, ceilDiv(size.length, kLanes * threads));
    }
    int64_t perRow = threadsToHoldRow(size.length, inFlight, limit);
    while (size.outer * perRow < profile.residentThreads() / 4 && perRow < std::min(size.length / kLanes, limit))
      perRow *= 2;
    if (context.find<QuantizeRowsOp>()) {
      // The threads of one rotation exchange their vectors.
      perRow = std::max(perRow, QuantizeRowsOp::kRotation / kLanes);
      // A row that is rotated twice takes long enough for a second workgroup to load meanwhile.
      if (size.length > kLanes * inFlight * perRow)
        perRow = std::min(perRow, profile.maxThreads / 2);
    }
    if (reducesHeads)
      perRow = std::max(perRow, context.shortestRow() / kLanes);
    return RowConfigAttr::get(mlirContext, std::max(perRow, kFewestThreads), perRow, inFlight);
  }

  mlir::Attribute column(ReductionSize size) const {
    constexpr int64_t kThreadsOnCacheLine = 8;
    int64_t threads = profile.streamingThreads, width = widthFor(size.inner), items = size.outer * size.inner / width;
    // Threads spread down the columns until the GPU is full, but a workgroup keeps whole cache lines.
    auto canSpread = [&](int64_t down) {
      bool keepsLines = down < threads / kThreadsOnCacheLine || items * down < threads;
      return down < threads && down * kLoadsInFlight < size.length && keepsLines;
    };
    int64_t down = 1;
    while (items * down < profile.residentThreads() / 2 && canSpread(down))
      down *= 2;
    return ColumnConfigAttr::get(mlirContext, threads, down, width,
                                 std::min(kLoadsInFlight, ceilDiv(size.length, down)));
  }

  mlir::Attribute quantizeColumns(QuantizeColumnsOp op) const {
    // More parts than fill the GPU would only repeat the search for the peaks.
    constexpr int64_t kThreads = 256, kThreadsPerColumn = 32, kRowsOfThread = QuantizeRowsOp::kRotation;
    int64_t turns = ceilDiv(shapeOf(op.getInput())[0], kThreadsPerColumn * kRowsOfThread);
    int64_t strips = ceilDiv(shapeOf(op.getInput())[1], kLanes * kThreads / kThreadsPerColumn);
    int64_t wanted = std::clamp<int64_t>(kMostWorkgroupsPerUnit * profile.computeUnits / strips, 1, kThreadsPerColumn);
    return QuantizeColumnsConfigAttr::get(mlirContext, kThreads, kThreadsPerColumn,
                                          ceilDiv(turns, ceilDiv(turns, wanted)));
  }

  mlir::Attribute fragments(ToFragmentsOp op) const {
    LoadOrder order = contiguousOrder(context, op.getInput());
    bool byRuns = context.find<DequantizeOp>() && inputOfFragments(context, order).axes.sizes.back() % kDecodedRun == 0;
    return FragmentsConfigAttr::get(mlirContext, profile.streamingThreads,
                                    byRuns ? kDecodedRun / kPackElements : kLoadsInFlight, order, byRuns);
  }

  mlir::Attribute scatter(ScatterOp op) const {
    // The marks of a batch of indices take 12 KiB of shared memory at most.
    constexpr int64_t kMaxThreadsPerRow = 32, kMaxVectorsPerThread = 8, kMarkBits = 8 * (12 << 10);
    int64_t threads = profile.streamingThreads, vectors = ceilDiv(shapeOf(op).back(), kLanes);
    int64_t perRow = std::min(powerOfTwoAbove(vectors), kMaxThreadsPerRow);
    int64_t indices = std::min(roundUp(shapeOf(op.getIndices()).back(), 32), kMarkBits / (threads / perRow));
    return ScatterConfigAttr::get(mlirContext, threads, perRow,
                                  std::min(ceilDiv(vectors, perRow), kMaxVectorsPerThread), indices);
  }

  mlir::Attribute topK(TopKOp op) const {
    constexpr int64_t kFewestThreads = 64, kElementsInFlight = 16;
    int64_t rows = shapeOf(op.getInput())[0], columns = shapeOf(op.getInput())[1], k = shapeOf(op.getValues())[1];
    auto dispatch = [&](int64_t length, int64_t parts) {
      // Sorting costs the square of the threads, so where the rows alone fill the GPU each gets few.
      int64_t threads = length <= profile.streamingThreads ? profile.streamingThreads / 2 : profile.streamingThreads;
      while (threads > std::max(kFewestThreads, k) && rows * threads > profile.residentThreads())
        threads /= 2;
      return TopKConfigAttr::get(mlirContext, threads, parts, std::min(kElementsInFlight, ceilDiv(length, threads)));
    };
    // Few rows are cut into parts, each of which is at least one round of loads and far longer than K.
    int64_t shortestPart = std::max(profile.streamingThreads * kElementsInFlight, 8 * k);
    int64_t parts = std::min(4 * profile.computeUnits / rows, columns / shortestPart);
    if (parts <= 1)
      return dispatch(columns, 1);
    return mlir::ArrayAttr::get(mlirContext, {dispatch(columns, parts), dispatch(parts * k, 1)});
  }

  const KernelContext &context;
  const BackendOptions &options;
  Neighbours neighbours;
  const DeviceProfile &profile;
  MLIRContext *mlirContext;
};

DeviceAttr describeDevice(MLIRContext *context, const BackendOptions &options, bool hasInt8Products) {
  const DeviceProfile &profile = *options.profile;
  SmallVector<mlir::Attribute> shapes;
  for (MatrixShape shape : matrixShapesFor(profile, options.target, hasInt8Products))
    shapes.push_back(MatrixShapeAttr::get(context, shape.m, shape.n, shape.k, shape.subgroup, shape.int8K));
  return DeviceAttr::get(context, targetName(options.target), profile.name, profile.sharedBytes, profile.maxThreads,
                         mlir::ArrayAttr::get(context, shapes));
}

/// A profile other than the one that the kernels were formed for.
struct OtherDevice {
  BackendOptions options;
  DeviceAttr device;
};

/// Only tiles of products and of attention fill the registers, so only they differ from one GPU to the next. Fragments
/// follow its matrix shape.
bool hasVariants(mlir::Attribute config) {
  if (auto matmul = dyn_cast<MatmulConfigAttr>(config))
    return matmul.getEngine() != Engine::Matvec;
  auto several = dyn_cast<mlir::ArrayAttr>(config);
  return isa<AttentionConfigAttr, FragmentsConfigAttr>(several ? several[0] : config);
}

void addVariants(const KernelContext &own, ArrayRef<OtherDevice> others, Neighbours neighbours) {
  mlir::Builder builder(own.kernel);
  llvm::MapVector<std::pair<mlir::Attribute, mlir::Attribute>, SmallVector<StringRef>> profilesByChoice;
  for (const auto &[options, device] : others) {
    mlir::Attribute config = Configurer({own.kernel, own.layouts, device}, options, neighbours).run();
    if (config != own.kernel.getConfigAttr() || device.getMatrixShapes() != own.device.getMatrixShapes())
      profilesByChoice[{config, device.getMatrixShapes()}].push_back(device.getProfile());
  }
  SmallVector<mlir::Attribute> variants;
  for (const auto &[choice, profiles] : profilesByChoice)
    variants.push_back(VariantAttr::get(builder.getContext(), builder.getStrArrayAttr(profiles), choice.first));
  if (!variants.empty())
    own.kernel->setAttr(VariantAttr::kListName, builder.getArrayAttr(variants));
}

/// Neighbours do not count if they do little of the level's arithmetic.
DenseMap<Operation *, Neighbours> findNeighbours(EntryOp entry) {
  DenseMap<Operation *, int64_t> levels = findKernelDepths(entry), flops;
  DenseMap<int64_t, int64_t> flopsOfLevels, flopsOnFragments;
  for (KernelOp kernel : entry.getOps<KernelOp>())
    if (kernel.getRoot() == KernelRoot::Matmul) {
      flopsOfLevels[levels[kernel]] += flops[kernel] = (*kernel.getOps<CostOpInterface>().begin()).countFlops();
      flopsOnFragments[levels[kernel]] += llvm::any_of(kernel.getOperands(), isInFragments) ? flops[kernel] : 0;
    }
  DenseMap<Operation *, Neighbours> neighbours;
  for (auto [kernel, own] : flops) {
    int64_t most = flopsOfLevels[levels[kernel]] - own / 8;
    neighbours[kernel] = own >= most                                ? Neighbours::None
                         : flopsOnFragments[levels[kernel]] >= most ? Neighbours::OnFragments
                                                                    : Neighbours::Others;
  }
  return neighbours;
}

} // namespace

void configureKernels(ModuleOp module, const BackendOptions &options) {
  bool hasInt8Products = false;
  module.walk([&](FusedMatmulOp op) { hasInt8Products |= op.isInt8(); });
  DeviceAttr device = describeDevice(module.getContext(), options, hasInt8Products);
  module->setAttr(DeviceAttr::kName, device);
  SmallVector<OtherDevice, 0> others;
  SmallVector<mlir::Attribute> otherDevices;
  for (const DeviceProfile *profile : allProfiles())
    if (profile != options.profile && profile->runs(options.target)) {
      OtherDevice &other = others.emplace_back(OtherDevice{options});
      other.options.profile = profile;
      otherDevices.push_back(other.device = describeDevice(module.getContext(), other.options, hasInt8Products));
    }
  module->setAttr(DeviceAttr::kOthersName, mlir::ArrayAttr::get(module.getContext(), otherDevices));

  for (EntryOp entry : module.getOps<EntryOp>()) {
    LayoutMap layouts = findLayouts(entry);
    DenseMap<Operation *, Neighbours> neighbours = findNeighbours(entry);
    for (KernelOp kernel : entry.getOps<KernelOp>()) {
      KernelContext context{kernel, layouts, device};
      if (kernel.getConfigAttr())
        continue;
      kernel.setConfigAttr(Configurer(context, options, neighbours.lookup(kernel)).run());
      if (hasVariants(kernel.getConfigAttr()))
        addVariants(context, others, neighbours.lookup(kernel));
    }
  }
}

} // namespace hlx
