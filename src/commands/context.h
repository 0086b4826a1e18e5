#pragma once

#include "launch/job.h"
#include "train/context.h"

namespace lockstep {

/// Settles the options of the machine, and sets this process up to compute. Calls no collective.
Context make_context(const OptionValues& options, const Job& job, bool exact_by_default = true);

/// Prints the device, the precision, and the workers and their threads.
void describe_machine(const Context& context);

}  // namespace lockstep
