#pragma once

#include "launch/job.h"
#include "options/request.h"

namespace lockstep {

/// Prints what this machine offers, and has the workers sum a buffer if there are several.
void run_doctor(const Request& request, const Job& job);

}  // namespace lockstep
