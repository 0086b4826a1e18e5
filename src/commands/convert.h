#pragma once

#include "commands/invocation.h"
#include "launch/job.h"

namespace lockstep {

/// `lockstep convert`: writes `--model`, with its heads and its tokenizer, to a folder in the layout `--format`.
void run_convert(const Invocation& invocation, const Job& job);

OptionGroups convert_options();

}  // namespace lockstep
