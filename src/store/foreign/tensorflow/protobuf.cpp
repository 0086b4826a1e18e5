#include "store/foreign/tensorflow/protobuf.h"

namespace lockstep {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

std::string field_tag(uint64_t number, WireType type) {
  std::string tag;
  append_varint(tag, (number << 3) | type);
  return tag;
}

}  // namespace

ProtoField read_field(ByteReader& message) {
  const uint64_t tag = message.varint();
  const uint64_t number = tag >> 3;
  switch (tag & 7) {
    case kVarint:
      return {number, message.varint()};
    case kFixed64:
      return {number, message.fixed<uint64_t>()};
    case kFixed32:
      return {number, message.fixed<uint32_t>()};
    case kDelimited:
      return {number, 0, message.take(message.varint())};
    default:
      reject_damaged(message.where(), "a protocol buffer has a field of no known type");
  }
}

std::string_view part_of(std::string_view message, uint64_t number, std::string_view where) {
  std::string_view last;
  for_parts(message, number, where, [&](std::string_view part) { last = part; });
  return last;
}

std::string varint_field(uint64_t number, uint64_t value) {
  std::string field = field_tag(number, kVarint);
  append_varint(field, value);
  return field;
}

std::string fixed32_field(uint64_t number, uint32_t value) {
  std::string field = field_tag(number, kFixed32);
  append_fixed(field, value);
  return field;
}

std::string bytes_field(uint64_t number, std::string_view bytes) {
  std::string field = field_tag(number, kDelimited);
  append_varint(field, bytes.size());
  return field.append(bytes);
}

}  // namespace lockstep
