#include "store/foreign/tensorflow/tensor_bundle.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "io/masked_crc.h"
#include "store/foreign/tensorflow/protobuf.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

// Field numbers, from TensorFlow's tensor_bundle.proto and tensor_shape.proto.
enum HeaderField : uint8_t { kShardCount = 1, kByteOrder = 2, kVersion = 3 };
enum EntryField : uint8_t { kType = 1, kShape = 2, kShard = 3, kOffset = 4, kSize = 5, kChecksum = 6, kSlices = 7 };
constexpr uint64_t kDimensionField = 2;
constexpr uint64_t kExtentField = 1;
constexpr uint64_t kProducerField = 1;

struct BundleType {
  uint64_t code;
  std::string_view dtype;
};
constexpr auto kBundleTypes = std::to_array<BundleType>(
    {{1, "F32"}, {2, "F64"}, {3, "I32"}, {9, "I64"}, {10, "BOOL"}, {14, "BF16"}, {19, "F16"}});
constexpr uint64_t kStringType = 7;

std::string shard_path(const fs::path& prefix, uint64_t shard, uint64_t count) {
  return fmt::format("{}.data-{:05}-of-{:05}", prefix.string(), shard, count);
}

/// By the names that Google's BERT, TensorFlow 1's optimizers and tf.keras give them.
bool belongs_to_optimizer(std::string_view name) {
  constexpr std::array kEnds = {"/adam_m",
                                "/adam_v",
                                "/Adam",
                                "/Adam_1",
                                "/lamb_m",
                                "/lamb_v",
                                "global_step",
                                "beta1_power",
                                "beta2_power",
                                "/AdamWeightDecayOptimizer",
                                "/AdamWeightDecayOptimizer_1"};
  return name.starts_with("optimizer/") || name.find("/.OPTIMIZER_SLOT/") != std::string_view::npos ||
         std::ranges::any_of(kEnds, [&](std::string_view end) { return name.ends_with(end); });
}

std::vector<int64_t> parse_shape(std::string_view message, std::string_view where) {
  std::vector<int64_t> shape;
  for_parts(message, kDimensionField, where, [&](std::string_view dimension) {
    int64_t& extent = shape.emplace_back();
    for_fields(dimension, where, [&](const ProtoField& field) {
      if (field.number == kExtentField) extent = static_cast<int64_t>(field.value);
    });
  });
  return shape;
}

std::string encode_entry(const StoredTensor& tensor, uint64_t offset) {
  const auto* type = std::ranges::find(kBundleTypes, tensor.dtype, &BundleType::dtype);
  if (type == kBundleTypes.end()) fail("a TensorFlow checkpoint can't hold a tensor of type {}", tensor.dtype);
  std::string shape;
  for (const int64_t extent : tensor.shape) shape += bytes_field(kDimensionField, varint_field(kExtentField, extent));
  return varint_field(kType, type->code) + bytes_field(kShape, shape) + varint_field(kOffset, offset) +
         varint_field(kSize, tensor.bytes.size()) + fixed32_field(kChecksum, masked_crc(tensor.bytes));
}

}  // namespace

struct TensorBundle::Entry {
  std::array<uint64_t, kSlices> numbers{};  ///< By EntryField.
  std::vector<int64_t> shape;
  bool partitioned = false;
};

TensorBundle::TensorBundle(fs::path prefix)
    : prefix_(std::move(prefix)), index_(parse_sorted_table(MappedFile(index_path()).bytes(), index_path())) {
  const std::string where = index_path();
  if (!index_.contains("")) reject_damaged(where, "it has no header");
  for_fields(index_.at(""), where, [&](const ProtoField& field) {
    if (field.number == kShardCount) shard_count_ = field.value;
    if (field.number == kByteOrder && field.value != 0)
      reject("{}: its numbers are big-endian\nSave it again on a little-endian machine.", where);
  });
  for (const auto& [name, encoded] : index_) {
    // The parts of a partitioned variable lie under keys that start with a zero byte.
    if (name.empty() || name[0] == '\0' || belongs_to_optimizer(name)) continue;
    if (entry_of(name).numbers[kType] != kStringType) names_.push_back(name);
  }
}

