#pragma once

#include "store/foreign/keras_file.h"

namespace lockstep {

/// The layers of the HDF5 file at `path`, whose `bytes` the tensors are views of. Their roles are left empty. Throws an
/// InputError if the file is damaged, or if this build has no HDF5.
std::vector<KerasLayer> read_hdf5_layers(const std::filesystem::path& path, std::string_view bytes);

}  // namespace lockstep
