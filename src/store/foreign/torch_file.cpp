// In either form a pickle describes each tensor as a view of a storage, whose bytes lie outside the pickle.
#include "store/foreign/torch_file.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "store/foreign/pickle.h"
#include "store/foreign/zip.h"

namespace lockstep {
namespace {

constexpr size_t kMostDimensions = 8;
constexpr size_t kLongestTensorName = 1024;

struct StorageType {
  std::string_view name;
  std::string_view dtype;
};
constexpr auto kStorageTypes = std::to_array<StorageType>({{"torch.FloatStorage", "F32"},
                                                           {"torch.HalfStorage", "F16"},
                                                           {"torch.BFloat16Storage", "BF16"},
                                                           {"torch.DoubleStorage", "F64"},
                                                           {"torch.LongStorage", "I64"},
                                                           {"torch.IntStorage", "I32"},
                                                           {"torch.ShortStorage", "I16"},
                                                           {"torch.CharStorage", "I8"},
                                                           {"torch.ByteStorage", "U8"},
                                                           {"torch.BoolStorage", "BOOL"}});
constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";

bool rebuilds_tensor(std::string_view name) {
  return name == "torch._utils._rebuild_tensor_v2" || name == "torch._utils._rebuild_tensor";
}

bool describes_tensors(std::string_view name) {
  return name == "collections.OrderedDict" || name == kRebuildParameter || rebuilds_tensor(name) ||
         std::ranges::count(kStorageTypes, name, &StorageType::name) > 0;
}

/// A tensor, but for its bytes.
struct TensorView {
  StoredTensor tensor;
  std::string storage;
  uint64_t offset = 0;  ///< In elements.
  std::string where;
};

using TensorViews = std::map<std::string, TensorView>;

const PickleValue& item_of(const PickleValue& list, size_t index, PickleValue::Kind kind, const std::string& where) {
  if (index >= list.items.size() || list.items[index]->kind != kind)
    reject_damaged(where, "it is not described as PyTorch describes tensors");
  return *list.items[index];
}

std::vector<int64_t> extents_of(const PickleValue& list, const std::string& where) {
  if (list.items.size() > kMostDimensions) reject("{} has {} dimensions", where, list.items.size());
  std::vector<int64_t> extents(list.items.size());
  for (size_t i = 0; i < extents.size(); ++i) extents[i] = item_of(list, i, PickleValue::Kind::integer, where).integer;
  return extents;
}

/// _rebuild_tensor_v2(("storage", type, key, device, size), offset, shape, strides, ...), perhaps in a parameter.
TensorView view_of(const PickleValue& value, const std::string& where) {
  using enum PickleValue::Kind;
  const PickleValue* rebuild = &value;
  if (value.kind == call && value.items[0]->text == kRebuildParameter)
    rebuild = &item_of(*value.items[1], 0, call, where);
  if (rebuild->kind != call || !rebuilds_tensor(rebuild->items[0]->text))
    reject("{} is no tensor\nSave the model's state_dict() alone, or use save_pretrained.", where);

  const PickleValue& arguments = *rebuild->items[1];
  const PickleValue& id = item_of(item_of(arguments, 0, persistent, where), 0, sequence, where);
  const auto* type = std::ranges::find(kStorageTypes, item_of(id, 1, global, where).text, &StorageType::name);
  const std::string& key = item_of(id, 2, text, where).text;
  if (type == kStorageTypes.end() || key.size() > kLongestTensorName) reject_damaged(where, "its storage is unknown");
  if (id.items.size() > 5 && id.items[5]->kind != other)
    reject("{} lies in part of a storage, as only PyTorch 0.4 and older had it\nSave it with a later PyTorch.", where);
  return {{.dtype = std::string(type->dtype),
           .shape = extents_of(item_of(arguments, 2, sequence, where), where),
           .strides = extents_of(item_of(arguments, 3, sequence, where), where)},
          key,
          static_cast<uint64_t>(item_of(arguments, 1, integer, where).integer),
          where};
}

TensorViews read_state_dict(ByteReader& reader) {
  const Pickle pickle(reader, describes_tensors);
  const PickleValue& root = pickle.root();
  if (root.kind != PickleValue::Kind::dictionary)
    reject("{}: it holds no dictionary of tensors\nSave the model's state_dict().", reader.where());
  TensorViews views;
  for (size_t i = 0; i < root.items.size(); i += 2) {
    const std::string& name = root.items[i]->text;
    if (name.empty() || name.size() > kLongestTensorName) reject_damaged(reader.where(), "a tensor has no fit name");
    views[name] = view_of(*root.items[i + 1], fmt::format("{}: tensor {}", reader.where(), quote(name)));
  }
  return views;
}

uint64_t element_size_of(const StoredTensor& tensor) { return *byte_count({.dtype = tensor.dtype}); }

/// The tensor, with the bytes from its first element to its last.
StoredTensor placed_in(std::string_view storage, const TensorView& view) {
  StoredTensor tensor = view.tensor;
  const std::optional<uint64_t> bytes = byte_count(tensor);
  if (!bytes || tensor.strides.size() != tensor.shape.size()) reject_damaged(view.where, "its shape is impossible");
  if (*bytes == 0) return {tensor.dtype, tensor.shape};

  const uint64_t size = element_size_of(tensor);
  const uint64_t available = storage.size() / size;
  __uint128_t span = 1;  // The product of the extents fits 63 bits, so this sum can't overflow.
  for (size_t i = 0; i < tensor.shape.size(); ++i) {
    if (tensor.strides[i] < 0) reject_damaged(view.where, "its shape is impossible");
    span += static_cast<__uint128_t>(tensor.shape[i] - 1) * static_cast<uint64_t>(tensor.strides[i]);
  }
  // The second test keeps a copy of the tensor within the file's size, even where its strides repeat elements.
  if (view.offset + span > available || *bytes > storage.size()) reject_damaged(view.where, "it exceeds its storage");
  tensor.bytes = storage.substr(view.offset * size, static_cast<size_t>(span) * size);
  return tensor;
}

StoredTensors parse_zip_form(std::string_view file, const std::string& where) {
  const std::map<std::string_view, ZipMember> members = parse_zip(file, where);
  const auto pickle = std::ranges::find_if(members, [](const auto& member) {
    return member.first.ends_with("/data.pkl") && std::ranges::count(member.first, '/') == 1;
  });
  if (pickle == members.end()) reject("{}: this archive has no data.pkl, so torch.save did not write it", where);
  if (!pickle->second.is_intact()) reject_damaged(where, "data.pkl fails its checksum");
  const std::string folder(pickle->first.substr(0, pickle->first.find('/') + 1));
  if (const auto order = members.find(folder + "byteorder"); order != members.end() && order->second.bytes != "little")
    reject("{}: its numbers are big-endian\nSave it again on a little-endian machine.", where);

  ByteReader reader(pickle->second.bytes, where);
  StoredTensors tensors;
  std::set<std::string> verified;
  for (const auto& [name, view] : read_state_dict(reader)) {
    const auto storage = members.find(folder + "data/" + view.storage);
    if (storage == members.end()) reject_damaged(view.where, "its storage is missing");
    if (verified.insert(view.storage).second && !storage->second.is_intact())
      reject_damaged(view.where, "the tensor fails its checksum");
    tensors[name] = placed_in(storage->second.bytes, view);
  }
  return tensors;
}

/// Pickles of a mark, a version, the machine, the state dict and the storages' keys; then each storage after its
/// length.
StoredTensors parse_older_form(std::string_view file, const std::string& where) {
  ByteReader reader(file, where);
  for (int preamble = 0; preamble < 3; ++preamble) const Pickle skipped(reader, describes_tensors);
  const TensorViews views = read_state_dict(reader);
  std::map<std::string_view, const TensorView*> users;
  for (const auto& [name, view] : views) users.emplace(view.storage, &view);

  const Pickle keys(reader, describes_tensors);
  std::map<std::string_view, std::string_view> storages;
  for (const PickleValue* key : keys.root().items) {
    const auto user = users.find(key->text);
    if (user == users.end()) reject_damaged(where, "a storage belongs to no tensor");
    reader = ByteReader(reader.rest(), user->second->where);
    const uint64_t count = std::min<uint64_t>(reader.fixed<uint64_t>(), uint64_t{1} << 60);  // So that bytes fit.
    storages[user->first] = reader.take(count * element_size_of(user->second->tensor));
  }
  StoredTensors tensors;
  for (const auto& [name, view] : views) tensors[name] = placed_in(storages[view.storage], view);
  return tensors;
}

}  // namespace

StoredTensors parse_torch_file(std::string_view file, const std::string& where) {
  constexpr std::string_view kOlderMark = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  refuse_lfs_pointer(file, where);
  if (file.starts_with("PK")) return parse_zip_form(file, where);
  if (file.substr(0, 32).find(kOlderMark) != std::string_view::npos) return parse_older_form(file, where);
  if (file.starts_with('\x80')) {
    ByteReader reader(file, where);
    const Pickle plain(reader, describes_tensors);  // Names what it holds instead.
  }
  reject_damaged(where, "it does not start as a file from torch.save does");
}

}  // namespace lockstep
