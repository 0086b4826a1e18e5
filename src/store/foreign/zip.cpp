// A zip library would copy each member out, where a tensor should stay a view of the mapped file.
#include "store/foreign/zip.h"

#include <zlib.h>

#include <algorithm>

#include "base/error.h"
#include "store/foreign/byte_reader.h"

namespace lockstep {
namespace {

constexpr std::string_view kLocalMark = "PK\3\4";
constexpr std::string_view kDirectoryMark = "PK\1\2";
constexpr std::string_view kEndMark = "PK\5\6";
constexpr std::string_view kWideEndMark = "PK\6\6";
constexpr std::string_view kWideLocatorMark = "PK\6\7";
constexpr size_t kWideLocatorSize = 20;
constexpr uint16_t kWideSizesTag = 1;
constexpr uint64_t kSeeWideSizes = 0xFFFFFFFF;

/// A reader of the record that starts with `mark` at `offset`, placed `skip` bytes after the mark.
ByteReader zip_record(const ByteReader& file, uint64_t offset, std::string_view mark, uint64_t skip) {
  ByteReader reader = file.from(offset);
  if (reader.take(mark.size()) != mark) reject_damaged(file.where(), "a part of the archive is not where it should be");
  return reader.from(skip);
}

uint64_t directory_offset(const ByteReader& file) {
  const size_t end = file.rest().rfind(kEndMark);
  if (end == std::string_view::npos) reject_damaged(file.where(), "the archive has no end");
  if (end < kWideLocatorSize || !file.from(end - kWideLocatorSize).rest().starts_with(kWideLocatorMark))
    return zip_record(file, end, kEndMark, 12).fixed<uint32_t>();
  const auto wide_end = zip_record(file, end - kWideLocatorSize, kWideLocatorMark, 4).fixed<uint64_t>();
  return zip_record(file, wide_end, kWideEndMark, 44).fixed<uint64_t>();
}

/// Replaces each number that did not fit 32 bits with its value from the extra fields.
void widen_sizes(ByteReader extra, std::initializer_list<uint64_t*> numbers) {
  while (!extra.at_end()) {
    const auto tag = extra.fixed<uint16_t>();
    ByteReader field(extra.take(extra.fixed<uint16_t>()), extra.where());
    for (uint64_t* number : numbers) {
      if (tag == kWideSizesTag && *number == kSeeWideSizes) *number = field.fixed<uint64_t>();
    }
  }
}

std::string_view member_bytes(const ByteReader& file, uint64_t offset, uint64_t size) {
  ByteReader header = zip_record(file, offset, kLocalMark, 22);
  const uint64_t name_size = header.fixed<uint16_t>();
  const uint64_t extra_size = header.fixed<uint16_t>();
  return header.from(name_size + extra_size).take(size);
}

std::pair<std::string_view, ZipMember> read_directory_entry(ByteReader& directory, const ByteReader& file) {
  directory.take(10);  // The mark, two versions and flags.
  const auto method = directory.fixed<uint16_t>();
  directory.take(4);  // The time.
  const auto checksum = directory.fixed<uint32_t>();
  uint64_t stored_size = directory.fixed<uint32_t>();
  uint64_t size = directory.fixed<uint32_t>();
  const auto name_size = directory.fixed<uint16_t>();
  const auto extra_size = directory.fixed<uint16_t>();
  const auto comment_size = directory.fixed<uint16_t>();
  directory.take(8);  // The disk and attributes.
  uint64_t offset = directory.fixed<uint32_t>();
  const std::string_view name = directory.take(name_size);
  widen_sizes({directory.take(extra_size), file.where()}, {&size, &stored_size, &offset});
  directory.take(comment_size);
  if (method != 0) {
    reject("{}: {} in it is compressed, as torch.save never has it\nLoad the file in PyTorch and save it again.",
           file.where(), quote(name));
  }
  return {name, {member_bytes(file, offset, stored_size), checksum}};
}

}  // namespace

bool ZipMember::is_intact() const {
  return checksum == 0 || crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == checksum;
}

std::map<std::string_view, ZipMember> parse_zip(std::string_view file, std::string_view where) {
  const ByteReader whole(file, where);
  std::map<std::string_view, ZipMember> members;
  for (ByteReader directory = whole.from(directory_offset(whole)); directory.rest().starts_with(kDirectoryMark);)
    members.insert(read_directory_entry(directory, whole));
  return members;
}

}  // namespace lockstep
