// How the options of passes and pipelines spell targets and fusion modes.
#pragma once

#include "compiler/backend/target/Options.h"
#include "llvm/Support/CommandLine.h"

namespace hlx {

inline llvm::cl::ValuesClass targetValues() {
  return llvm::cl::values(clEnumValN(Target::Portable, "portable", "f32 on any Vulkan device"),
                          clEnumValN(Target::PackedF16, "packed_f16", "f16 without matrix units"),
                          clEnumValN(Target::Coopmat, "coopmat", "f16 on VK_KHR_cooperative_matrix"),
                          clEnumValN(Target::CoopmatBf16, "coopmat_bf16", "bf16 on VK_KHR_cooperative_matrix"),
                          clEnumValN(Target::Coopmat2, "coopmat2", "bf16 on VK_NV_cooperative_matrix2"));
}

inline llvm::cl::ValuesClass fuseModeValues() {
  return llvm::cl::values(clEnumValN(FuseMode::Auto, "auto", "Follow the cost model"),
                          clEnumValN(FuseMode::All, "all", "Take every legal fusion"),
                          clEnumValN(FuseMode::None, "none", "Give each primitive a kernel"));
}

} // namespace hlx
