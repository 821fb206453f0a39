// Chooses the device, the program and each dispatch's variant.
#pragma once

#include "runtime/device/DeviceInfo.h"
#include "runtime/executor/SessionOptions.h"
#include "runtime/plan/PlanFile.h"

namespace hlx {

struct Selection {
  DeviceInfo device;
  const plan::Program *program = nullptr;
  /// An index in the program's matrix shapes, or -1 if it has none.
  int matrixShape = -1;

  /// Fails with the reason if the device cannot run the program.
  static Result<Selection> of(const DeviceInfo &device, const plan::Program &program);
  static Result<Selection> choose(const plan::Plan &plan, std::span<const DeviceInfo> devices,
                                  const SessionOptions &options);

  /// The first that fits, or null.
  const plan::Variant *variantOf(const plan::Dispatch &dispatch) const;
};

/// "Float16, CooperativeMatrix"
std::string describeFeatures(plan::Feature features);

} // namespace hlx
