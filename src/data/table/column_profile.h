#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/delimited.h"

namespace lockstep {

/// What a column's values look like.
enum class Values {
  none,      ///< Every cell is blank.
  constant,  ///< One value, in several rows.
  ids,       ///< Integers or codes, nearly all distinct.
  numbers,   ///< Any other numbers.
  classes,   ///< Short values that repeat, or lists.
  words,     ///< Single words that seldom repeat.
  prose,
};

struct ColumnProfile {
  std::string name;  ///< Empty where there is no header.
  std::string example;
  Values values = Values::none;
  bool numeric = false;
  double words = 0;  ///< The mean in a cell.
  size_t rows = 0;
  bool bits = false;          ///< Only 0 and 1, or false and true.
  bool lists = false;         ///< Of labels.
  bool proper_names = false;  ///< Short, with every word capitalised or a number: people, places and dates.
  bool varied = false;        ///< Nearly every row has a value of its own.
  bool bookkeeping = false;   ///< An annotation tool's own.
  bool kept = false;          ///< Named by `--keep-columns`.
};

/// A column with fewer words than this in a cell may hold names or classes.
constexpr double kWordsOfASentence = 4;

/// Two Chinese characters count as one.
double count_words(std::string_view cell);

/// One profile for each of `names`. A row that is too short counts as blank there.
std::vector<ColumnProfile> profile_columns(std::span<const std::string> names, std::span<const Row> rows,
                                           bool multi_label);

}  // namespace lockstep
