#pragma once

#include "launch/job.h"
#include "options/request.h"
#include "train/trainer.h"

namespace lockstep {

/// Resolves the options, settles those of the machine, and sets this process up to compute. Calls no collective.
Context make_context(const Request& request, const std::vector<Given>& defaults, const Job& job);

/// Prints the device, the precision, and the workers and their threads.
void describe_machine(const Context& context);

}  // namespace lockstep
