#include "test/kernels/Device.h"

#include "compiler/driver/Diagnostics.h"
#include "runtime/device/DeviceInfo.h"
#include "runtime/support/System.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx::testing {
namespace {

/// Sessions share a device while any of them lives, so keeping the first spares each test a device's start.
class FirstSession : public ::testing::Environment {
public:
  void TearDown() override { session.reset(); }
  static inline std::optional<Session> session;
};

const auto *const kFirstSession = ::testing::AddGlobalTestEnvironment(new FirstSession);

std::optional<uint32_t> chosenDevice() {
  std::optional<std::string> index = environmentVariable("HLX_TEST_DEVICE");
  return index ? std::optional<uint32_t>(std::stoul(*index)) : std::nullopt;
}

/// None without a device, so that the tests of `portable` run and say what is missing.
plan::Feature featuresOfDevice() {
  Result<std::vector<DeviceInfo>> devices = listDevices();
  if (!devices.ok())
    return plan::Feature::NONE;
  uint32_t best = std::ranges::min(*devices, {}, &DeviceInfo::kind).index;
  return devices->at(chosenDevice().value_or(best)).features;
}

} // namespace

bool areTargetsChosen() { return environmentVariable("HLX_TEST_TARGETS").has_value(); }

bool runsOnDevice(Target target) {
  if (std::optional<std::string> chosen = environmentVariable("HLX_TEST_TARGETS"))
    return llvm::is_contained(llvm::split(*chosen, ','), targetName(target));
  static const plan::Feature kOffered = featuresOfDevice();
  plan::Feature needed = target == Target::Portable      ? plan::Feature::NONE
                         : target == Target::PackedF16   ? plan::Feature::Float16 | plan::Feature::Storage16
                         : target == Target::Coopmat     ? plan::Feature::CooperativeMatrix
                         : target == Target::CoopmatBf16 ? plan::Feature::CooperativeMatrix | plan::Feature::BFloat16
                                                         : plan::Feature::CooperativeMatrix2;
  return (kOffered & needed) == needed;
}

void TargetTest::SetUp() {
  if (!runsOnDevice(GetParam()))
    GTEST_SKIP() << "the device does not run " << targetName(GetParam()).str();
}

std::string nameOfTarget(const ::testing::TestParamInfo<Target> &info) { return targetName(info.param).str(); }

bool hasKernel(const PlanFile &plan, ArrayRef<StringRef> words) {
  for (const plan::Entry *entry : *plan.table().programs()->Get(0)->entries())
    for (const plan::Dispatch *dispatch : *entry->dispatches())
      if (llvm::all_of(words,
                       [&](StringRef word) { return StringRef(dispatch->name()->string_view()).contains(word); }))
        return true;
  return false;
}

double toleranceOf(Target target) { return target == Target::Portable ? 2e-5 : usesF16(target) ? 5e-3 : 4e-2; }

Result<std::shared_ptr<const PlanFile>> DeviceRun::compile(const Example &example, CompileOptions options) {
  Model model{.module = example.model.module.get().clone(), .weights = example.model.weights};
  std::string messages;
  mlir::ScopedDiagnosticHandler handler(model.module->getContext(),
                                        [&](mlir::Diagnostic &diagnostic) { messages += describe(diagnostic) + '\n'; });
  options.loss = example.loss();
  options.backend.limits.guardBytes = 256;
  FailureOr<SharedBytes> bytes = compileToPlan(model, options);
  if (failed(bytes))
    return Status::error(messages);
  return PlanFile::parse(*bytes, "example");
}

Result<DeviceRun> DeviceRun::open(const std::shared_ptr<const PlanFile> &plan, Target target,
                                  std::vector<std::string> entries, uint64_t maxGrid, uint64_t maxSubmission,
                                  const std::string &profile) {
  SessionOptions options{.entries = std::move(entries), .target = targetName(target).str()};
  options.device = chosenDevice();
  HLX_ASSIGN(options.debug, DebugOptions::fromEnvironment());
  // A GPU machine may have no validation layer; there HLX_VALIDATE decides.
  options.debug->validate |= !areTargetsChosen();
  options.debug->poison = true;
  options.debug->maxGrid = maxGrid;
  options.debug->maxSubmission = maxSubmission;
  if (!profile.empty())
    options.debug->profile = profile;
  HLX_ASSIGN(Session session, Session::open(plan, options));
  if (!FirstSession::session)
    FirstSession::session = session;
  return DeviceRun(std::move(session));
}

Status DeviceRun::set(const Contents &contents) {
  for (const plan::Tensor *tensor : *session.plan().table().tensors())
    if (auto given = contents.find(tensor->name()->str()); given != contents.end()) {
      HostTensor wide{ElementType::F64, shapeOf(*tensor), SharedBytes::adopt(given->second)};
      HLX_ASSIGN(HostTensor value, wide.convertedTo(tensor->type()));
      HLX_TRY(session.set(tensor->role(), given->first, value));
    }
  return {};
}

Status DeviceRun::run(const char *entry, ArrayRef<plan::Role> roles, Contents &results) {
  HLX_TRY(session.run(entry));
  for (const plan::Tensor *tensor : *session.plan().table().tensors()) {
    if (!llvm::is_contained(roles, tensor->role()) || (tensor->role() == plan::Role::Output && isInternal(*tensor)))
      continue;
    HLX_ASSIGN(HostTensor value, session.get(tensor->role(), nameOf(*tensor)));
    Elements &elements = results[tensor->name()->str()] = Elements(value.size());
    for (int64_t i = 0; i < value.size(); ++i)
      elements[i] = value.at(i);
  }
  return session.checkUnusedBytes();
}

} // namespace hlx::testing
