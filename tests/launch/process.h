#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "io/files.h"
#include "support/files.h"

namespace lockstep::test {

struct Outcome {
  int status;  ///< Minus the signal, if one killed it.
  std::string out;
  std::string err;
};

/// A shell command in a session of its own, with its output kept. In the command, `$worker` is the test program, and
/// `$mpirun` is Open MPI's, confined to shared memory. Start it with `exec` to signal the program and not the shell.
class Process {
 public:
  explicit Process(const std::string& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t id() const { return id_; }
  /// Waits for the first line of output, in which a scenario lists its workers.
  std::vector<pid_t> workers() const;
  /// A test failure if it takes long to end.
  Outcome wait();

 private:
  Scratch scratch_;
  pid_t id_ = 0;
};

inline Outcome run(const std::string& command) { return Process(command).wait(); }

/// Whether `condition` comes to hold within twenty seconds.
bool eventually(const std::function<bool()>& condition);

/// The letter for its state in `ps`, or 0 if there is no such process.
char state_of(pid_t process);

}  // namespace lockstep::test
