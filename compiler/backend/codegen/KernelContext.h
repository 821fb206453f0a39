// All that code generation knows of one kernel. It holds no device profile and no tuning: every choice is in the IR.
#pragma once

#include "compiler/backend/codegen/Index.h"
#include "compiler/backend/codegen/KernelCode.h"
#include "compiler/backend/memory/Layout.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"
#include "compiler/backend/target/Target.h"
#include "dialects/hlx/KernelConfig.h"

namespace hlx {

/// A tensor in memory, as a shader sees it.
struct Memory {
  Slot::Kind kind;
  int64_t index;
  Type element;
  int64_t size;
  Layout layout;

  /// The element's position in memory.
  Index address(const Index &flat) const {
    return layout.isDense() ? flat : flat / layout.rowLength * layout.pitch + flat % layout.rowLength;
  }
  int64_t extent() const { return layout.extent(size); }
};

/// The fewest threads, a power of two up to `limit`, that hold a row of `length` elements in their registers.
inline int64_t threadsToHoldRow(int64_t length, int64_t vectorsInFlight, int64_t limit) {
  int64_t threads = std::max<int64_t>(ceilDiv(length / kLanes, vectorsInFlight), 1);
  return std::min(int64_t(llvm::PowerOf2Ceil(threads)), limit);
}

struct KernelContext {
  /// Ops are handles, whose getters are not const.
  mutable KernelOp kernel;
  const LayoutMap &layouts;
  DeviceAttr device;
  int64_t maxGridAxis = 0;
  /// The kernel's `config`, or that of one of its variants.
  mlir::Attribute configuration = kernel.getConfigAttr();

  Target target() const { return *parseTarget(device.getTarget()); }

  mlir::Block &body() const { return *kernel.getBody(); }
  /// The values of the region that become the kernel's results.
  mlir::OperandRange results() const { return body().getTerminator()->getOperands(); }
  /// The region's first op of a kind, or null.
  template <typename Op>
  Op find() const {
    auto ops = body().getOps<Op>();
    return ops.empty() ? Op() : *ops.begin();
  }

  ReductionSize rowSize() const { return std::ranges::max(rowSizesOf(kernel), {}, &ReductionSize::length); }
  int64_t shortestRow() const { return std::ranges::min(rowSizesOf(kernel), {}, &ReductionSize::length).length; }
  SmallVector<ReduceOp> columnSums() const { return columnSumsOf(kernel); }

  Memory operand(mlir::BlockArgument argument) const {
    unsigned index = argument.getArgNumber();
    return {Slot::Operand, index, elementOf(argument), sizeOf(argument), layouts.lookup(kernel.getOperand(index))};
  }
  Memory result(unsigned index) const {
    Value value = kernel.getResult(index);
    return {Slot::Result, index, elementOf(value), sizeOf(value), layouts.lookup(value)};
  }

  /// Whether every result is whole packs of eight elements in the target's 16-bit operand type.
  bool storesPacks() const {
    return target() != Target::Portable && llvm::all_of(llvm::seq<unsigned>(results().size()), [&](unsigned index) {
             Memory memory = result(index);
             return memory.element == operandType(target(), kernel.getContext()) && memory.layout.isDense() &&
                    memory.size % 8 == 0;
           });
  }

  /// The kernel's configuration, or that of each dispatch if they differ.
  SmallVector<mlir::Attribute, 2> configs() const {
    if (auto several = dyn_cast<mlir::ArrayAttr>(configuration))
      return {several.begin(), several.end()};
    return {configuration};
  }
  template <typename Config>
  Config config(size_t dispatch = 0) const {
    return cast<Config>(configs()[dispatch]);
  }
};

} // namespace hlx
