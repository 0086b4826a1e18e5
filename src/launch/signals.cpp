#include "launch/signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "collective/exit_status.h"

namespace lockstep {
namespace {

// A signal handler can reach nothing but globals.
std::atomic<int> stop_signal = 0;
Interrupts stop_interrupts;
std::atomic<int> queue_input = -1;

void note_stop(int signal, siginfo_t* details, void* /*context*/) {
  if (signal == SIGINT && stop_interrupts.is_second()) std::_Exit(kSignalStatus + SIGINT);
  const int passed_on = details->si_code == SI_QUEUE ? details->si_value.sival_int : 0;
  int none = 0;
  stop_signal.compare_exchange_strong(none, passed_on == SIGINT || passed_on == SIGTERM ? passed_on : signal);
}

void enqueue(int signal, siginfo_t* /*details*/, void* /*context*/) {
  const int interrupted_errno = errno;
  // A pipe too full to take this holds thousands of signals already.
  [[maybe_unused]] const ssize_t written = write(queue_input, &signal, sizeof signal);
  errno = interrupted_errno;
}

SignalHandlers start_noting_stops() {
  stop_signal = 0;
  stop_interrupts.forget();
  return {{SIGINT, SIGTERM, SIGUSR1, kRegroupSignal}, note_stop};
}

SignalHandlers start_queueing(std::initializer_list<int> signals, const Descriptor& queue) {
  fcntl(queue.get(), F_SETFL, O_NONBLOCK);
  queue_input = queue.get();
  return {signals, enqueue};
}

}  // namespace

SignalHandlers::SignalHandlers(std::initializer_list<int> signals, Handler handler) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : signals) {
    struct sigaction before{};
    sigaction(signal, &action, &before);
    previous_.emplace_back(signal, before);
  }
}

SignalHandlers::~SignalHandlers() {
  for (const auto& [signal, action] : previous_) sigaction(signal, &action, nullptr);
}

StopSignals::StopSignals() : handlers_(start_noting_stops()) {}

int StopSignals::received() const { return stop_signal; }

void ask_to_stop(pid_t worker, int signal) { sigqueue(worker, SIGUSR1, {.sival_int = signal}); }

bool Interrupts::is_second() {
  using std::chrono::milliseconds;
  constexpr int64_t kEcho = 50;
  const int64_t now = duration_cast<milliseconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
  int64_t first = 0;
  return !first_.compare_exchange_strong(first, now) && now - first > kEcho;
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("can't make a pipe: {}", std::strerror(errno));
  out = Descriptor(ends[0]);
  in = Descriptor(ends[1]);
}

SignalQueue::SignalQueue(std::initializer_list<int> signals) : handlers_(start_queueing(signals, pipe_.in)) {}

int SignalQueue::take() const {
  int signal = 0;
  if (TEMP_FAILURE_RETRY(read(descriptor(), &signal, sizeof signal)) < 0) {
    fail("can't read the signals that came: {}", std::strerror(errno));
  }
  return signal;
}

}  // namespace lockstep
