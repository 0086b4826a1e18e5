#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/statistics.h"
#include "io/json.h"

namespace lockstep {

/// The numbers in the lines of `metrics.jsonl`, as one table. A nested one is named by its path: `by_type/PER/f1`.
class History {
 public:
  struct Row {
    std::string event;  ///< "train" or "eval".
    int64_t step = 0;
    std::vector<double> values;  ///< By column. NaN where the line had none; it may end early.

    std::optional<double> at(size_t column) const;
  };

  const Row& add(const Json& line);

  /// In the order first seen, without `event` and `step`.
  const std::vector<std::string>& columns() const { return columns_; }
  bool has_column(const std::string& name) const { return places_.contains(name); }
  const std::vector<Row>& rows() const { return rows_; }
  /// (step, value) of the rows of `event` that have `column`.
  std::vector<Point> series(std::string_view event, const std::string& column) const;

 private:
  void add_numbers(const Json& object, const std::string& prefix, Row& row);

  std::vector<std::string> columns_;
  std::map<std::string, size_t> places_;
  std::vector<Row> rows_;
};

}  // namespace lockstep
