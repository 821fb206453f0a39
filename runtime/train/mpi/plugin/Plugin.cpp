#include "runtime/train/mpi/PluginInterface.h"

#include <mpi.h>

namespace hlx::mpi {
namespace {

const char *describe(int result) {
  if (result == MPI_SUCCESS)
    return nullptr;
  static char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(result, text, &length);
  return text;
}

const char *join(Place *place) {
  // Drivers start threads, but only the main one calls MPI.
  int threadLevel = 0;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threadLevel) != MPI_SUCCESS)
    return "MPI did not start";
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &place->rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place->size);

  MPI_Comm machine = MPI_COMM_NULL;
  if (const char *failure =
          describe(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, place->rank, MPI_INFO_NULL, &machine)))
    return failure;
  MPI_Comm_rank(machine, &place->localRank);
  return describe(MPI_Comm_free(&machine));
}

template <typename Number>
const char *sum(Number *values, size_t count) {
  // MPI counts in `int`.
  constexpr size_t kMostAtOnce = 1 << 28;
  MPI_Datatype type = sizeof(Number) == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
  for (size_t done = 0; done < count; done += kMostAtOnce) {
    int part = static_cast<int>(count - done < kMostAtOnce ? count - done : kMostAtOnce);
    if (const char *failure = describe(MPI_Allreduce(MPI_IN_PLACE, values + done, part, type, MPI_SUM, MPI_COMM_WORLD)))
      return failure;
  }
  return nullptr;
}

} // namespace

extern "C" [[gnu::visibility("default")]] const Plugin *hlxMpiPlugin1() {
  static constexpr Plugin plugin = {join, sum<float>, sum<double>, [] { MPI_Finalize(); },
                                    [](int exitStatus) { MPI_Abort(MPI_COMM_WORLD, exitStatus); }};
  return &plugin;
}

} // namespace hlx::mpi
