#include "program/launching.h"

#include "base/error.h"
#include "base/log.h"

namespace lockstep {
namespace {

void place_on_hosts(const std::string& hosts, const MachineOptions& machine, Launch& launch) {
  launch.hosts = parse_hosts(hosts);
  launch.processes = 0;
  for (const HostShare& host : launch.hosts) launch.processes += host.processes;
  const std::string found = count_of(launch.processes, "process", "processes");
  if (launch.processes <= machine.servers) {
    reject("--servers {}: --hosts has {}, which leaves no worker\nThe servers count among the processes of --hosts.",
           machine.servers, found);
  }
  // The `run.toml` of a job that went on with fewer has their number.
  if (!machine.min_workers && machine.workers > 1 && machine.workers + machine.servers != launch.processes) {
    reject("--workers {}: --hosts has {}\nGive only one of them.", machine.workers, found);
  }
}

}  // namespace

std::optional<Launch> launch_for(const OptionValues& options, const std::vector<std::string>& arguments) {
  const auto& machine = options.get<MachineOptions>();
  const std::optional<std::string>& data = options.get<FileOptions>().data;
  Launch launch{.arguments = arguments,
                .processes = static_cast<int>(machine.workers + machine.servers),
                .reads_input = data == "-" || data == "/dev/stdin",
                .timeout = Seconds(machine.timeout),
                .max_restarts = static_cast<int>(machine.max_restarts)};
  if (machine.hosts) place_on_hosts(*machine.hosts, machine, launch);
  if (machine.min_workers) {
    launch.least_processes = static_cast<int>(*machine.min_workers + machine.servers);
    launch.inputs = options.get<FileOptions>().train;
    if (launch.least_processes > launch.processes) {
      reject("--min-workers {}: the job has only {}\nLower it, or add to --hosts.", *machine.min_workers,
             count_of(launch.processes - machine.servers, "worker"));
    }
  }
  if (launch.processes == 1 && !machine.hosts && machine.max_restarts == 0) return std::nullopt;
  return launch;
}

}  // namespace lockstep
