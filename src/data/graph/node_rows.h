#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/graph/node_form.h"
#include "data/input_options.h"
#include "data/lookahead.h"

namespace lockstep {

/// The columns that flags gave when a model was trained. They apply to a later file only where it has them.
struct NodeColumns {
  std::optional<std::string> node;
  std::optional<std::string> label;
};

/// The rows of one of a graph's text files, delimited or JSON Lines, in bounded memory and with no allocation for a
/// plain row. The form is detected from the first rows. Every fault is an InputError that names file and line.
class NodeRows {
 public:
  /// Throws for a file with no rows.
  NodeRows(const std::filesystem::path& path, NodeFile kind, const InputOptions& options, const IsNode& is_node = {},
           NodeColumns trained = {});

  /// Moves to the next row of data; false at the end.
  bool next();
  /// Whether `next` would return without waiting on a pipe.
  bool ready();

  /// Trimmed, and valid until the next call of `next` or `ready`. The last is not empty.
  std::span<const std::string_view> cells() const { return cells_; }
  /// Empty beyond the row's end.
  std::string_view cell(size_t column) const { return column < cells_.size() ? cells_[column] : ""; }
  /// Throws unless the row has `width` cells, empty ones included.
  void expect_width(size_t width) const;
  int64_t line() const { return line_; }
  /// "name:line", for a message.
  std::string where() const { return lines_.where(line_); }

  /// Empty if the file has none. In JSON Lines, the first object's keys.
  const Cells& header() const { return header_; }
  /// The cells in the header, or else in most of the first rows.
  size_t width() const { return width_; }
  char delimiter() const { return delimiter_; }
  /// The column that `flag` gives by name, or by number from 1.
  size_t column(std::string_view flag, const std::string& value) const;
  /// The label's column in training, if this file has it.
  std::optional<size_t> trained_label_column() const { return find_column(trained_.label); }
  /// The column that --node-column gives or gave in training, or that the header names as the node's, or else the
  /// first.
  size_t node_column(const InputOptions& options) const;
  /// `"name"` or `column 2`, for a message.
  std::string column_name(size_t column) const;
  /// For the user: delimiter, encoding, header, and the lines passed over so far.
  std::string description() const;
  const LineReader& file() const { return lines_.file(); }

 private:
  std::optional<size_t> find_column(const std::optional<std::string>& value) const;
  void take_sample();
  void detect_delimiter(const InputOptions& options, const IsNode& is_node);
  void detect_heading(const InputOptions& options, const IsNode& is_node);
  bool is_comment(std::string_view line) const;
  bool holds_row(std::string_view line) const;
  /// Sets `cells_` from the row that starts with `line`, whose next line is `ahead` lines on. Returns the lines it
  /// took.
  size_t split(std::string_view line, size_t ahead);
  size_t split_quoted(std::string_view line, size_t ahead);
  void split_json(std::string_view line);

  Lookahead lines_;
  NodeFile kind_;
  NodeColumns trained_;
  bool json_ = false;
  char delimiter_ = '\t';
  Cells header_;
  size_t width_ = 0;
  int64_t title_rows_ = 0;
  int64_t comments_ = 0;

  Cells decoded_;  ///< The row's cells, if they were quoted or JSON.
  std::vector<std::string_view> cells_;
  size_t empty_tail_ = 0;  ///< Empty cells after the last in `cells_`.
  int64_t line_ = 0;
};

}  // namespace lockstep
