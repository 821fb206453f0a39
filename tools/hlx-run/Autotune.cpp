#include "tools/hlx-run/Autotune.h"

#include "runtime/executor/SelfTest.h"
#include "runtime/executor/TunedVariants.h"
#include "runtime/plan/Footprint.h"
#include "runtime/support/Text.h"
#include "runtime/train/bench/Benchmark.h"

#include <set>

namespace hlx {
namespace {

uint32_t positionOf(const plan::Variant *variant, const plan::Dispatch &dispatch) {
  const auto &variants = *dispatch.variants();
  return uint32_t(std::find(variants.begin(), variants.end(), variant) - variants.begin());
}

class Tuner {
public:
  Tuner(std::shared_ptr<const PlanFile> plan, SessionOptions options, Selection selection)
      : plan(std::move(plan)), options(std::move(options)), selection(std::move(selection)) {}

  Status run() {
    HLX_TRY(saveTunedVariants(selection, {}).status());
    std::vector<std::string> others = otherProfiles();
    if (others.empty())
      return printResult(joined("The target ", options.target, " has no other variants for this device.\n"));
    HLX_ASSIGN(bench::Results usual, measure(""));
    HLX_TRY(report("default", usual));
    noteTimes(usual, true);
    for (const std::string &profile : others) {
      Result<bench::Results> results = measure(profile);
      HLX_TRY(results.ok()
                  ? report(profile, *results)
                  : printResult(joined(printable(profile), " is left out: ", results.status().message(), "\n")));
      if (results.ok())
        noteTimes(*results, false);
    }
    return keepIfFaster(usual);
  }

private:
  struct Best {
    double seconds;
    uint32_t position;
    bool isUsual;
  };

  /// Those that would run some kernel in a way that neither the device's own profile nor an earlier one does.
  std::vector<std::string> otherProfiles() const {
    std::set<const plan::Variant *> seen;
    auto addsVariants = [&](const Selection &trial) {
      size_t before = seen.size();
      for (const std::string &name : options.entries)
        for (const plan::Dispatch *dispatch : *findEntry(*trial.program, name)->dispatches())
          seen.insert(trial.variantOf(*dispatch));
      return seen.size() > before;
    };
    addsVariants(selection);
    std::vector<std::string> profiles;
    const auto *names = selection.program->profiles();
    for (uint32_t index = 0; names && index < names->size(); ++index) {
      DeviceInfo device = selection.device;
      device.profile = names->Get(index)->str();
      if (Result<Selection> trial = Selection::of(device, *selection.program); trial.ok() && addsVariants(*trial))
        profiles.push_back(device.profile);
    }
    return profiles;
  }

  /// Without a profile, it times what any run would get.
  Result<bench::Results> measure(const std::string &profile) const {
    constexpr double kSeconds = 1;
    SessionOptions trial = options;
    trial.debug->profile = profile;
    HLX_ASSIGN(Session session, Session::open(plan, trial));
    HLX_ASSIGN(train::Trainer trainer,
               train::Trainer::create(std::move(session), train::Recipe::defaultsOf(plan->table().training())));
    return bench::measure(trainer, bench::randomBatch(trainer.session, options.seed),
                          {.entries = options.entries, .seconds = kSeconds, .timesLevels = false});
  }

  static Status report(const std::string &name, const bench::Results &results) {
    return printResult(formatted("%-18s %10.3f ms a step\n", printable(name).c_str(), 1e3 * results.computeSeconds));
  }

  void noteTimes(const bench::Results &results, bool isUsual) {
    // A smaller gain may be noise.
    constexpr double kMargin = 0.97;
    std::map<uint64_t, Best> totals;
    for (const DispatchTime &time : results.dispatches) {
      Best first{0, positionOf(time.variant, *time.dispatch), isUsual};
      totals.try_emplace(kernelKeyOf(*time.dispatch), first).first->second.seconds += time.duration;
    }
    for (auto [kernel, total] : totals) {
      Best &best = bestByKernel.try_emplace(kernel, total).first->second;
      if (total.position != best.position && total.seconds < kMargin * best.seconds)
        best = total;
    }
  }

  /// Kernels were timed one by one, but in a step they overlap, so the whole step has the last word.
  Status keepIfFaster(const bench::Results &usual) const {
    TunedVariants winners;
    for (auto [kernel, best] : bestByKernel)
      if (!best.isUsual)
        winners[kernel] = best.position;
    if (!winners.empty()) {
      HLX_ASSIGN(std::string path, saveTunedVariants(selection, winners));
      Result<bench::Results> tuned = measure("");
      if (tuned.ok() && tuned->computeSeconds < usual.computeSeconds) {
        HLX_TRY(report("tuned", *tuned));
        return printResult(joined("Kept other variants of ", winners.size(), " of ", bestByKernel.size(),
                                  " kernels in ", printable(path), "\n"));
      }
      HLX_TRY(saveTunedVariants(selection, {}).status());
      HLX_TRY(tuned.status());
    }
    return printResult("The default is the fastest.\n");
  }

  std::shared_ptr<const PlanFile> plan;
  SessionOptions options;
  Selection selection;
  std::map<uint64_t, Best> bestByKernel;
};

} // namespace

Status runAutotune(const CommonOptions &options) {
  HLX_ASSIGN(auto plan, PlanFile::open(options.plan));
  SessionOptions session = sessionOptions(options, *plan, stepEntries(*plan));
  HLX_ASSIGN(session.debug, DebugOptions::fromEnvironment());
  if (!session.debug->profile.empty())
    return Status::error("--autotune tries every profile, so HLX_PROFILE must not be set");
  for (const std::string &entry : session.entries)
    if (!plan->hasEntry(entry))
      return Status::error("the plan has no entry ", inQuotes(entry), " to time");
  HLX_ASSIGN(std::vector<DeviceInfo> devices, listDevices());
  HLX_ASSIGN(Selection selection, chooseTested(plan->table(), devices, session, *session.debug));
  session.device = selection.device.index;
  session.target = selection.program->target()->str();
  std::fprintf(stderr, "Tuning on %s, target %s%s\n", selection.device.name.c_str(), printable(session.target).c_str(),
               selection.remarks.c_str());
  return Tuner(plan, session, selection).run();
}

} // namespace hlx
