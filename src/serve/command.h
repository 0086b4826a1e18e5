#pragma once

#include "commands/invocation.h"
#include "launch/job.h"

namespace lockstep {

/// `lockstep serve`. Returns after a signal, once the requests that had come are answered.
void run_serve(const Invocation& invocation, const Job& job);

OptionGroups serve_options();

}  // namespace lockstep
