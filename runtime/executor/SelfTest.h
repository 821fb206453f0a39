// Checks a target's kernels on a device against known answers, since a driver may offer a feature and get it wrong.
#pragma once

#include "runtime/executor/Selection.h"

namespace hlx {

struct SelfTestReport {
  struct Check {
    std::string name;
    /// The largest error as a share of the answer's largest value. Infinite if a result is NaN.
    double error;
    bool hasPassed;
  };

  double tolerance = 0;
  std::vector<Check> checks;

  /// The names of the checks that failed, separated by commas.
  std::string failures() const;
};

/// Runs the self-test, and remembers the outcome in the cache for this device, driver and target.
Result<SelfTestReport> runSelfTest(const Selection &selection, const DebugOptions &debug);

/// Selection::choose, without the targets that fail the self-test. It runs the test where no outcome is remembered.
/// The selection's `remarks` say what it has found.
Result<Selection> chooseTested(const plan::Plan &plan, std::vector<DeviceInfo> devices, const SessionOptions &options,
                               const DebugOptions &debug);

} // namespace hlx
