#include "launch/launcher.h"

#include <array>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"

namespace lockstep {
namespace {

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

int64_t number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? 0 : std::strtoll(text, nullptr, 10);
}

/// A shell from `salloc` or `srun --pty` carries a step's variables, but runs what is typed into it once.
bool in_slurm_shell() {
  constexpr int64_t kFirstSpecialStep = 0xFFFFFFF0;
  return is_set("SLURM_PTY_PORT") || number_in("SLURM_STEP_ID") >= kFirstSpecialStep;
}

struct KnownLauncher {
  const char* name;
  const char* count;  ///< The variable that holds the number of copies.
  const char* rank;   ///< One that is set in each copy, and not in a script that only prepares the launch.
  const char* remedy;
};

constexpr const char* kUseOurs = "Start it once with --workers N, or with the mpirun of Lockstep's environment.";
constexpr const char* kSlurmCount = "SLURM_STEP_NUM_TASKS";  // SLURM_NTASKS is set in a plain sbatch script too.

constexpr std::array kKnownLaunchers{
    KnownLauncher{"mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", kUseOurs},
    KnownLauncher{"horovodrun", "HOROVOD_SIZE", "HOROVOD_RANK", kUseOurs},
    KnownLauncher{"srun", kSlurmCount, "SLURM_PROCID", "Use srun --mpi=pmix, or one task with --workers N."},
    KnownLauncher{"the mpiexec of MPICH or Intel MPI", "PMI_SIZE", "PMI_RANK", kUseOurs},
    KnownLauncher{"torchrun or a launcher like it", "WORLD_SIZE", "RANK", kUseOurs},
};

}  // namespace

std::optional<Launcher> Launcher::detect() {
  // Open MPI 5 finds the other copies through PMIx, and in no other way.
  const bool pmix = is_set("PMIX_RANK");
  bool counted = false;
  for (const KnownLauncher& known : kKnownLaunchers) {
    if (!is_set(known.count) || !is_set(known.rank) || (known.count == kSlurmCount && in_slurm_shell())) continue;
    const auto copies = static_cast<int>(number_in(known.count));
    // One copy of an outer launcher may have started several through an inner one, which has no PMIx of its own.
    if (copies > 1) {
      return Launcher{known.name, fmt::format("{}={}", known.count, copies), copies, pmix && !counted, known.remedy};
    }
    counted = true;
  }
  if (pmix && !counted && !in_slurm_shell()) return Launcher{"a PMIx launcher", "PMIX_RANK", 0, true, kUseOurs};
  return std::nullopt;
}

bool Launcher::may_bind() { return is_set("PMIX_RANK") || is_set(kSlurmCount); }

void Launcher::refuse() const {
  reject(
      "{} started {} copies of this program ({}), but they can't reach each other through Open MPI\n"
      "Each would do all the work alone. {}",
      name, copies, evidence, remedy);
}

}  // namespace lockstep
