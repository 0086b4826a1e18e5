#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "data/accounting.h"
#include "data/graph/node_form.h"
#include "data/json_objects.h"

namespace lockstep {

/// A graph's JSON file as a table: objects with a key for each column, or one object that maps each node to its
/// values. A list is one cell, as JSON writes it.
class JsonRows {
 public:
  /// Null unless the lines that `lines` holds are JSON. The first is not blank, and `lines` outlives the result.
  static std::unique_ptr<JsonRows> open(Lookahead& lines, NodeFile kind, const IsNode& is_node);

  /// The keys of the first objects.
  const Cells& header() const { return header_; }
  /// The rows that have been read and not yet taken.
  const std::deque<Row>& held() const { return held_; }
  /// Nothing at the end.
  std::optional<Row> next();
  /// Whether `next` would return a row without waiting on a pipe.
  bool ready() { return !held_.empty() || read(false); }

  std::string_view format() const { return objects_ ? objects_->format() : "a JSON map"; }
  /// Adds what was doubtful or passed over so far.
  void account(Accounting& accounting) const;

 private:
  explicit JsonRows(Lookahead& lines) : lines_(lines) {}

  void read_sample();
  bool read(bool wait);
  void hold(const JsonObject& object);

  Lookahead& lines_;
  std::optional<JsonObjects> objects_;
  Cells header_;
  std::deque<Row> held_;
  std::set<std::string> late_keys_;
  std::string doubt_;
};

}  // namespace lockstep
