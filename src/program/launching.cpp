#include "program/launching.h"

#include "base/error.h"
#include "base/log.h"

namespace lockstep {
namespace {

void place_on_hosts(const std::string& hosts, const Settings& settings, Launch& launch) {
  launch.hosts = parse_hosts(hosts);
  launch.processes = 0;
  for (const HostShare& host : launch.hosts) launch.processes += host.processes;
  const std::string found = count_of(launch.processes, "process", "processes");
  if (launch.processes <= settings.servers) {
    reject("--servers {}: --hosts has {}, which leaves no worker\nThe servers count among the processes of --hosts.",
           settings.servers, found);
  }
  if (settings.workers > 1 && settings.workers + settings.servers != launch.processes) {
    reject("--workers {}: --hosts has {}\nGive only one of them.", settings.workers, found);
  }
}

}  // namespace

std::optional<Launch> launch_for(const Settings& settings, const std::vector<std::string>& arguments) {
  Launch launch{.arguments = arguments,
                .processes = static_cast<int>(settings.workers + settings.servers),
                .reads_input = settings.data == "-" || settings.data == "/dev/stdin",
                .timeout = Seconds(settings.timeout),
                .max_restarts = static_cast<int>(settings.max_restarts)};
  if (settings.hosts) place_on_hosts(*settings.hosts, settings, launch);
  if (launch.processes == 1 && !settings.hosts && settings.max_restarts == 0) return std::nullopt;
  return launch;
}

}  // namespace lockstep
