// What code generation makes of one `hlx.kernel`.
#pragma once

#include "dialects/hlx/Ops.h"
#include "runtime/plan/Plan_generated.h"

namespace hlx {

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

  bool operator==(const Slot &) const = default;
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

} // namespace hlx
