#include "launch/launch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <ranges>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "collective/exit_status.h"
#include "launch/supervisor/host_probes.h"
#include "launch/supervisor/supervisor.h"

namespace lockstep {
namespace {

constexpr int kMostProcesses = 4096;

HostShare parse_host(std::string_view text) {
  // ssh would take a leading dash for an option, and mpirun a plus for a place in an allocation.
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@";
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const std::string_view name = text.substr(0, text.find(':'));
  const std::optional<int64_t> count = name == text ? 1 : parse_integer(text.substr(name.size() + 1));
  if (name.empty() || name[0] == '-' || name.find_first_not_of(kLetters) != std::string_view::npos || count < 1 ||
      count > kMostProcesses) {
    reject("--hosts: found {}, expected a host's name and a number of processes from 1 to {}\nFor example: {}",
           quote(text), kMostProcesses, "--hosts a:2,b:2");
  }
  return {std::string(name), static_cast<int>(count.value_or(1))};
}

/// A closed standard stream would lend its number to the next file opened, which the leader would then be handed.
void fill_closed_streams() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

/// A start on the hosts that answer, while the others are watched for.
Ending supervise_on_those_that_answer(const Launch& launch, const Attempt& attempt, const Log& log) {
  const std::vector<std::string> silent = silent_hosts(launch);
  Launch fewer = launch;
  std::vector<HostShare> absent;
  std::erase_if(fewer.hosts, [&](const HostShare& host) {
    if (std::ranges::count(silent, host.name) == 0) return false;
    absent.push_back(host);
    fewer.processes -= host.processes;
    return true;
  });
  const std::string left = count_of(fewer.processes, "process", "processes");
  if (fewer.processes < *launch.least_processes) {
    return {kFailureStatus, true,
            fmt::format("no answer from {}, which leaves {}: too few for --min-workers", list_names(silent), left)};
  }
  log.note("{}going on with {}", silent.empty() ? "" : fmt::format("no answer from {}; ", list_names(silent)), left);
  Ending ending = supervise_job_on_hosts(fewer, attempt, absent);
  // What an earlier start accepted can be bad only through a host, such as one that has yet to mount a file system.
  ending.lost_worker = ending.lost_worker || ending.status == kBadInputStatus;
  return ending;
}

Ending supervise(const Launch& launch, const Attempt& attempt, const Log& log) {
  if (launch.hosts.empty()) return supervise_local_job(launch, attempt);
  if (attempt.restarts == 0 || !launch.least_processes) return supervise_job_on_hosts(launch, attempt, {});
  return supervise_on_those_that_answer(launch, attempt, log);
}

/// The time for the processes of a host that was cut off to end themselves, and for a passing fault to pass.
std::chrono::seconds pause_before(int restart) { return std::chrono::seconds(1 << std::min(restart - 1, 6)); }

}  // namespace

std::vector<HostShare> parse_hosts(std::string_view text) {
  std::vector<HostShare> hosts;
  for (const auto part : std::views::split(text, ',')) {
    HostShare host = parse_host({part.begin(), part.end()});
    if (std::ranges::count(hosts, host.name, &HostShare::name) > 0) {
      reject("--hosts: {0} is named twice\nName it once, with the number of its processes, as in {0}:2.", host.name);
    }
    hosts.push_back(std::move(host));
  }
  if (hosts.empty()) reject("--hosts: found nothing, expected hosts such as a:2,b:2");
  return hosts;
}

int launch_workers(const Launch& launch) {
  if (launch.processes < 1) reject("--workers: found {}, expected 1 or more", launch.processes);
  fill_closed_streams();
  const Log log(Log::Style::plain);
  std::random_device entropy;
  int losses = 0;
  for (Attempt attempt{.launch = fmt::format("{:08x}{:08x}", entropy(), entropy())};; ++attempt.restarts) {
    const Ending ending = supervise(launch, attempt, log);
    if (ending.regroups) continue;
    if (!ending.lost_worker || losses == launch.max_restarts) {
      if (!ending.message.empty()) throw Error(ending.message);
      return ending.status;
    }
    if (!ending.message.empty()) log.write("error: ", ending.message);
    const std::chrono::seconds pause = pause_before(++losses);
    log.note("restart {} of {}, in {} s", losses, launch.max_restarts, pause.count());
    std::this_thread::sleep_for(pause);
  }
}

std::optional<Attempt> Attempt::current() {
  const char* variable = std::getenv(kVariable);
  const std::string_view text = variable == nullptr ? "" : variable;
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  return Attempt{std::string(text.substr(0, colon)),
                 static_cast<int>(parse_integer(text.substr(colon + 1)).value_or(0))};
}

std::string Attempt::spelled() const { return fmt::format("{}:{}", launch, restarts); }

}  // namespace lockstep
