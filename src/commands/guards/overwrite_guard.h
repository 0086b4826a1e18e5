#pragma once

#include "commands/invocation.h"

namespace lockstep {

/// Throws an InputError if the command would write over, or remove, a file that it reads; or write two results to one
/// file. Files are compared by identity, so links and redirected standard streams count. Changes nothing.
void check_inputs_are_spared(const Invocation& invocation);

}  // namespace lockstep
