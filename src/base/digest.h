#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace lockstep {

/// A 64-bit fingerprint (chained XXH3) of a sequence of values, for telling whether data has changed. It is the same
/// in every release, and is no defence against an adversary. Where one value ends and the next begins counts.
class Digest {
 public:
  Digest& add(std::string_view bytes);

  template <typename T>
    requires std::is_arithmetic_v<T>
  Digest& add(T number) {
    return add_all(std::span<const T>(&number, 1));
  }

  /// Adds a contiguous range of numbers.
  template <typename Range>
  Digest& add_all(const Range& numbers) {
    const auto bytes = std::as_bytes(std::span(numbers));
    return add(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }

  uint64_t value() const { return value_; }
  /// Sixteen hexadecimal digits.
  std::string hex() const;

 private:
  uint64_t value_ = 0;
};

}  // namespace lockstep
