#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lockstep/error.h"
#include "lockstep/options.h"

namespace lockstep {

/// How to follow a run. Each is optional, and is called on the caller's thread. If one throws, training stops at the
/// end of its step with a checkpoint, and the exception then goes on to the caller. A second exception ends it at once.
struct Callbacks {
  /// Each line of `metrics.jsonl`, as it is written.
  std::function<void(const Json& line)> on_metrics;
  /// Each line of notes and progress, without its line feed. Without this they go to standard error.
  std::function<void(std::string_view line)> on_note;
  /// About ten times a second, to give the caller a chance to stop the run.
  std::function<void()> on_tick;
};

/// Does what `lockstep train TASK` does, and returns the object that it prints. The work runs in processes of its own,
/// so any thread may call this, as often as it likes, with any number of `workers`.
/// Under mpirun or srun, each rank calls it once, and all but the first get an empty object and no callbacks.
/// Throws an InputError for bad options or input, Interrupted after a signal, and else an Error.
Json train(const std::string& task, const Options& options, const Callbacks& callbacks = {});

/// The same for `lockstep evaluate`.
Json evaluate(const Options& options, const Callbacks& callbacks = {});

}  // namespace lockstep
