#pragma once

#include "launch/job.h"
#include "options/request.h"

namespace lockstep {

/// `lockstep convert`: writes `--model`, with its heads and its tokenizer, to a new folder in the layout `--format`.
void run_convert(const Request& request, const Job& job);

}  // namespace lockstep
