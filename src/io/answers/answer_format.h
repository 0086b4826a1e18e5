#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/json.h"

namespace lockstep {

struct Answer {
  Json value;  ///< What the task gave: an object.
  Json kept;   ///< The input's cells that go with it, as an object; or null.
};

/// Turns the answers of `predict` or `embed` into the bytes of a file. Throws an InputError for one that the format
/// has no room for.
class AnswerFormat {
 public:
  virtual ~AnswerFormat() = default;

  /// The bytes for the next answers. The first call, which may have none, also gives the file's header.
  virtual std::string append(std::span<const Answer> answers) = 0;
  /// Where a header holds a count, the bytes to write over it at the end.
  virtual std::optional<std::string> final_header() const { return std::nullopt; }
};

// `example` has the keys that the first answers may lack, and an item in each list that may be empty. It may be null.

/// The kept cells come first. One whose name an answer has too is called "input_" and that name, here and in a table.
std::unique_ptr<AnswerFormat> json_lines_format(Json example);

/// CSV or TSV, for a spreadsheet. An object's keys become columns such as `scores.spam`, and a vector `embedding.0` and
/// so on. A list of objects, such as `entities`, takes a row for each or one for none, and a first column `row` then
/// numbers the inputs from 1. Text that a spreadsheet would run as a formula gets an apostrophe before it.
std::unique_ptr<AnswerFormat> table_format(char delimiter, Json example);

/// NumPy's, with each `embedding` as a row of float32. An answer that has none is a row of NaN.
std::unique_ptr<AnswerFormat> npy_format(const Json& example);

/// `kept`, with "input_" before each name that `taken` has, as often as it takes to make it new.
Json renamed_apart(const Json& kept, const Json& taken);

}  // namespace lockstep
