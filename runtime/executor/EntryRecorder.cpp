#include "runtime/executor/EntryRecorder.h"

namespace hlx {
namespace {

double workOfLevel(const plan::Entry &entry, uint32_t first) {
  const auto &dispatches = *entry.dispatches();
  double work = estimateWork(*dispatches[first]);
  for (uint32_t next = first + 1; next < dispatches.size() && !dispatches[next]->barrier(); ++next)
    work += estimateWork(*dispatches[next]);
  return work;
}

} // namespace

EntryRecorder::EntryRecorder(const Session::State &session, CommandList &commands)
    : kernels(session.kernels), commands(commands) {}

void EntryRecorder::record(const plan::Entry &entry, const std::function<bool(uint32_t)> &afterDispatch) {
  for (uint32_t position = 0; position < entry.dispatches()->size(); ++position) {
    const plan::Dispatch &dispatch = *entry.dispatches()->Get(position);
    bool startsLevel = dispatch.barrier() || position == 0;
    if (!isQuiet && startsLevel)
      commands.computeBarrier();
    // Two submissions never overlap, so a level is cut in the middle only if it is too long by itself.
    double cost = estimateWork(dispatch);
    if (work > 0 && work + (startsLevel ? workOfLevel(entry, position) : cost) > kernels.limits.submission) {
      commands.cut();
      work = 0;
    }
    work += cost;
    kernels.record(commands, dispatch);
    isQuiet = afterDispatch && afterDispatch(position);
  }
}

} // namespace hlx
