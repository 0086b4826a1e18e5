#pragma once

#include <csignal>
#include <initializer_list>
#include <utility>
#include <vector>

namespace lockstep {

/// Handles some signals for as long as it lives, and then puts back what handled them before.
class SignalHandlers {
 public:
  using Handler = void (*)(int, siginfo_t*, void*);

  SignalHandlers(std::initializer_list<int> signals, Handler handler);
  ~SignalHandlers();
  SignalHandlers(const SignalHandlers&) = delete;
  SignalHandlers& operator=(const SignalHandlers&) = delete;

 private:
  std::vector<std::pair<int, struct sigaction>> previous_;
};

/// While this lives, SIGINT, SIGTERM and SIGUSR1 are noted instead of ending the process, so that training can stop at
/// the end of a step. A second SIGINT still ends it at once. One at a time in a process.
class StopSignals {
 public:
  StopSignals();

  /// The first signal that came, or 0. For one that the supervisor passed on, the signal that the user sent.
  int received() const;

 private:
  SignalHandlers handlers_;
};

}  // namespace lockstep
