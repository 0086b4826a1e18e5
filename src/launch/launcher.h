#pragma once

#include <optional>
#include <string>

namespace lockstep {

/// What started this process as one of several copies, according to the environment.
struct Launcher {
  std::string name;
  std::string evidence;  ///< The variable that shows it, such as "WORLD_SIZE=4".
  int copies = 0;        ///< 0 where only MPI can tell.
  bool joinable = false;
  std::string remedy;  ///< What to try, if joining fails.

  /// Nothing for a process that was started by itself, or as a launcher's only copy.
  static std::optional<Launcher> detect();

  /// Whether mpirun or srun started this process, if only as their one copy. They may bind it to cores.
  static bool may_bind();

  /// Throws the InputError that says why the copies cannot work together.
  [[noreturn]] void refuse() const;
};

}  // namespace lockstep
