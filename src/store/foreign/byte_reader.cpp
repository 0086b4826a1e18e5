#include "store/foreign/byte_reader.h"

#include "base/error.h"

namespace lockstep {

void reject_damaged(std::string_view where, std::string_view how) {
  reject("{}: the file is truncated or damaged: {}\nCopy or download it again.", where, how);
}

std::string_view ByteReader::take(uint64_t size) {
  if (size > bytes_.size()) reject_damaged(where_, fmt::format("{} bytes are left of {}", bytes_.size(), size));
  const std::string_view taken = bytes_.substr(0, size);
  bytes_.remove_prefix(size);
  return taken;
}

uint64_t ByteReader::varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = fixed<uint8_t>();
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  reject_damaged(where_, "a number has more than 64 bits");
}

std::string_view ByteReader::line() {
  const size_t end = bytes_.find('\n');
  if (end == std::string_view::npos) reject_damaged(where_, "a name has no end");
  return take(end + 1).substr(0, end);
}

ByteReader ByteReader::from(uint64_t offset) const {
  ByteReader later = *this;
  later.take(offset);
  return later;
}

void append_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

}  // namespace lockstep
