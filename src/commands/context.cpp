#include "commands/context.h"

#include "commands/device.h"

namespace lockstep {
namespace {

/// The workers are the group's first ranks, and the servers its last.
void settle_workers(Settings& settings, const Group& group) {
  const std::string started = count_of(group.size(), "process", "processes");
  const int64_t workers = group.size() - settings.servers;
  if (workers < 1) {
    reject("--servers {}: the launcher started {}, which leaves no worker\nStart more processes than servers.",
           settings.servers, started);
  }
  if (settings.workers > 1 && settings.workers != workers) {
    reject("--workers {}: the launcher started {}\nUnder mpirun or srun, leave --workers out.", settings.workers,
           started);
  }
  settings.workers = workers;
}

}  // namespace

Context make_context(const Request& request, const std::vector<Given>& defaults, const Job& job) {
  Context context{request.command, request.resolve(defaults), job.world(), {}, job.log()};
  Settings& settings = context.settings;
  settle_workers(settings, context.group);
  job.watch(Seconds(settings.timeout));
  if (context.group.size() > 1 && !job.supervised() && (settings.hosts || settings.max_restarts > 0)) {
    context.log.warn("--{} does nothing under another launcher", settings.hosts ? "hosts" : "max-restarts");
  }
  if (settings.threads > job.threads()) {
    context.log.warn("--threads {} is more than this worker's share of the cores, {}, which slows it down",
                     *settings.threads, job.threads());
  }
  if (request.command.name == "tokenize") settings.device = "cpu";  // Starting a GPU takes seconds.
  settings.threads = settings.threads.value_or(job.threads());
  context.compute = make_compute(settings, job);
  if (settings.profile) {
    context.profile = std::make_shared<Profile>(context.compute.device, context.group);
    context.compute.operations = make_timed_operations(context.compute.operations, context.profile);
  }
  return context;
}

void describe_machine(const Context& context) {
  const Settings& settings = context.settings;
  context.log.note("machine: {}, {}, {} x {}{}", describe_device(context.compute), settings.precision,
                   count_of(settings.workers, "worker"), count_of(*settings.threads, "thread"),
                   settings.servers > 0 ? ", and " + count_of(settings.servers, "server") : "");
}

}  // namespace lockstep
