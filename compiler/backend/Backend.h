// The per-target half of the compiler: precision, fusion, scheduling, memory planning and code generation.
#pragma once

#include "compiler/backend/target/Options.h"
#include "runtime/plan/Plan_generated.h"
#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// Where one of the module's buffers, or a constant that the backend moved to memory, lives in a program.
struct PlacedTensor {
  /// The buffer's symbol, or a name for the constant that is the same in every program.
  std::string symbol;
  /// `tensor` is left for the caller to set.
  plan::PlacementT placement;
  /// Set for a constant.
  std::optional<HostTensor> constant;
};

struct CompiledProgram {
  /// Complete but for its placements.
  plan::ProgramT program;
  std::vector<PlacedTensor> tensors;
  /// The source of each of the program's modules, with a name that suits a file.
  std::vector<std::pair<std::string, std::string>> glsl;
};

/// Adds a kernel that copies each written value which cannot be computed in its buffer's place.
void insertCopies(ModuleOp module);

/// Writes the device into the module, and a configuration into each kernel that has none.
void configureKernels(ModuleOp module, const BackendOptions &options);

/// Generates, schedules and places the kernels of a module from the kernel pipeline, and checks the result for hazards.
FailureOr<CompiledProgram> buildProgram(ModuleOp module, const ProgramLimits &limits);

/// The kernels of a module from the kernel pipeline as a Graphviz graph.
std::string drawKernels(ModuleOp module);

/// The nodes or layers that a location names.
std::vector<std::string> sourceNames(Location location);

std::string disassemble(const plan::ModuleT &module);

} // namespace hlx