StoredTensor TensorBundle::read(const std::string& name) {
  const std::string where = fmt::format("{}: tensor {}", index_path(), name);
  if (!index_.contains(name)) reject("{} is missing", where);
  const Entry entry = entry_of(name);
  if (entry.partitioned) reject("{} is partitioned\nSave it again from a model without a partitioner.", where);
  const auto* type = std::ranges::find(kBundleTypes, entry.numbers[kType], &BundleType::code);
  if (type == kBundleTypes.end())
    reject("{} has TensorFlow's type {}, which is no number", where, entry.numbers[kType]);

  StoredTensor tensor{std::string(type->dtype), entry.shape, bytes_of(entry, name)};
  if (byte_count(tensor) != tensor.bytes.size()) reject_damaged(where, "its size does not fit its shape");
  if (masked_crc(tensor.bytes) != entry.numbers[kChecksum])
    reject_damaged(locate(entry.numbers[kShard], name), "the tensor fails its checksum");
  return tensor;
}

std::string_view TensorBundle::read_string(const std::string& name) {
  if (!index_.contains(name)) return {};
  const Entry entry = entry_of(name);
  const std::string where = locate(entry.numbers[kShard], name);
  ByteReader reader(bytes_of(entry, name), where);
  const uint64_t size = reader.varint();
  reader.fixed<uint32_t>();  // The checksum of the length.
  return reader.take(size);
}

TensorBundle::Entry TensorBundle::entry_of(const std::string& name) const {
  const std::string where = fmt::format("{}: tensor {}", index_path(), name);
  Entry entry;
  for_fields(index_.at(name), where, [&](const ProtoField& field) {
    if (field.number < entry.numbers.size()) entry.numbers.at(field.number) = field.value;
    if (field.number == kShape) entry.shape = parse_shape(field.bytes.value_or(""), where);
    entry.partitioned |= field.number == kSlices;
  });
  return entry;
}

std::string_view TensorBundle::bytes_of(const Entry& entry, const std::string& name) {
  const uint64_t shard = entry.numbers[kShard];
  const std::string where = locate(shard, name);
  if (!shards_.contains(shard)) {
    const std::string path = shard_path(prefix_, shard, shard_count_);
    if (std::error_code ignored; !fs::exists(path, ignored))
      reject("{}: the file is missing\nCopy it from where {} came from.", where, index_path());
    shards_.emplace(shard, MappedFile(path));
  }
  const std::string_view file = shards_.at(shard).bytes();
  const uint64_t offset = entry.numbers[kOffset];
  const uint64_t size = entry.numbers[kSize];
  if (offset > file.size() || size > file.size() - offset)
    reject_damaged(where, fmt::format("it has {} bytes, and the tensor is {} from byte {}", file.size(), size, offset));
  return file.substr(offset, size);
}

std::string TensorBundle::locate(uint64_t shard, const std::string& name) const {
  return fmt::format("{}: tensor {}", shard_path(prefix_, shard, shard_count_), name);
}

std::optional<fs::path> checkpoint_prefix(const fs::path& path) {
  const std::string ending = path.extension();
  const bool is_part = ending == ".index" || ending == ".meta" || ending.starts_with(".data-");
  const fs::path prefix = is_part ? fs::path(path).replace_extension() : path;
  std::error_code ignored;
  if (!is_part && fs::exists(path, ignored)) return std::nullopt;
  return fs::exists(prefix.string() + ".index", ignored) ? std::optional(prefix) : std::nullopt;
}

void write_tensor_bundle(const fs::path& prefix, const StoredTensors& tensors) {
  SortedTable index = {{"", varint_field(kShardCount, 1) + bytes_field(kVersion, varint_field(kProducerField, 1))}};
  AtomicFile data(shard_path(prefix, 0, 1));
  uint64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    index[name] = encode_entry(tensor, offset);
    data.write(tensor.bytes);
    offset += tensor.bytes.size();
  }
  data.commit();
  write_file(prefix.string() + ".index", encode_sorted_table(index));
}

}  // namespace lockstep
