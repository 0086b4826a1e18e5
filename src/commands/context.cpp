#include "commands/context.h"

#include "optim/options.h"

namespace lockstep {
namespace {

/// The workers are the group's first ranks, and the servers its last.
int64_t count_workers(const MachineOptions& machine, const Group& group) {
  const std::string started = count_of(group.size(), "process", "processes");
  const int64_t workers = group.size() - machine.servers;
  if (workers < 1) {
    reject("--servers {}: the launcher started {}, which leaves no worker\nStart more processes than servers.",
           machine.servers, started);
  }
  if (machine.workers > 1 && machine.workers != workers && !machine.min_workers) {
    reject("--workers {}: the launcher started {}\nUnder mpirun or srun, leave --workers out.", machine.workers,
           started);
  }
  return workers;
}

}  // namespace

Context make_context(const OptionValues& options, const Job& job, CpuDefaults defaults) {
  Context context{.group = job.world(), .log = job.log()};
  MachineOptions machine = options.get<MachineOptions>();
  machine.workers = count_workers(machine, context.group);
  job.watch(Seconds(machine.timeout));
  if (context.group.size() > 1 && !job.supervised() && (machine.hosts || machine.max_restarts > 0)) {
    context.log.warn("--{} does nothing under another launcher", machine.hosts ? "hosts" : "max-restarts");
  }
  if (machine.threads > job.threads()) {
    context.log.warn("--threads {} is more than this worker's share of the cores, {}, which slows it down",
                     *machine.threads, job.threads());
  }
  if (options.command().name == "tokenize") machine.device = "cpu";  // Starting a GPU takes seconds.
  machine.threads = machine.threads.value_or(job.threads());
  const bool compresses = options.get<OptimizerOptions>().compress != "none";
  if (compresses && machine.exact == true)
    reject("--exact: --compress rounds each worker's gradient, so the sums can't be exact\nLeave one of them out.");
  defaults.exact = machine.exact.value_or(defaults.exact && !compresses);
  context.compute = make_compute(machine, defaults, job);
  if (!context.compute.device.is_cpu() && machine.exact == true)
    reject("--exact: sums on a GPU are not exact\nAdd --device cpu, or --no-exact.");
  machine.exact = context.compute.exact();
  machine.device = context.compute.device.is_cpu() ? "cpu" : "cuda";
  machine.precision = name_of(context.compute.matmul_precision);
  context.options = options.with(machine);
  if (options.get<RunOptions>().profile) {
    context.profile = std::make_shared<Profile>(context.compute.device, context.group);
    context.compute.operations = make_timed_operations(context.compute.operations, context.profile);
  }
  return context;
}

CpuDefaults defaults_for(const std::optional<ModelCard>& card) { return {.int16 = card && card->trained_in_int16}; }

void describe_machine(const Context& context) {
  const auto& machine = context.options.get<MachineOptions>();
  context.log.note("machine: {}, {}, {} x {}{}", describe_device(context.compute), machine.precision,
                   count_of(machine.workers, "worker"), count_of(*machine.threads, "thread"),
                   machine.servers > 0 ? ", and " + count_of(machine.servers, "server") : "");
}

}  // namespace lockstep
