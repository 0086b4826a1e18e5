#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "io/files.h"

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

/// The supervisor asks with this for a checkpoint and an end, in order to start the job on more hosts.
constexpr int kRegroupSignal = SIGUSR2;

/// While this lives, SIGINT, SIGTERM, SIGUSR1 and kRegroupSignal are noted instead of ending the process, so that
/// training can stop at the end of a step. A second SIGINT still ends it at once. One at a time in a process.
class StopSignals {
 public:
  StopSignals();

  /// The first signal that came, or 0. For one that the supervisor passed on, the signal that the user sent.
  int received() const;

 private:
  SignalHandlers handlers_;
};

/// Sends a worker SIGUSR1, with `signal` as what its StopSignals will say it received.
void ask_to_stop(pid_t worker, int signal);

/// Tells a user's second Ctrl-C from the echo of the first: `timeout` and the like signal both a process and its group.
class Interrupts {
 public:
  /// Counts a SIGINT, and says whether it is a second one. Safe in a signal handler.
  bool is_second();
  void forget() { first_ = 0; }

 private:
  std::atomic<int64_t> first_ = 0;  ///< In milliseconds.
};

/// What is written to `in` comes from `out`.
struct Pipe {
  Pipe();
  Descriptor out;
  Descriptor in;
};

/// While this lives, the given signals queue up behind a descriptor that can be polled. One at a time in a process.
class SignalQueue {
 public:
  SignalQueue(std::initializer_list<int> signals);

  int descriptor() const { return pipe_.out.get(); }
  /// Waits for the next signal.
  int take() const;

 private:
  Pipe pipe_;
  SignalHandlers handlers_;
};

}  // namespace lockstep
