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

enum class FuseMode { None, Auto, All };

struct BackendOptions {
  Target target = Target::Portable;
  FuseMode fuse = FuseMode::Auto;
  /// Emits a remark for each fusion that is declined.
  bool explainFusion = false;
  /// AMD's drivers refuse an allocation of 2 GiB. A larger tensor gets an arena of its own.
  uint64_t maxArenaBytes = (uint64_t(1) << 31) - (1 << 20);
  /// The least that Vulkan guarantees for each axis of a grid.
  uint32_t maxGridAxis = 65535;
  /// Unused bytes kept around every tensor, for tests.
  uint64_t guardBytes = 0;
  /// `KEY=VALUE` overrides of tile choices, each of which passes `checkOverride`.
  std::vector<std::string> tuning;
};

} // namespace hlx
