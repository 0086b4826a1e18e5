#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ops/tensor.h"
#include "store/safetensors/safetensors.h"

namespace lockstep {

using NamedTensors = std::map<std::string, Tensor>;

/// A copy in fp32, on the host. Throws an InputError that starts with `where` unless it is of a floating-point type.
Tensor read_floats(const StoredTensor& stored, const std::string& where);

/// Copies the tensors of a safetensors file into those of the same names. Throws an InputError if one is missing or
/// has another shape.
void read_tensors(const std::filesystem::path& path, const NamedTensors& into);

/// Writes a safetensors file in fp32, atomically.
void write_tensors(const std::filesystem::path& path, const NamedTensors& tensors);

/// Adds `whole` to `tensors` in equal slices of rows, one for each of `names`, with `suffix` after the name.
void add_slices(NamedTensors& tensors, const std::vector<std::string>& names, const Tensor& whole,
                const std::string& suffix = "");

/// "[384, 1536]".
std::string show_shape(at::IntArrayRef shape);

}  // namespace lockstep
