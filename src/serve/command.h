#pragma once

#include "launch/job.h"
#include "options/request.h"

namespace lockstep {

/// `lockstep serve`. Returns after a signal, once the requests that had come are answered.
void run_serve(const Request& request, const Job& job);

}  // namespace lockstep
