// Stands in for hdf5.cpp in a build without the HDF5 library.
#include "base/error.h"
#include "store/foreign/hdf5.h"

namespace lockstep {

std::vector<KerasLayer> read_hdf5_layers(const std::filesystem::path& path, std::string_view /*bytes*/) {
  reject(
      "{}: this build of Lockstep has no HDF5, so it can't read Keras weights\n"
      "Turn them into a model's folder with `lockstep convert`, in a build that has it.",
      path.string());
}

}  // namespace lockstep
