#include "runtime/support/Signals.h"

#include <atomic>
#include <csignal>

namespace hlx {
namespace {

/// Slurm, PBS, LSF and Grid Engine warn with SIGUSR1 or SIGUSR2. Limits on time send SIGXCPU or an alarm.
constexpr int kStopSignals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,   SIGUSR1,
                                SIGUSR2, SIGXCPU, SIGALRM, SIGVTALRM, SIGPWR};

std::atomic<bool> stopFlag;

void onStopSignal(int number) {
  if (stopFlag.exchange(true) && (number == SIGINT || number == SIGQUIT)) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

} // namespace

void catchStopSignals() {
  struct sigaction action = {};
  action.sa_handler = onStopSignal;
  action.sa_flags = SA_RESTART;
  for (int number : kStopSignals) {
    struct sigaction current = {};
    ::sigaction(number, nullptr, &current);
    // A shell ignores SIGINT for a job in the background, which scripts stop with it all the same.
    if (current.sa_handler == SIG_DFL || number == SIGINT || number == SIGTERM)
      ::sigaction(number, &action, nullptr);
  }
}

bool stopRequested() { return stopFlag; }

} // namespace hlx
