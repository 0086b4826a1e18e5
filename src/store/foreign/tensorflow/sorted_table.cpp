// A file is blocks of entries, a block that locates them, and a footer that locates that one.
#include "store/foreign/tensorflow/sorted_table.h"

#include <snappy.h>

#include "base/error.h"
#include "io/masked_crc.h"
#include "store/foreign/byte_reader.h"

namespace lockstep {
namespace {

constexpr uint64_t kTableMagic = 0xDB4775248B80FB57;
constexpr size_t kFooterSize = 48;
/// A key costs the file only what it does not share with the one before, so its length needs a limit of its own.
constexpr uint64_t kLongestKey = 1024;
constexpr char kRawBlock = 0;
constexpr char kSnappyBlock = 1;

struct BlockHandle {
  uint64_t offset;
  uint64_t size;
};

BlockHandle read_handle(ByteReader& reader) { return {reader.varint(), reader.varint()}; }

std::string read_block(const ByteReader& file, BlockHandle handle) {
  ByteReader reader = file.from(handle.offset);
  const std::string_view stored = reader.take(handle.size);
  const char type = reader.fixed<char>();
  if (reader.fixed<uint32_t>() != masked_crc({stored.data(), stored.size() + 1}))
    reject_damaged(file.where(), fmt::format("the block at byte {} fails its checksum", handle.offset));
  if (type == kRawBlock) return std::string(stored);

  std::string block;
  // Validating first allocates nothing for a length that the data does not bear out.
  if (type != kSnappyBlock || !snappy::IsValidCompressedBuffer(stored.data(), stored.size()) ||
      !snappy::Uncompress(stored.data(), stored.size(), &block)) {
    reject_damaged(file.where(), fmt::format("the block at byte {} is neither plain nor Snappy", handle.offset));
  }
  return block;
}

void add_block_entries(std::string_view block, std::string_view where, SortedTable& table) {
  // The block ends with the offsets of some entries, for a search, and their count.
  const size_t words = block.size() / sizeof(uint32_t);
  const uint64_t restarts = words == 0 ? 0 : ByteReader(block.substr(block.size() - 4), where).fixed<uint32_t>();
  if (restarts >= words) reject_damaged(where, "a block is too short for its own offsets");
  block.remove_suffix((restarts + 1) * sizeof(uint32_t));

  std::string key;
  for (ByteReader reader(block, where); !reader.at_end();) {
    const uint64_t shared = reader.varint();
    const uint64_t own = reader.varint();
    const uint64_t value_size = reader.varint();
    if (shared > key.size() || own > kLongestKey - shared) reject_damaged(where, "a key has an impossible length");
    key.resize(shared);
    key += reader.take(own);
    if (!table.empty() && key <= table.rbegin()->first) reject_damaged(where, "its keys are out of order");
    table.emplace_hint(table.end(), key, reader.take(value_size));
  }
}

/// Returns its handle. No key shares bytes with another, so a search may start at any.
std::string append_block(const SortedTable& entries, std::string& file) {
  std::string block;
  std::string restarts;
  for (const auto& [key, value] : entries) {
    append_fixed<uint32_t>(restarts, block.size());
    for (const size_t size : {size_t{0}, key.size(), value.size()}) append_varint(block, size);
    (block += key) += value;
  }
  if (entries.empty()) append_fixed<uint32_t>(restarts, 0);
  append_fixed<uint32_t>(block += restarts, restarts.size() / sizeof(uint32_t));

  std::string handle;
  append_varint(handle, file.size());
  append_varint(handle, block.size());
  block += kRawBlock;
  append_fixed(file += block, masked_crc(block));
  return handle;
}

}  // namespace

SortedTable parse_sorted_table(std::string_view file, const std::string& where) {
  const ByteReader whole(file, where);
  if (file.size() < kFooterSize || whole.from(file.size() - sizeof kTableMagic).fixed<uint64_t>() != kTableMagic)
    reject_damaged(where, "it does not end as the index of a TensorFlow checkpoint does");
  ByteReader footer = whole.from(file.size() - kFooterSize);
  read_handle(footer);  // Of the filters, which TensorFlow does not use.
  SortedTable handles;
  add_block_entries(read_block(whole, read_handle(footer)), where, handles);

  SortedTable table;
  uint64_t end = 0;
  for (const auto& [last_key, encoded] : handles) {
    ByteReader reader(encoded, where);
    const BlockHandle handle = read_handle(reader);
    if (handle.offset < end) reject_damaged(where, "its blocks overlap");
    add_block_entries(read_block(whole, handle), where, table);
    end = handle.offset + handle.size;
  }
  return table;
}

std::string encode_sorted_table(const SortedTable& table) {
  std::string file;
  const std::string data = append_block(table, file);
  std::string footer = append_block({}, file);
  footer += append_block({{table.rbegin()->first, data}}, file);
  footer.resize(kFooterSize - sizeof kTableMagic);
  append_fixed(footer, kTableMagic);
  return file + footer;
}

}  // namespace lockstep
