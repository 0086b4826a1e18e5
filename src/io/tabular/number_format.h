#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

/// What a cell's number format adds to the meaning of its number. Looks alone, such as a currency sign, are dropped.
class NumberFormat {
 public:
  NumberFormat() = default;
  /// `code`, such as "yyyy-mm-dd", is empty for a format that Excel knows by its `id`.
  NumberFormat(int64_t id, std::string_view code, bool dates_from_1904);

  std::string show(double value) const;

 private:
  bool date_ = false;
  bool from_1904_ = false;
  size_t digits_ = 0;  ///< Of a code such as 00000, which keeps the leading zeros of an id.
};

}  // namespace lockstep
