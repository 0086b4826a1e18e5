#include "launch/supervisor/supervisor.h"

#include <fmt/format.h>

#include <cstring>
#include <ranges>

#include "collective/exit_status.h"
#include "collective/host.h"

namespace lockstep {
namespace {

constexpr int kPollMilliseconds = 100;
/// However short the timeout: loading the libraries from a network file system takes its time.
constexpr Seconds kLeastStartPatience{60};
/// The leader reports several times a second, but a busy machine may hold it up.
constexpr Seconds kLeastPatience{3};

}  // namespace

Ending Supervisor::run() {
  while (!ending_) {
    attend_to_next_event();
    if (!ending_) check_silence();
    if (ending_ || regrouping_ || starting() || user_signal_ != 0 || finished_status_) continue;
    regrouping_ = has_found_more_hosts();
    if (regrouping_) ask_workers_to_stop(kRegroupSignal);
  }
  // Workers that have yet to reach their first step die of the signal, and have lost nothing.
  ending_->regroups = regrouping_ && user_signal_ == 0 && ending_->status == kSignalStatus + kRegroupSignal;
  return *ending_;
}

void Supervisor::attend_to_next_event() {
  // The workers come before any exit status, since they say more.
  std::vector<pollfd> all = sources();
  all.push_back({signals_.descriptor(), POLLIN, 0});
  if (held_up()) on_life();
  const std::optional<int> status = held_up() ? std::nullopt : exited();
  const int ready = poll(all.data(), all.size(), status ? 0 : kPollMilliseconds);
  if (all.back().revents != 0) return on_signal(signals_.take());
  if (ready > 0) return on_ready(std::span(all).first(all.size() - 1));
  if (ready == 0 && status) on_exited(*status);
}

void Supervisor::on_signal(int signal) {
  if (signal == SIGCHLD) return;
  if (signal == SIGTSTP) {  // Ctrl-Z reaches only this process.
    set_suspended(true);
    raise(SIGSTOP);
    return set_suspended(false);
  }
  const bool insists = signal == SIGINT && interrupts_.is_second();
  if (insists || starting() || signal == SIGPIPE || (regrouping_ && finished_status_)) {
    end(kSignalStatus + signal);
  } else if (user_signal_ == 0 && !finished_status_) {
    // A worker that holds no StopSignals dies of this, and that ends the job.
    user_signal_ = signal;
    ask_workers_to_stop(signal);
  }
}

void Supervisor::on_notice(Notice notice) {
  on_life();
  switch (notice.kind) {
    case Notice::joined:
      ++joined_;
      break;
    case Notice::alive:
      break;
    case Notice::finished:
      // mpirun passes every request to stop on as SIGUSR1.
      finished_status_ = notice.value > kSignalStatus ? signalled_status().value_or(notice.value) : notice.value;
      break;
    case Notice::aborted:
      ending_ = {.status = notice.value, .lost_worker = notice.value == kFailureStatus && user_signal_ == 0};
      break;
  }
}

/// The workers watch each other, and notice first. This is for when none of them is left to tell.
void Supervisor::check_silence() {
  silence_ += clock_.lap();
  const Seconds timeout = launch_.timeout;
  const Seconds patience = starting() ? std::max(timeout, kLeastStartPatience)
                                      : std::max(timeout - time_to_end(timeout) / 2, kLeastPatience);
  if (silence_ < patience) return;
  if (finished_status_) return end(*finished_status_);
  if (starting()) {
    return end_with_loss(fmt::format("the workers did not start within {:.0f} s{}", silence_.count(), detail()));
  }
  const std::string leader =
      name_worker(0, launch_.processes, launch_.hosts.empty() ? host_name() : launch_.hosts[0].name);
  end_with_loss(fmt::format("{}, has not answered for {:.0f} s\nIt is frozen, or the link to it is down.", leader,
                            silence_.count()));
}

void Supervisor::on_lost(int rank, const std::string& host, int signal) {
  // Someone has asked for the end: the user, or a reader of the output that has had enough, as `head` does.
  if (signal == SIGINT || signal == SIGTERM || signal == SIGUSR1 || signal == SIGPIPE ||
      (regrouping_ && signal == kRegroupSignal)) {
    return end(kSignalStatus + signal);
  }
  const std::string who = name_worker(rank, launch_.processes, host);
  if (signal <= 0) return end_with_loss(who + ", ended before the job was done");
  end_with_loss(
      fmt::format("{}, was ended by signal {} ({}){}", who, signal, strsignal(signal),
                  signal == SIGKILL ? "\nIf the system ran out of memory, try fewer workers or a smaller batch." : ""));
}

void Supervisor::on_unexplained_end(std::string_view who, int status) {
  const std::string said = detail();
  if (starting() && !said.empty()) return end_with_loss("the workers could not start" + said);
  end_with_loss(fmt::format("{} ended with status {} before the job was done{}", who, status, said));
}

void Supervisor::end_with_loss(std::string message) {
  ending_ = {.status = kFailureStatus, .lost_worker = user_signal_ == 0, .message = std::move(message)};
}

std::optional<int> Supervisor::signalled_status() const {
  return user_signal_ == 0 ? std::nullopt : std::optional(kSignalStatus + user_signal_);
}

std::string as_detail(std::string_view output) {
  std::string detail;
  for (const auto part : std::views::split(output, '\n')) {
    std::string line(part.begin(), part.end());
    std::erase(line, '\0');
    if (line.find_first_not_of("- ") != std::string::npos) detail += '\n' + line;
  }
  return detail;
}

}  // namespace lockstep
