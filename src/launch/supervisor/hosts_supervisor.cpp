// The supervisor of a job on other hosts, which reaches the workers only through mpirun.

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>

#include "base/error.h"
#include "base/events.h"
#include "base/log.h"
#include "base/numbers.h"
#include "collective/exit_status.h"
#include "collective/host.h"
#include "launch/supervisor/calls.h"
#include "launch/supervisor/host_probes.h"
#include "launch/supervisor/supervisor.h"

namespace lockstep {
namespace {

/// Open MPI sets its longer remarks between two rules.
constexpr std::string_view kRule = "----------------------------------------";

/// Its shorter ones begin with its name, or with "[host:process]" or "[host][".
bool is_remark(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(std::string_view(" \0", 2)), line.size()));
  const std::string_view word = line.substr(0, line.find(' '));
  return word.starts_with("prterun") ||
         (word.starts_with('[') && word.find_first_of(":[", 1) != std::string_view::npos);
}

/// One of mpirun's output streams.
class Tap {
 public:
  /// The end for mpirun to write to, which this process must not keep.
  Descriptor take_input() { return std::move(pipe_.in); }
  pollfd source() const { return {pipe_.out.get(), POLLIN, 0}; }

  void close() { pipe_.out = Descriptor(); }

  /// What has come; nothing once the stream has ended.
  std::string read() {
    std::array<char, PIPE_BUF> bytes{};
    const ssize_t count = TEMP_FAILURE_RETRY(::read(pipe_.out.get(), bytes.data(), bytes.size()));
    if (count > 0) return {bytes.data(), static_cast<size_t>(count)};
    close();
    return "";
  }

 private:
  Pipe pipe_;
};

std::string_view text_from(std::string_view label, std::string_view text) {
  return text.substr(std::min(text.find(label), text.size()));
}

/// Without its domain, unless it is an address.
std::string_view short_name(std::string_view host) {
  return host.find_first_not_of("0123456789.") == std::string_view::npos ? host : host.substr(0, host.find('.'));
}

/// The word after `label`, wherever Open MPI has broken its lines.
std::string_view word_after(std::string_view label, std::string_view text) {
  const size_t at = text.find(label);
  const size_t start = at == std::string_view::npos ? at : text.find_first_not_of(" \n", at + label.size());
  return start == std::string_view::npos ? "" : text.substr(start, text.find_first_of(" \n", start) - start);
}

Descriptor input_for(const Launch& launch) {
  if (!launch.reads_input) return open_to_read("/dev/null");
  // Open MPI 5 silently drops input on its way to another host.
  const std::string& first = launch.hosts[0].name;
  if (isatty(STDIN_FILENO) != 0 || (first != "localhost" && short_name(first) != short_name(host_name()))) {
    reject(
        "--hosts: standard input reaches only a first worker on this host, and not from a terminal\n"
        "Give a file, or use a pipe and name {} first.",
        host_name());
  }
  return Descriptor(dup(STDIN_FILENO));
}

class HostsSupervisor : public Supervisor {
 public:
  HostsSupervisor(const Launch& launch, const Attempt& attempt, std::span<const HostShare> absent)
      : Supervisor(launch),
        absent_(launch, absent),
        mpirun_([call = mpirun_call(launch, attempt, folder())] { execute(call); },
                {input_for(launch).get(), output_.take_input().get(), errors_.take_input().get()},
                time_to_end(launch.timeout) / 2) {}

  /// mpirun can't end its workers while it waits for room in a pipe.
  ~HostsSupervisor() override { output_.close(); }

 private:
  std::optional<int> exited() const override { return status_of_child(mpirun_.leader()); }

  /// Results wait here for their reader, and never in `write`, where no signal would be attended to.
  std::vector<pollfd> sources() const override {
    return {errors_.source(), unwritten_.empty() ? output_.source() : pollfd{STDOUT_FILENO, POLLOUT, 0}};
  }
  bool held_up() const override { return !unwritten_.empty(); }

