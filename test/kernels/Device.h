// Runs examples through the whole compiler and the executor.
//
// HLX_TEST_TARGETS=portable,coopmat2 names the targets to run, and adds the cases that only a GPU
// is fast enough for. HLX_TEST_DEVICE=N picks the device. HLX_TEST_SEEDS=N sets the number of random graphs.
#pragma once

#include "compiler/driver/Compile.h"
#include "runtime/executor/Session.h"
#include "test/support/Reference.h"

namespace hlx::testing {

/// Whether HLX_TEST_TARGETS is set.
bool areTargetsChosen();
/// By default, whether the device has the target's features. lavapipe has no bf16.
bool runsOnDevice(Target target);

/// A test for each target, which is reported as skipped where the target does not run.
class TargetTest : public ::testing::TestWithParam<Target> {
protected:
  void SetUp() override;
};
std::string nameOfTarget(const ::testing::TestParamInfo<Target> &info);

/// The allowed error as a share of a tensor's largest value. That is some hundred roundings for f32, whose sums and
/// library functions differ from the interpreter's, and about ten for 16-bit operands.
double toleranceOf(Target target);

/// Whether the name of any of the plan's dispatches holds all these words.
bool hasKernel(const PlanFile &plan, ArrayRef<StringRef> words);

/// A compiled example under the validation layer, in arenas that start as NaN, with guard bytes around each tensor.
class DeviceRun {
public:
  static Result<std::shared_ptr<const PlanFile>> compile(const Example &example, CompileOptions options);
  static Result<DeviceRun> open(const std::shared_ptr<const PlanFile> &plan, Target target,
                                std::vector<std::string> entries, uint64_t maxGrid = UINT64_MAX,
                                uint64_t maxSubmission = 0, const std::string &profile = "");

  Status set(const Contents &contents);
  /// Runs an entry, checks the guard bytes, and adds the tensors of the given roles to `results`.
  Status run(const char *entry, ArrayRef<plan::Role> roles, Contents &results);

private:
  explicit DeviceRun(Session session) : session(std::move(session)) {}
  Session session;
};

} // namespace hlx::testing
