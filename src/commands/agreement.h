#pragma once

#include <string>
#include <vector>

#include "base/log.h"
#include "collective/group.h"
#include "commands/invocation.h"
#include "models/options.h"

// Collectives that throw an InputError on every worker, naming the hosts, where the workers differ.

namespace lockstep {

/// Compares Lockstep's version, the command and the options.
void confirm_same_request(const Invocation& invocation, const Group& group);

enum class ModelPart { all, all_but_weights };

/// Compares the files of `--model`, if there is one and the workers are on several hosts.
void confirm_same_model(const ModelOptions& options, ModelPart part, const Group& group, const Log& log);

/// Compares the bytes of `files`, which the option `flag` named.
void confirm_same_files(const std::string& flag, const std::vector<std::string>& files, const Group& group);

}  // namespace lockstep
