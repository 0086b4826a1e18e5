// A record is its length, the length's checksum, its bytes, and their checksum.
#include "store/foreign/tensorflow/tfrecord.h"

#include "base/error.h"
#include "io/masked_crc.h"
#include "store/foreign/tensorflow/protobuf.h"

namespace lockstep {
namespace {

constexpr size_t kRecordHeader = sizeof(uint64_t) + sizeof(uint32_t);
/// Under gzip the file's length is no limit.
constexpr uint64_t kLongestRecord = uint64_t{16} << 20;

/// Nothing if it fails its checksum.
std::optional<uint64_t> record_length(ByteReader header) {
  const uint32_t checksum = masked_crc(header.rest().substr(0, sizeof(uint64_t)));
  const auto length = header.fixed<uint64_t>();
  return header.fixed<uint32_t>() == checksum ? std::optional(length) : std::nullopt;
}

/// An Int64List, whose values may come packed or one a field.
std::vector<int64_t> parse_integers(std::string_view list, std::string_view where) {
  std::vector<int64_t> values;
  for_fields(list, where, [&](const ProtoField& field) {
    if (field.number != 1) return;
    if (!field.bytes) return values.push_back(static_cast<int64_t>(field.value));
    for (ByteReader packed(*field.bytes, where); !packed.at_end();)
      values.push_back(static_cast<int64_t>(packed.varint()));
  });
  return values;
}

/// Example {1: Features {1: map<string, Feature {3: Int64List}>}}
TfRecords::Features parse_example(std::string_view example, std::string_view where) {
  TfRecords::Features features;
  for_parts(part_of(example, 1, where), 1, where, [&](std::string_view entry) {
    features[std::string(part_of(entry, 1, where))] =
        parse_integers(part_of(part_of(entry, 2, where), 3, where), where);
  });
  return features;
}

}  // namespace

bool is_tfrecord(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  ByteSource source(path);
  std::string start;
  while (start.size() < kRecordHeader) {
    if (!source.read(start)) return false;
  }
  return record_length({start, source.name()}).has_value();
}

bool TfRecords::next() {
  if (ahead(1).empty()) return false;
  where_ = fmt::format("{}: record {}", source_.name(), ++count_);
  const std::optional<uint64_t> length = record_length({ahead(kRecordHeader), where_});
  if (!length) reject_damaged(where_, "the record's length fails its checksum");
  if (*length > kLongestRecord) reject("{} has {} bytes, and the limit is {}", where_, *length, kLongestRecord);

  const size_t whole = kRecordHeader + *length + sizeof(uint32_t);
  ByteReader reader = ByteReader(ahead(whole), where_).from(kRecordHeader);
  const std::string_view example = reader.take(*length);
  if (reader.fixed<uint32_t>() != masked_crc(example)) reject_damaged(where_, "the record fails its checksum");
  features_ = parse_example(example, where_);
  used_ += whole;
  return true;
}

std::string_view TfRecords::ahead(size_t size) {
  while (buffer_.size() - used_ < size) {
    buffer_.erase(0, std::exchange(used_, 0));
    if (!source_.read(buffer_)) break;
  }
  return std::string_view(buffer_).substr(used_);
}

}  // namespace lockstep
