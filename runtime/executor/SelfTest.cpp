#include "runtime/executor/SelfTest.h"

#include "runtime/executor/InitialValues.h"
#include "runtime/executor/Session.h"
#include "runtime/plan/Footprint.h"
#include "runtime/plan/SelfTestProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Checksum.h"
#include "runtime/support/Paths.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/WeightChecksums.h"

#include <cmath>

namespace hlx {
namespace {

constexpr std::string_view kPassed = "passed";

/// A device may run a target and yet lack 8-bit products, so those have a test of their own.
std::string pathOfPlan(const Selection &selection, const DebugOptions &debug) {
  const char *name = hasInt8Products(*selection.program) ? "self-test-int8.hlx" : "self-test.hlx";
  return debug.selfTestPlan.empty() ? joined(binaryFolder(), "/../lib/hlx/", name) : debug.selfTestPlan;
}

std::string targetOf(const Selection &selection) { return selection.program->target()->str(); }

/// About ten roundings of a 16-bit operand, or a few 8-bit ones that fall the other way. Sums in f32 only run in
/// another order than the interpreter's.
double toleranceOf(const plan::Program &program) {
  auto uses = [&](plan::Feature feature) { return (program.features() & feature) != plan::Feature::NONE; };
  return uses(plan::Feature::BFloat16) ? 4e-2 : uses(plan::Feature::Float16) || hasInt8Products(program) ? 5e-3 : 1e-4;
}

double relativeError(std::span<const float> result, std::span<const float> answer) {
  double error = result.size() == answer.size() ? 0 : INFINITY, largest = 0;
  for (size_t index = 0; index < std::min(result.size(), answer.size()); ++index) {
    double distance = std::abs(double(result[index]) - answer[index]);
    error = std::isnan(distance) ? INFINITY : std::max(error, distance);
    largest = std::max<double>(largest, std::abs(answer[index]));
  }
  return error / largest;
}

/// The file that holds `passed` or the failed checks, or nothing if there is no cache.
std::optional<std::string> outcomeFile(const Selection &selection, const DebugOptions &debug) {
  Result<SharedBytes> test = mapFile(pathOfPlan(selection, debug));
  std::optional<std::string> folder = cacheFolder();
  if (!test.ok() || !folder)
    return std::nullopt;
  const DeviceInfo &device = selection.device;
  std::string key =
      joined(device.name, '\n', device.driver, '\n', device.profile, '\n', targetOf(selection), checksum(test->bytes));
  return joined(*folder, "/self-test-", hexChecksum(std::as_bytes(std::span(key))), ".txt");
}

/// The checks that have failed, now or in an earlier run.
Result<std::string> findFailures(const Selection &selection, const DebugOptions &debug) {
  if (std::optional<std::string> path = outcomeFile(selection, debug))
    if (Result<SharedBytes> outcome = mapFile(*path); outcome.ok() && !outcome->bytes.empty())
      return outcome->text() == kPassed ? std::string() : printable(outcome->text());
  HLX_ASSIGN(SelfTestReport report, runSelfTest(selection, debug));
  return report.failures();
}

/// A CPU's driver is what HLX's own tests run on. A library that was copied alone has no self-test beside it.
bool needsSelfTest(const Selection &selection, const DebugOptions &debug) {
  return !debug.skipsSelfTest && (!debug.selfTestPlan.empty() || (selection.device.kind != DeviceKind::Cpu &&
                                                                  pathExists(pathOfPlan(selection, debug))));
}

} // namespace

std::string SelfTestReport::failures() const {
  std::string names;
  for (const Check &check : checks)
    if (!check.hasPassed)
      names += (names.empty() ? "" : ", ") + check.name;
  return names;
}

Result<SelfTestReport> runSelfTest(const Selection &selection, const DebugOptions &debug) {
  HLX_ASSIGN(auto test, PlanFile::open(pathOfPlan(selection, debug)));
  DebugOptions own{.validate = debug.validate, .poison = true, .profile = debug.profile, .skipsSelfTest = true};
  HLX_ASSIGN(Session session, Session::open(test, {.entries = {step::kForwardEntry},
                                                   .device = selection.device.index,
                                                   .target = targetOf(selection),
                                                   .debug = own}));
  HLX_TRY(session.run(step::kForwardEntry));

  SelfTestReport report{.tolerance = toleranceOf(session.program())};
  for (const plan::Tensor *output : test->tensors(plan::Role::Output)) {
    std::string name(nameOf(*output));
    const plan::Tensor *stored = test->findTensor(plan::Role::Frozen, selftest::kAnswerPrefix + name);
    if (!stored)
      return Status::error(inQuotes(test->name()), " is no self-test: it has no answer for ", inQuotes(name));
    HLX_ASSIGN(HostTensor answer, initialValue(*test, *stored, 0));
    HLX_ASSIGN(HostTensor result, session.get(plan::Role::Output, name));
    double error = relativeError(result.toFloats(), answer.toFloats());
    report.checks.push_back({printable(name), error, error <= report.tolerance});
  }
  // Without the file, the next run only tests again.
  if (std::optional<std::string> path = outcomeFile(selection, debug))
    (void)writeFile(*path, report.failures().empty() ? std::string(kPassed) : report.failures());
  return report;
}

Result<Selection> chooseTested(const plan::Plan &plan, std::vector<DeviceInfo> devices, const SessionOptions &options,
                               const DebugOptions &debug) {
  std::string remarks;
  while (true) {
    HLX_ASSIGN(Selection selection, Selection::choose(plan, devices, options));
    Result<std::string> failures = needsSelfTest(selection, debug) ? findFailures(selection, debug) : std::string();
    if (failures.ok() && !failures->empty() && !failures->starts_with(selftest::kFill)) {
      devices[selection.device.index].failedTargets.push_back(targetOf(selection));
      remarks += joined("; ", targetOf(selection), " is not used on ", selection.device.name,
                        ", where it failed the self-test in ", *failures);
      continue;
    }
    if (!failures.ok())
      remarks += "; the self-test could not run: " + failures.status().message();
    else if (!failures->empty())
      remarks += "; the self-test found that the device computes nothing at all";
    selection.remarks = remarks;
    return selection;
  }
}

} // namespace hlx
