#pragma once

#include <filesystem>
#include <string_view>

#include "collective/group.h"

namespace lockstep {

/// What the names of the short-lived folders that this makes begin with.
constexpr std::string_view kProbePrefix = ".lockstep-";

/// Throws an InputError on every member unless each can write in `output`, and sees there what the others write. If
/// the folder has yet to be made, the nearest one above it is tried. Leaves nothing behind.
void confirm_shared_output(const std::filesystem::path& output, const Group& group);

}  // namespace lockstep
