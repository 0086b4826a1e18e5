#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace lockstep {

/// Empty, or a mark such as `NA`, `NaN` or `?`.
bool is_missing_value(std::string_view cell);

/// Reads the cells of a table of features.
class FeatureCells {
 public:
  enum class Kind {
    missing,
    numbers,    ///< One, or a list.
    ambiguous,  ///< `0,5`, where it could be one number or two.
    misspelt,   ///< Meant as a number: `1,200`, `$5`, `inf`, `#DIV/0!`.
    word,
  };

  /// `alone`: a row has one cell of features, so that a comma in it more likely parts a list.
  FeatureCells(char delimiter, bool alone) : delimiter_(delimiter), alone_(alone) {}

  /// Appends to `values` only for Kind::numbers, with NaN for a list's missing items.
  Kind read(std::string_view cell, std::vector<float>& values);
  /// The items of a list, valid until the next call; nothing where the cell is ambiguous.
  const std::vector<std::string_view>* split(std::string_view cell);
  /// A number that is finite as a float, with a decimal point or comma; or true or false.
  std::optional<float> number(std::string_view text) const;

 private:
  char delimiter_;
  bool alone_;
  std::vector<std::string_view> items_;
};

}  // namespace lockstep
