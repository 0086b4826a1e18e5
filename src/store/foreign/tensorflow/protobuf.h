#pragma once

#include <optional>

#include "store/foreign/byte_reader.h"

namespace lockstep {

/// One field of a protocol buffer, as the wire format has it.
struct ProtoField {
  uint64_t number = 0;
  uint64_t value = 0;                     ///< Of a varint or a fixed-width field.
  std::optional<std::string_view> bytes;  ///< Of a string, a message or a packed list.
};

/// Throws as ByteReader does.
ProtoField read_field(ByteReader& message);

/// Calls `visit(field)` for each field of `message`, in order.
template <typename Visit>
void for_fields(std::string_view message, std::string_view where, const Visit& visit) {
  for (ByteReader reader(message, where); !reader.at_end();) visit(read_field(reader));
}

/// Calls `visit(bytes)` for each string or message in `message` that has this field number.
template <typename Visit>
void for_parts(std::string_view message, uint64_t number, std::string_view where, const Visit& visit) {
  for_fields(message, where, [&](const ProtoField& field) {
    if (field.number == number && field.bytes) visit(*field.bytes);
  });
}

/// The last of those; empty if there is none.
std::string_view part_of(std::string_view message, uint64_t number, std::string_view where);

/// Each returns one encoded field. A message is its fields, joined.
std::string varint_field(uint64_t number, uint64_t value);
std::string fixed32_field(uint64_t number, uint32_t value);
std::string bytes_field(uint64_t number, std::string_view bytes);

}  // namespace lockstep
