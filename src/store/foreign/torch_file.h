#pragma once

#include <string>
#include <string_view>

#include "store/safetensors/safetensors.h"

namespace lockstep {

/// The tensors of a state dict that `torch.save` wrote, in the zip form or the older one, as views of `file`. Nothing
/// in it is run. Throws an InputError that starts with `where` for damage, or for any other object, which it names.
StoredTensors parse_torch_file(std::string_view file, const std::string& where);

}  // namespace lockstep
