#include "api/context.h"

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
  if (settings.device == "cuda")
    reject("--device cuda: this build of Lockstep computes on the CPU only\nUse --device cpu.");
  settle_workers(settings, context.group);
  if (settings.threads > job.threads()) {
    context.log.warn("--threads {} is more than this worker's share of the cores, {}, which slows it down",
                     *settings.threads, job.threads());
  }
  settings.device = "cpu";
  settings.threads = settings.threads.value_or(job.threads());
  if (settings.precision == "auto") settings.precision = cpu_has_bf16() ? "bf16" : "fp32";
  context.compute =
      make_cpu_compute(settings.precision == "bf16" ? at::kBFloat16 : at::kFloat, static_cast<int>(*settings.threads));
  context.compute.collectives = make_host_collectives(context.group);
  return context;
}

void describe_machine(const Context& context) {
  const Settings& settings = context.settings;
  context.log.note("machine: {} with {}, {}, {} x {}{}", settings.device, cpu_vector_instructions(), settings.precision,
                   count_of(settings.workers, "worker"), count_of(*settings.threads, "thread"),
                   settings.servers > 0 ? ", and " + count_of(settings.servers, "server") : "");
}

}  // namespace lockstep
