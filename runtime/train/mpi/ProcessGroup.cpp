#include "runtime/train/mpi/ProcessGroup.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/System.h"

namespace hlx::mpi {
namespace {

/// How many processes a launcher says it started.
std::optional<std::string> launchedCount() {
  if (auto count = environmentVariable("OMPI_COMM_WORLD_SIZE"))
    return count;
  // MPICH's and Slurm's launchers. Slurm starts every job this way, so one process is not a sign of MPI.
  for (const char *name : {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"})
    if (auto count = environmentVariable(name); count && *count != "1")
      return count;
  return std::nullopt;
}

Result<const Plugin *> loadPlugin() {
  const std::string path = binaryFolder() + "/../lib/libhlx-mpi.so";
  // Open MPI's own components look for its symbols in the process.
  HLX_ASSIGN(auto library, SharedLibrary::open(environmentVariable("HLX_MPI_PLUGIN").value_or(path), true));
  auto getter = library.find<PluginGetter>(kPluginGetter);
  if (!getter)
    return Status::error("it is from another version of HLX");
  return getter();
}

Status statusOf(const char *failure) { return failure ? Status::error("MPI failed: ", failure) : Status(); }

} // namespace

Result<ProcessGroup> ProcessGroup::joinIfLaunched() {
  ProcessGroup group;
  const std::optional<std::string> count = launchedCount();
  if (!count)
    return group;
  Result<const Plugin *> plugin = loadPlugin();
  if (!plugin.ok())
    return Status::error("a launcher started ", *count,
                         " processes, but the MPI plug-in libhlx-mpi.so does not load: ", plugin.status().message(),
                         "; it needs Open MPI's libmpi on the library path");
  group.plugin = *plugin;
  HLX_TRY(statusOf(group.plugin->join(&group.place)));
  if (std::to_string(group.size()) != *count) {
    group.leave();
    return Status::error("a launcher started ", *count, " processes, but MPI sees ", group.size(),
                         "; use Open MPI's mpirun, or --no-mpi if these are separate runs");
  }
  return group;
}

Status ProcessGroup::sum(std::span<float> values) const {
  return statusOf(plugin ? plugin->sumFloats(values.data(), values.size()) : nullptr);
}

Status ProcessGroup::sum(std::span<double> values) const {
  return statusOf(plugin ? plugin->sumDoubles(values.data(), values.size()) : nullptr);
}

Status ProcessGroup::sum(train::Scores &scores) const {
  // A rank that had no batch does not know which scores there are, so those that have one are counted too.
  std::array<double, 5> sums{scores.loss, scores.accuracy.value_or(0), double(scores.accuracy.has_value()),
                             scores.rewardMargin.value_or(0), double(scores.rewardMargin.has_value())};
  HLX_TRY(sum(sums));
  auto ifCounted = [](double total, double ranks) { return ranks > 0 ? std::optional(total) : std::nullopt; };
  scores = {sums[0], ifCounted(sums[1], sums[2]), ifCounted(sums[3], sums[4])};
  return {};
}

Result<bool> ProcessGroup::isTrueAnywhere(bool condition) const {
  double count = condition;
  HLX_TRY(sum(std::span(&count, 1)));
  return count > 0;
}

Status ProcessGroup::shareFailure(const Status &own) const {
  HLX_ASSIGN(bool hasFailed, isTrueAnywhere(!own.ok()));
  return hasFailed && own.ok() ? Status::error("another rank has failed") : own;
}

Result<bool> ProcessGroup::agrees(const std::string &text) const {
  // Sums of 32-bit numbers are exact, and numbers that differ cannot all equal their mean.
  const double own = static_cast<uint32_t>(checksum(text));
  double total = own;
  HLX_TRY(sum(std::span(&total, 1)));
  HLX_ASSIGN(bool differs, isTrueAnywhere(total != own * size()));
  return !differs;
}

void ProcessGroup::leave() const {
  if (plugin)
    plugin->leave();
}

void ProcessGroup::abort(int exitStatus) const {
  if (plugin)
    plugin->abort(exitStatus);
}

} // namespace hlx::mpi
