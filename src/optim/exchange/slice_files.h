#pragma once

#include <filesystem>
#include <vector>

#include "optim/exchange/bucket.h"

/// The dense parameters and their state in a checkpoint. Each worker writes a safetensors file of what it updates. A
/// whole tensor goes under its name, and a part of one, flat, under `<name>@<first element>`. Which file holds a part
/// means nothing, so any number of workers can read them.
namespace lockstep {

struct PlacedSlice {
  SliceOrigin origin;
  Tensor values;  ///< fp32 and contiguous.
};

/// Returns this worker's file.
std::filesystem::path write_slices(const std::filesystem::path& folder, const std::vector<PlacedSlice>& slices,
                                   const Group& group);

/// Fills each slice's `values`. Throws an InputError if the files lack any of them.
void read_slices(const std::filesystem::path& folder, const std::vector<PlacedSlice>& slices);

}  // namespace lockstep
