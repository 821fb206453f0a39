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
  /// The index of the device's profile among the program's, or -1.
  int profile = -1;
  /// The variants that take the place of the profile's.
  std::map<const plan::Dispatch *, const plan::Variant *> tuned;
  /// What a run should add when it names its device, each starting with a semicolon.
  std::string remarks;

  /// Fails with the reason if the device cannot run the program.
  static Result<Selection> of(const DeviceInfo &device, const plan::Program &program);
  static Result<Selection> choose(const plan::Plan &plan, std::span<const DeviceInfo> devices,
                                  const SessionOptions &options);

  bool fits(const plan::Variant &variant) const;
  /// The tuned one, or else the first that fits of those for the device's profile or of those for every device. Null if
  /// none does.
  const plan::Variant *variantOf(const plan::Dispatch &dispatch) const;
};

/// "Float16, CooperativeMatrix"
std::string describeFeatures(plan::Feature features);

} // namespace hlx
