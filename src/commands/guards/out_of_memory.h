#pragma once

#include <functional>

#include "collective/group.h"
#include "options/values.h"

namespace lockstep {

/// What a command is doing, which tells what its memory follows.
enum class Stage {
  loading,    ///< The files, and the model's shape.
  computing,  ///< The batch, and the lengths.
};

/// Runs `work`. If the host's memory runs out in it, throws an InputError that names the files and the options that
/// decide how much this stage needs, with their sizes.
void blame_memory_on(Stage stage, const OptionValues& options, const Group& group, const std::function<void()>& work);

}  // namespace lockstep
