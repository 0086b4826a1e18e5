#include "commands/arithmetic.h"

#include <fmt/ranges.h>

#include <map>

#include "commands/context.h"

namespace lockstep {
namespace {

/// What of this processor an exact run's bytes depend on.
std::string deciding_instructions(const Compute& compute, const TaskKind& task) {
  std::string vectors = cpu_vector_instructions();
  if (compute.precision == at::kBFloat16)
    return vectors + (cpu_has_amx() ? " and AMX" : cpu_has_bf16() ? " with bf16" : " without bf16");
  return task.portable && vectors.starts_with("AVX") ? "AVX2 or AVX-512" : vectors;
}

/// The distinct instructions of the workers. Warns if there are several.
std::string compare_processors(const Context& context, const TaskKind& task) {
  const Group& group = context.group;
  const std::vector<std::string> hosts = group.hosts();
  std::map<std::string, std::string> first_hosts;
  for (size_t rank = 0; const std::string& own : group.gather(deciding_instructions(context.compute, task)))
    first_hosts.emplace(own, hosts[rank++]);
  std::vector<std::string> kinds;
  std::vector<std::string> places;
  for (const auto& [kind, host] : first_hosts) {
    kinds.push_back(kind);
    places.push_back(fmt::format("{} has {}", host, kind));
  }
  if (kinds.size() > 1) {
    context.log.warn("the hosts round differently: {}\nThe result then depends on the layout, to rounding. {}",
                     fmt::join(places, "; "),
                     task.portable ? "With --precision fp32, AVX2 and AVX-512 agree." : "Use hosts of one kind.");
  }
  return group.broadcast(fmt::to_string(fmt::join(kinds, "; ")));
}

void keep_earlier_choices(const RunState& saved, MachineOptions& machine) {
  if (machine.precision == "auto" && !saved.precision.empty()) machine.precision = saved.precision;
  if (machine.device == "auto" && saved.exact) machine.device = "cpu";
  if (machine.exact.value_or(saved.exact) == saved.exact) return;
  reject("--resume: the run began with --{}exact, and keeps it\nLeave --{}exact out, or start again with --overwrite.",
         saved.exact ? "" : "no-", saved.exact ? "no-" : "");
}

}  // namespace

Context make_training_context(const OptionValues& options, const TaskKind& task, const std::optional<RunState>& saved,
                              const Job& job) {
  const Group& group = job.world();
  MachineOptions machine = options.get<MachineOptions>();
  const bool exact_by_default = saved ? saved->exact : task.trains_exactly;
  Context context;
  group.together([&] {
    if (saved) keep_earlier_choices(*saved, machine);
    context = make_context(options.with(machine), job, exact_by_default);
  });

  const auto agreed = [&](bool own) { return group.max<int32_t>(own ? 0 : 1) == 0; };
  const bool is_bf16 = context.compute.precision == at::kBFloat16;
  if (!agreed(is_bf16) && machine.precision == "auto") machine.precision = "fp32";
  machine.exact = agreed(context.compute.exact());
  group.together([&] {
    if (context.compute.exact() != machine.exact || (is_bf16 && machine.precision == "fp32"))
      context = make_context(options.with(machine), job);
  });
  if (saved) context.recipe = static_cast<Recipe>(saved->recipe);
  if (!context.compute.exact()) {
    if (saved && saved->exact)
      context.log.warn("the run's sums were exact, which a GPU and --compress rule out from here on");
    return context;
  }

  pin_libraries(task.portable);
  context.instructions = compare_processors(context, task);
  if (saved && saved->instructions != context.instructions) {
    context.log.warn("the run computed with {}, and goes on with {}, so it matches an unbroken one only to rounding",
                     saved->instructions, context.instructions);
  }
  return context;
}

}  // namespace lockstep
