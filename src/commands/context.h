#pragma once

#include "commands/device.h"
#include "launch/job.h"
#include "models/loading/model_card.h"
#include "train/context.h"

namespace lockstep {

/// Settles the options of the machine, and sets this process up to compute. Calls no collective.
Context make_context(const OptionValues& options, const Job& job, CpuDefaults defaults = {});

/// For a model with this card, if it has one. It is given int16 only if it was trained in that.
CpuDefaults defaults_for(const std::optional<ModelCard>& card);

/// Prints the device, the precision, and the workers and their threads.
void describe_machine(const Context& context);

}  // namespace lockstep
