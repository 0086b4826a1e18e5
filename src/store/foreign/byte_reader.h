#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace lockstep {

static_assert(std::endian::native == std::endian::little, "these formats store little-endian numbers");

/// Throws an InputError that starts with `where`, and says that the file is damaged, and how.
[[noreturn]] void reject_damaged(std::string_view where, std::string_view how);

/// Reads bytes that nobody vouches for, from front to back. Going beyond their end throws an InputError that starts
/// with `where`. Both views must outlive this object.
class ByteReader {
 public:
  ByteReader(std::string_view bytes, std::string_view where) : bytes_(bytes), where_(where) {}

  std::string_view take(uint64_t size);
  /// A little-endian number.
  template <typename T>
  T fixed() {
    T value;
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }
  /// Seven bits a byte, the lowest first.
  uint64_t varint();
  /// Up to the next line feed, which is passed over.
  std::string_view line();

  /// A reader of what is left from `offset` on.
  ByteReader from(uint64_t offset) const;
  std::string_view rest() const { return bytes_; }
  bool at_end() const { return bytes_.empty(); }
  std::string_view where() const { return where_; }

 private:
  std::string_view bytes_;
  std::string_view where_;
};

template <typename T>
void append_fixed(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_varint(std::string& bytes, uint64_t value);

}  // namespace lockstep
