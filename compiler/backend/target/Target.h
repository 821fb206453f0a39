#pragma once

#include "dialects/hlx/Ops.h"

#include <array>

namespace hlx {

enum class Target { Portable, Coopmat, CoopmatBf16, Coopmat2, PackedF16 };

/// In the order in which the executor tries them.
inline constexpr std::array kAllTargets = {Target::Coopmat2, Target::CoopmatBf16, Target::Coopmat, Target::PackedF16,
                                           Target::Portable};
/// `packed_f16` would replace `portable` on most devices, and rounds far more, so it must be asked for.
inline constexpr std::array kDefaultTargets = {Target::Coopmat2, Target::CoopmatBf16, Target::Coopmat,
                                               Target::Portable};

inline StringRef targetName(Target target) {
  constexpr const char *kNames[] = {"portable", "coopmat", "coopmat_bf16", "coopmat2", "packed_f16"};
  return kNames[int(target)];
}

inline bool usesBf16(Target target) { return target == Target::CoopmatBf16 || target == Target::Coopmat2; }

inline bool usesF16(Target target) { return target == Target::Coopmat || target == Target::PackedF16; }
inline bool usesMatrixUnits(Target target) { return target != Target::Portable && target != Target::PackedF16; }

inline std::optional<Target> parseTarget(StringRef name) {
  for (Target target : kAllTargets)
    if (targetName(target) == name)
      return target;
  return std::nullopt;
}

/// The type of matrix operands.
inline Type operandType(Target target, MLIRContext *context) {
  mlir::Builder builder(context);
  return target == Target::Portable ? builder.getF32Type()
         : usesBf16(target)         ? builder.getBF16Type()
                                    : builder.getF16Type();
}

/// What every device that runs a target is taken to offer a workgroup.
struct TargetLimits {
  int64_t sharedBytes, threads;
};

inline TargetLimits limitsOf(Target target) {
  return !usesMatrixUnits(target)     ? TargetLimits{16 << 10, 256}
         : target == Target::Coopmat2 ? TargetLimits{48 << 10, 1024}
                                      : TargetLimits{32 << 10, 256};
}

} // namespace hlx
