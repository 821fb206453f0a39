// What code generation makes of one `hlx.kernel`.
#pragma once

#include "compiler/backend/target/Target.h"
#include "runtime/plan/Plan_generated.h"

namespace hlx {

/// How a tensor lies in memory: rows of `rowLength` elements, `pitch` elements apart. Zeros mean dense.
struct Layout {
  int64_t rowLength = 0, pitch = 0;

  bool isDense() const { return rowLength == pitch; }
  /// The number of elements from the first to just past the last.
  int64_t extent(int64_t size) const { return isDense() ? size : (size / rowLength - 1) * pitch + rowLength; }
  bool operator==(const Layout &) const = default;
};

/// The memory behind one of a shader's addresses.
struct Slot {
  enum Kind {
    Operand,
    Result,
    /// Passes from one dispatch of the kernel to the next.
    Scratch,
    /// An i32 constant whose value is `index`. It stays out of the source, so that all layers share one module.
    Number,
  };
  Kind kind;
  int64_t index;
  bool isRead = false, isWritten = false;
};

struct DispatchCode {
  /// Tells the dispatches of one kernel apart.
  std::string stage;
  std::string source;
  SmallVector<Slot> slots;
  /// Complete but for `module`.
  std::vector<plan::VariantT> variants;
  plan::Feature features{};
  int64_t sharedBytes = 0, threads = 0, flops = 0;
};

struct KernelCode {
  std::vector<DispatchCode> dispatches;
  SmallVector<int64_t> scratchBytes;
};

struct KernelLayouts {
  SmallVector<Layout> operands, results;
};

/// The subgroup matrix shapes of a target, which variants refer to by position.
ArrayRef<plan::MatrixShape> matrixShapes(Target target);

/// Decomposes the kernel's composites in place, and generates its shaders.
KernelCode generateKernel(KernelOp kernel, const KernelLayouts &layouts, const BackendOptions &options);

} // namespace hlx
