// The library only finds the tensors. Their bytes are taken from the mapped file, and checked against its length here.
#include "store/foreign/hdf5.h"

#include <hdf5.h>

#include <array>
#include <mutex>

#include "base/error.h"
#include "store/foreign/byte_reader.h"

namespace lockstep {
namespace {

/// Anything that HDF5 has opened, closed with this object.
class Hdf5Handle {
 public:
  /// Throws an InputError if the opening failed.
  Hdf5Handle(hid_t id, const std::string& where) : id_(id) {
    if (id < 0) reject_damaged(where, "HDF5 can't read it");
  }
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() { H5Idec_ref(id_); }

  hid_t id() const { return id_; }

 private:
  hid_t id_;
};

/// Keeps the library from printing its own account of an error, and from being entered by two threads.
class Hdf5Session {
 public:
  Hdf5Session() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &context_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Hdf5Session(const Hdf5Session&) = delete;
  Hdf5Session& operator=(const Hdf5Session&) = delete;
  ~Hdf5Session() { H5Eset_auto2(H5E_DEFAULT, printer_, context_); }

 private:
  static inline std::mutex library;
  std::scoped_lock<std::mutex> lock_{library};
  H5E_auto2_t printer_ = nullptr;
  void* context_ = nullptr;
};

/// An attribute that lists strings: of one length from h5py 2, and of their own lengths from h5py 3.
std::vector<std::string> read_names(hid_t group, const char* name, size_t file_size, const std::string& where) {
  const Hdf5Handle attribute(H5Aopen(group, name, H5P_DEFAULT), where);
  const Hdf5Handle type(H5Aget_type(attribute.id()), where);
  const Hdf5Handle space(H5Aget_space(attribute.id()), where);
  const auto count = static_cast<size_t>(H5Sget_simple_extent_npoints(space.id()));
  if (count == 0) return {};
  const size_t width = H5Tget_size(type.id());
  if (H5Tget_class(type.id()) != H5T_STRING || width == 0 || count > file_size / width)
    reject_damaged(where, fmt::format("{} is no list of names", name));

  std::vector<std::string> names(count);
  const auto read = [&](void* into) {
    if (H5Aread(attribute.id(), type.id(), into) < 0) reject_damaged(where, fmt::format("HDF5 can't read {}", name));
  };
  if (H5Tis_variable_str(type.id()) > 0) {
    std::vector<char*> texts(count);
    read(static_cast<void*>(texts.data()));
    for (size_t i = 0; i < count; ++i) names[i] = texts[i] != nullptr ? texts[i] : "";
    H5Treclaim(type.id(), space.id(), H5P_DEFAULT, static_cast<void*>(texts.data()));
  } else {
    std::string all(count * width, '\0');
    read(all.data());
    for (size_t i = 0; i < count; ++i) names[i].assign(&all[i * width], strnlen(&all[i * width], width));
  }
  return names;
}

std::string dtype_of(hid_t dataset, const std::string& where) {
  const Hdf5Handle type(H5Dget_type(dataset), where);
  if (H5Tequal(type.id(), H5T_IEEE_F32LE) > 0) return "F32";
  if (H5Tequal(type.id(), H5T_IEEE_F64LE) > 0) return "F64";
  const bool half =
      H5Tget_class(type.id()) == H5T_FLOAT && H5Tget_size(type.id()) == 2 && H5Tget_ebias(type.id()) == 15;
  if (half && H5Tget_order(type.id()) == H5T_ORDER_LE) return "F16";
  reject("{} is not of little-endian floating-point numbers", where);
}

StoredTensor read_dataset(hid_t group, const std::string& name, std::string_view bytes, const std::string& where) {
  const Hdf5Handle dataset(H5Dopen2(group, name.c_str(), H5P_DEFAULT), where);
  const Hdf5Handle space(H5Dget_space(dataset.id()), where);
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = H5Sget_simple_extent_dims(space.id(), extents.data(), nullptr);
  StoredTensor tensor{dtype_of(dataset.id(), where), {extents.begin(), extents.begin() + std::max(rank, 0)}};
  const haddr_t offset = H5Dget_offset(dataset.id());
  if (offset == HADDR_UNDEF)
    reject("{} is compressed or in chunks, as Keras never has it\nRun `h5repack -l CONTI` on the file.", where);
  if (byte_count(tensor) != H5Dget_storage_size(dataset.id())) reject_damaged(where, "its size does not fit its shape");
  tensor.bytes = ByteReader(bytes, where).from(offset).take(*byte_count(tensor));
  return tensor;
}

}  // namespace

std::vector<KerasLayer> read_hdf5_layers(const std::filesystem::path& path, std::string_view bytes) {
  const std::string where = path.string();
  const Hdf5Session session;
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS), where);
  H5Pset_file_locking(access.id(), false, true);  // Many network file systems have no locks.
  const Hdf5Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.id()), where);
  // `model.save` puts in a group what `save_weights` puts at the top.
  const char* top = H5Lexists(file.id(), "model_weights", H5P_DEFAULT) > 0 ? "model_weights" : "/";
  const Hdf5Handle model(H5Gopen2(file.id(), top, H5P_DEFAULT), where);
  if (H5Aexists(model.id(), "layer_names") <= 0)
    reject("{}: this HDF5 file lists no layers\nExpected what save_weights wrote in Keras 2.", where);

  std::vector<KerasLayer> layers;
  for (const std::string& name : read_names(model.id(), "layer_names", bytes.size(), where)) {
    const std::string about = fmt::format("{}: layer {}", where, name);
    const Hdf5Handle group(H5Gopen2(model.id(), name.c_str(), H5P_DEFAULT), about);
    KerasLayer& layer = layers.emplace_back(name);
    for (const std::string& weight : read_names(group.id(), "weight_names", bytes.size(), about)) {
      const std::string tensor = fmt::format("{}: tensor {}", where, weight);
      layer.weights.push_back({.name = weight, .tensor = read_dataset(group.id(), weight, bytes, tensor)});
    }
  }
  return layers;
}

}  // namespace lockstep
