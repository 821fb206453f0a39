#include "compiler/backend/memory/Storage.h"
#include "compiler/backend/target/GraphQueries.h"
#include "runtime/support/Checksum.h"
#include "runtime/tensor/Encodings.h"

namespace hlx {
namespace {

ElementType deviceType(Type element) {
  return element.isF32()         ? ElementType::F32
         : element.isF16()       ? ElementType::F16
         : element.isBF16()      ? ElementType::BF16
         : element.isInteger(32) ? ElementType::I32
         : element.isInteger(1)  ? ElementType::Bool
                                 : ElementType::F8_E4M3;
}

/// FP8 elements and blocks are reached through whole words.
uint64_t bytesOfType(RankedTensorType type) {
  return llvm::alignTo(type.getNumElements() * deviceBytes(type.getElementType()), 4);
}

HostTensor toHostTensor(mlir::DenseElementsAttr data) {
  HostTensor tensor{deviceType(data.getElementType()), data.getType().getShape().vec()};
  if (tensor.type == ElementType::Bool) {
    std::vector<uint8_t> bytes(data.value_begin<bool>(), data.value_end<bool>());
    tensor.data = SharedBytes::copyOf(bytes.data(), bytes.size());
  } else {
    tensor.data = SharedBytes::copyOf(data.getRawData().data(), data.getRawData().size());
  }
  return tensor;
}

} // namespace

BlockTable::BlockTable(ModuleOp module, ArenaLimits limits) : limits(limits), module(module) {
  llvm::StringMap<Purpose> purposes;
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (buffer.getWithin())
      purposes[*buffer.getWithin()] = purposeOf(buffer);
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (!buffer.getWithin())
      buffers[buffer.getSymName()] =
          addLasting(bytesOfType(buffer.getTensorType()),
                     purposes.try_emplace(buffer.getSymName(), purposeOf(buffer)).first->second);
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (buffer.getWithin()) {
      uint64_t offset = buffer.getOffset() * deviceBytes(buffer.getTensorType().getElementType());
      Extent extent{buffers.lookup(*buffer.getWithin()).block, offset, bytesOfType(buffer.getTensorType())};
      buffers[buffer.getSymName()] = extent;
    }
}

BlockTable::Purpose BlockTable::purposeOf(BufferOp buffer) {
  constexpr uint64_t kSmallBytes = 1 << 16;
  switch (buffer.getRole()) {
  case Role::Input:
    return Purpose::Inputs;
  case Role::Output:
  case Role::Penalty:
    return bytesOfType(buffer.getTensorType()) <= kSmallBytes ? Purpose::SmallOutputs : Purpose::Outputs;
  case Role::Gradient:
    return Purpose::Gradients;
  case Role::Optimizer:
    return Purpose::Optimizer;
  case Role::State:
    return Purpose::State;
  default:
    return Purpose::Weights;
  }
}

Extent BlockTable::addLasting(uint64_t bytes, Purpose purpose) {
  Extent extent = temporary(bytes);
  blocks[extent.block].isTemporary = false;
  lasting[purpose].push_back(extent.block);
  return extent;
}

Extent BlockTable::temporary(uint64_t bytes) {
  blocks.push_back({bytes});
  return {blocks.size() - 1, 0, bytes};
}

Extent BlockTable::constant(mlir::DenseElementsAttr data) {
  HostTensor tensor = toHostTensor(data);
  std::string name = joined("$constant.", typeName(tensor.type), describeShape(tensor.shape), ".", std::hex,
                            checksum(tensor.data.bytes));
  auto found = constants.find(name);
  if (found == constants.end())
    found = constants
                .try_emplace(name, addLasting(bytesOfType(cast<RankedTensorType>(data.getType())), Purpose::Weights),
                             tensor)
                .first;
  return found->second.first;
}

void BlockTable::placeLasting() {
  for (auto &[purpose, order] : lasting) {
    // A run allocates an arena up to the last byte that it touches, so what all need comes before what few do.
    if (purpose != Purpose::Inputs)
      llvm::stable_sort(order, [&](size_t a, size_t b) { return blocks[a].size < blocks[b].size; });
    placeInOrder(order, blocks, arenas, limits);
  }
}

std::vector<PlacedTensor> BlockTable::placedTensors() const {
  std::vector<PlacedTensor> tensors;
  auto add = [&](StringRef name, const Extent &extent, ElementType type) {
    PlacedTensor &tensor = tensors.emplace_back();
    tensor.symbol = name;
    tensor.placement.type = type;
    tensor.placement.arena = blocks[extent.block].arena;
    tensor.placement.offset = blocks[extent.block].offset + extent.offset;
  };
  for (BufferOp op : ModuleOp(module).getOps<BufferOp>())
    add(op.getSymName(), buffer(op.getSymName()),
        op.getEncoding() ? findEncoding(*op.getEncoding())->storedType
                         : deviceType(op.getTensorType().getElementType()));
  for (const auto &[name, constant] : constants) {
    add(name, constant.first, constant.second.type);
    tensors.back().constant = constant.second;
  }
  return tensors;
}

} // namespace hlx