  void on_ready(std::span<const pollfd> sources) override {
    if (sources[0].revents != 0) return read_errors();
    on_life();
    if (unwritten_.empty()) {
      read_output();
    } else if ((sources[1].revents & POLLERR) != 0) {
      end(kSignalStatus + SIGPIPE);
    } else {
      write_all(Descriptor(dup(STDOUT_FILENO)), std::exchange(unwritten_, ""), "standard output");
    }
  }

  /// Open MPI prints some of its own remarks here, each at one go.
  void read_output() {
    std::string text = output_.read();
    if (!heard_worker_ || (at_line_start_ && text.starts_with(kRule))) {
      remarks_ += text;
    } else if (!text.empty()) {
      at_line_start_ = text.back() == '\n';
      unwritten_ = std::move(text);
    }
  }

  void read_errors() {
    unfinished_line_ += errors_.read();
    for (size_t end = 0; !ended() && (end = unfinished_line_.find('\n')) != std::string::npos;) {
      on_error_line(std::string_view(unfinished_line_).substr(0, end + 1));
      unfinished_line_.erase(0, end + 1);
    }
  }

  /// Three things share the stream: the workers' notices, their messages or events, and the remarks of Open MPI and
  /// ssh, which are kept in case the job fails.
  void on_error_line(std::string_view line) {
    if (const std::optional<Notice> notice = Notice::parse(line)) {
      heard_worker_ = true;
      return on_notice(*notice);
    }
    if (event_stream() != nullptr && line.find(kEventMark) != std::string_view::npos) {
      std::fwrite(line.data(), 1, line.size(), event_stream());
      std::fflush(event_stream());
      return;
    }
    const bool rule = line.starts_with(kRule);
    between_rules_ = between_rules_ != rule;
    if (!heard_worker_ || rule || between_rules_ || is_remark(line)) {
      remarks_ += line;
    } else {
      std::fwrite(line.data(), 1, line.size(), stderr);
    }
  }

  /// mpirun's status is that of the first worker to fail.
  void on_exited(int status) override {
    if (const std::optional<int> agreed = finished_status()) return end(*agreed);
    if (const std::optional<int> signalled = signalled_status()) return end(*signalled);
    // "... process rank 2 with PID 718 on node b exited on signal 9", or "... exiting improperly".
    const std::string_view inquest = text_from("process rank", remarks_);
    if (const std::optional<int64_t> rank = parse_integer(word_after("process rank", inquest))) {
      return on_lost(static_cast<int>(*rank), std::string(word_after("node", inquest)), status - kSignalStatus);
    }
    // A whole host has gone: "Remote daemon: [prterun-a-718@0,2] on node b", or "Remote host: b" if ssh tells first.
    std::string_view gone = word_after("on node", text_from("Remote daemon:", remarks_));
    if (gone.empty() && heard_worker_) gone = word_after("Remote host:", remarks_);
    for (int rank = 0; const HostShare& host : launch().hosts) {
      if (short_name(host.name) == short_name(gone)) return on_lost(rank, host.name, 0);
      rank += host.processes;
    }
    on_unexplained_end("mpirun", status);
  }

  bool has_found_more_hosts() override {
    const std::optional<std::string> host = absent_.returned();
    if (host) Log(Log::Style::plain).note("{} answers again, and joins at a checkpoint", *host);
    return host.has_value();
  }

  void ask_workers_to_stop(int signal) const override {
    mpirun_.signal_leader(signal == kRegroupSignal ? signal : SIGUSR1);
  }
  void set_suspended(bool suspended) const override { mpirun_.signal_leader(suspended ? SIGTSTP : SIGCONT); }
  std::string detail() const override { return as_detail(remarks_); }

  AbsentHosts absent_;
  Tap output_;
  Tap errors_;
  std::string unwritten_;
  std::string unfinished_line_;
  std::string remarks_;
  bool heard_worker_ = false;
  bool at_line_start_ = true;
  bool between_rules_ = false;
  Session mpirun_;
};

}  // namespace

Ending supervise_job_on_hosts(const Launch& launch, const Attempt& attempt, std::span<const HostShare> absent) {
  return HostsSupervisor(launch, attempt, absent).run();
}

}  // namespace lockstep
