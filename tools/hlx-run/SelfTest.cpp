#include "tools/hlx-run/SelfTest.h"

#include "runtime/executor/SelfTest.h"
#include "runtime/support/Text.h"

namespace hlx {

Status printSelfTest(const CommonOptions &options) {
  HLX_ASSIGN(auto plan, PlanFile::open(options.plan));
  HLX_ASSIGN(DebugOptions debug, DebugOptions::fromEnvironment());
  HLX_ASSIGN(std::vector<DeviceInfo> devices, listDevices());
  for (DeviceInfo &device : devices)
    device.profile = debug.profile.empty() ? device.profile : debug.profile;
  HLX_ASSIGN(Selection selection, Selection::choose(plan->table(), devices, sessionOptions(options, *plan, {})));

  // The device comes first, so that it is in the report even if its driver crashes.
  const DeviceInfo &device = selection.device;
  std::string target = printable(selection.program->target()->string_view());
  HLX_TRY(printResult(joined("hlx-run    " HLX_VERSION "\ndevice     ", device.name, " (", kindName(device.kind),
                             ")\ndriver     ", device.driver, "\nsubgroups  ", device.minSubgroupSize, " to ",
                             device.maxSubgroupSize, "\nfeatures   ", describeFeatures(device.features),
                             "\nprofile    ", printable(device.profile), "\ntarget     ", target, "\n\n")));
  HLX_ASSIGN(SelfTestReport report, runSelfTest(selection, debug));
  for (const SelfTestReport::Check &check : report.checks)
    HLX_TRY(printResult(formatted("%-24s %-6s  error %.1e, allowed %.0e\n", check.name.c_str(),
                                  check.hasPassed ? "ok" : "FAILED", check.error, report.tolerance)));
  if (std::string failures = report.failures(); !failures.empty())
    return Status::error("target ", target, " computes wrongly on this device and driver: ", failures);
  return {};
}

} // namespace hlx
