// A program holds the variants of its kernels for several device profiles, and the executor picks by its device.
#pragma once

#include "compiler/backend/codegen/KernelContext.h"

namespace hlx {

class ProgramDevices {
public:
  /// Reads the module's devices, and lists their profiles and matrix shapes in the program.
  ProgramDevices(ModuleOp module, DeviceAttr own, plan::ProgramT &program);

  /// The code of the kernel's own configuration, and then that of each of its `hlx.variants`. They all have the same
  /// dispatches and slots, and their variants name the program's profiles and shapes.
  FailureOr<std::vector<KernelCode>> generateVariants(const KernelContext &own) const;

private:
  void relabel(KernelCode &code, DeviceAttr device, uint32_t profiles) const;

  SmallVector<DeviceAttr> devices;
  SmallVector<MatrixShapeAttr> shapes;
};

} // namespace hlx
