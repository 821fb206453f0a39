#pragma once

#include "runtime/executor/SessionState.h"

namespace hlx {

/// Records entries' dispatches with their barriers, and cuts the submissions so that no watchdog ends one.
class EntryRecorder {
public:
  EntryRecorder(const Session::State &session, CommandList &commands);

  /// Calls `afterDispatch` with each dispatch's position. It returns whether it recorded a barrier.
  void record(const plan::Entry &entry, const std::function<bool(uint32_t)> &afterDispatch = nullptr);

private:
  const Kernels &kernels;
  CommandList &commands;
  /// Of the open submission, in FLOP.
  double work = 0;
  /// Whether no dispatch has been recorded since the last barrier.
  bool isQuiet = true;
};

} // namespace hlx
