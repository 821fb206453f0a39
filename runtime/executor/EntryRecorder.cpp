#include "runtime/executor/EntryRecorder.h"

namespace hlx {
namespace {

/// Moving a byte takes a GPU about as long as this many operations.
constexpr double kFlopPerByte = 20;

/// Watchdogs allow two seconds or more. These take a slow device of the kind about half of one.
double defaultWorkLimit(DeviceKind kind) { return kind == DeviceKind::Discrete ? 1e12 : 5e10; }

} // namespace

EntryRecorder::EntryRecorder(const Session::State &session, CommandList &commands)
    : kernels(session.kernels), commands(commands),
      workLimit(session.debug.maxSubmission ? double(session.debug.maxSubmission)
                                            : defaultWorkLimit(session.device->info.kind)) {}

void EntryRecorder::record(const plan::Entry &entry, const std::function<bool(uint32_t)> &afterDispatch) {
  for (uint32_t position = 0; position < entry.dispatches()->size(); ++position) {
    const plan::Dispatch &dispatch = *entry.dispatches()->Get(position);
    if (!isQuiet && (dispatch.barrier() || position == 0))
      commands.computeBarrier();
    double cost = double(dispatch.flops()) + kFlopPerByte * double(dispatch.bytes());
    if (work > 0 && work + cost > workLimit) {
      commands.cut();
      work = 0;
    }
    work += cost;
    kernels.record(commands, dispatch);
    isQuiet = afterDispatch && afterDispatch(position);
  }
}

} // namespace hlx
