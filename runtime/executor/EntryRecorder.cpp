#include "runtime/executor/EntryRecorder.h"

namespace hlx {

EntryRecorder::EntryRecorder(const Session::State &session, CommandList &commands)
    : kernels(session.kernels), commands(commands) {}

void EntryRecorder::record(const plan::Entry &entry, const std::function<bool(uint32_t)> &afterDispatch) {
  for (uint32_t position = 0; position < entry.dispatches()->size(); ++position) {
    const plan::Dispatch &dispatch = *entry.dispatches()->Get(position);
    if (!isQuiet && (dispatch.barrier() || position == 0))
      commands.computeBarrier();
    double cost = estimateWork(dispatch);
    if (work > 0 && work + cost > kernels.limits.submission) {
      commands.cut();
      work = 0;
    }
    work += cost;
    kernels.record(commands, dispatch);
    isQuiet = afterDispatch && afterDispatch(position);
  }
}

} // namespace hlx
