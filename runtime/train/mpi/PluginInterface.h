// What hlx-run needs from MPI. Only the plug-in links MPI, so that one GPU needs none.
#pragma once

#include <cstddef>

namespace hlx::mpi {

struct Place {
  int rank = 0;
  int size = 1;
  /// Among the processes of this machine.
  int localRank = 0;
};

/// A function that returns a text has failed, and null is success.
struct Plugin {
  const char *(*join)(Place *place);
  /// Each process ends with the same sums in place of its values.
  const char *(*sumFloats)(float *values, size_t count);
  const char *(*sumDoubles)(double *values, size_t count);
  void (*leave)();
  /// Ends all processes.
  void (*abort)(int exitStatus);
};

/// The name has the version of this interface.
inline constexpr const char *kPluginGetter = "hlxMpiPlugin1";
using PluginGetter = const Plugin *(*)();

} // namespace hlx::mpi
