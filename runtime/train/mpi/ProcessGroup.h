#pragma once

#include "runtime/support/Status.h"
#include "runtime/train/Scores.h"
#include "runtime/train/mpi/PluginInterface.h"

#include <cstdint>
#include <span>

namespace hlx::mpi {

/// The processes that train together. By default it is this one alone, and sums change nothing.
class ProcessGroup {
public:
  /// Under a launcher, loads the plug-in and joins the others, or fails: separate copies of a run are never wanted.
  static Result<ProcessGroup> joinIfLaunched();

  bool usesMpi() const { return plugin != nullptr; }
  uint32_t rank() const { return place.rank; }
  uint32_t size() const { return place.size; }
  uint32_t localRank() const { return place.localRank; }
  /// The one that logs and saves.
  bool isLeader() const { return place.rank == 0; }

  Status sum(std::span<float> values) const;
  Status sum(std::span<double> values) const;
  Status sum(train::Scores &scores) const;
  Result<bool> isTrueAnywhere(bool condition) const;
  /// Fails on all processes if one gives a failure.
  Status shareFailure(const Status &own) const;
  /// Whether all processes give the same text.
  Result<bool> agrees(const std::string &text) const;

  /// Waits for the others, after a run that succeeded.
  void leave() const;
  /// Ends all processes, of which some may be waiting for this one. Returns only if there is no MPI.
  void abort(int exitStatus) const;

private:
  const Plugin *plugin = nullptr;
  Place place;
};

} // namespace hlx::mpi
