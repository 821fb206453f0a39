#pragma once

#include "dialects/hlx/Ops.h"

#include <array>

namespace hlx {

enum class Target { Portable, Coopmat, Coopmat2 };

/// Fastest first.
inline constexpr std::array kAllTargets = {Target::Coopmat2, Target::Coopmat, Target::Portable};

inline StringRef targetName(Target target) {
  return target == Target::Portable ? "portable" : target == Target::Coopmat ? "coopmat" : "coopmat2";
}

inline std::optional<Target> parseTarget(StringRef name) {
  for (Target target : kAllTargets)
    if (targetName(target) == name)
      return target;
  return std::nullopt;
}

/// The type of matrix operands.
inline Type operandType(Target target, MLIRContext *context) {
  mlir::Builder builder(context);
  return target == Target::Portable  ? builder.getF32Type()
         : target == Target::Coopmat ? builder.getF16Type()
                                     : builder.getBF16Type();
}

/// What every device that runs a target is taken to offer a workgroup.
struct TargetLimits {
  int64_t sharedBytes, threads;
};

inline TargetLimits limitsOf(Target target) {
  return target == Target::Portable  ? TargetLimits{16 << 10, 256}
         : target == Target::Coopmat ? TargetLimits{32 << 10, 256}
                                     : TargetLimits{48 << 10, 1024};
}

} // namespace hlx
