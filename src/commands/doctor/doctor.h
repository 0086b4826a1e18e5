#pragma once

#include "commands/invocation.h"
#include "launch/job.h"

namespace lockstep {

/// Prints what this machine offers, and has the workers sum a buffer if there are several.
void run_doctor(const Invocation& invocation, const Job& job);

OptionGroups doctor_options();

}  // namespace lockstep
