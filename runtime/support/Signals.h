#pragma once

namespace hlx {

/// From now on, the signals with which a terminal or a job scheduler ends a process only set stopRequested(). A second
/// Ctrl-C or Ctrl-\ still ends it. A signal that the process was told to ignore, as by `nohup`, stays ignored.
void catchStopSignals();
bool stopRequested();

} // namespace hlx
