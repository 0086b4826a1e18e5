#include "data/graph/node_rows.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "io/json.h"

namespace lockstep {
namespace {

constexpr size_t kSampleRows = 1000;
constexpr size_t kSampleBytes = size_t{4} << 20;

bool is_space(char letter) { return letter == ' ' || letter == '\t'; }

/// An edge's line without a comment at its end, or the attributes that NetworkX writes there.
std::string_view without_remarks(std::string_view line) {
  for (size_t at = 1; at < line.size(); ++at) {
    if ((line[at] != '#' && line[at] != '{') || !is_space(line[at - 1])) continue;
    const std::string_view rest = line.substr(at);
    const bool comment = rest == "#" || rest.starts_with("# ");
    if (comment || rest == "{}" || rest.starts_with("{'")) return line.substr(0, at);
  }
  return line;
}

}  // namespace

NodeRows::NodeRows(const std::filesystem::path& path, NodeFile kind, const InputOptions& options, const IsNode& is_node,
                   NodeColumns trained)
    : lines_(path, kind == NodeFile::ids ? Detect::from_start : Detect::from_whole_file, options.encoding,
             Lookahead::NoSample()),
      kind_(kind),
      trained_(std::move(trained)) {
  take_sample();
  const auto first = std::ranges::find_if(lines_.held(), [&](const std::string& line) { return holds_row(line); });
  if (first == lines_.held().end()) reject("{}: the file has no rows", lines_.name());
  const std::string_view start = trim_cell(*first);
  json_ = start.starts_with('{') && start.find("\":") != std::string_view::npos && options.input_format != "table";
  if (json_) {
    const Json object = parse_json(start, lines_.where(lines_.line_number() + (first - lines_.held().begin())));
    for (const auto& [key, value] : object.items()) header_.push_back(key);
    width_ = header_.size();
    return;
  }
  detect_delimiter(options, is_node);
  detect_heading(options, is_node);
}

void NodeRows::take_sample() {
  size_t rows = 0;
  size_t bytes = 0;
  while (rows < kSampleRows && (bytes < kSampleBytes || rows < 3)) {
    const size_t held = lines_.held().size();
    // Only ids are answered while they still arrive.
    if (kind_ == NodeFile::ids && rows > 0 && !lines_.ready(held, kPipePatience)) break;
    const std::string* line = lines_.peek(held);
    if (line == nullptr) break;
    bytes += line->size();
    if (rows == 0 && hinted_delimiter(*line)) {
      lines_.drop(held + 1);
    } else if (holds_row(*line)) {
      ++rows;
    }
  }
}

void NodeRows::detect_delimiter(const InputOptions& options, const IsNode& is_node) {
  std::vector<std::string_view> lines;
  for (const std::string& line : lines_.held()) {
    if (holds_row(line)) lines.push_back(kind_ == NodeFile::edges ? without_remarks(line) : line);
  }
  const size_t rows = lines.size();
  // An id alone on its line may hold spaces or commas.
  if (kind_ == NodeFile::ids) std::erase_if(lines, [&](std::string_view line) { return is_node(trim_cell(line)); });
  delimiter_ = delimiter_after_ids(lines);
  const auto starts_with_node = [&](std::string_view line) {
    return is_node(trim_cell(line.substr(0, line.find(delimiter_))));
  };
  if (lines.size() < rows && std::ranges::none_of(lines, starts_with_node)) delimiter_ = kNoDelimiter;
  if (!options.delimiter) return;
  // The flag was given for the labels or the ids, and the other files need not have the same delimiter.
  const char given = parse_delimiter(*options.delimiter);
  const bool fits = given != ' ' && !lines.empty() && lines.back().find(given) != std::string_view::npos;
  if (kind_ == NodeFile::labels || kind_ == NodeFile::ids || (fits && delimiter_ != '\t')) delimiter_ = given;
}

void NodeRows::detect_heading(const InputOptions& options, const IsNode& is_node) {
  std::vector<Row> rows;
  for (size_t at = 0, end = lines_.held().size(); at < end; ++at) {
    if (!holds_row(lines_.held()[at])) continue;
    line_ = lines_.line_number() + static_cast<int64_t>(at);
    at += split(lines_.held()[at], at + 1) - 1;
    if (!cells_.empty()) rows.push_back({.cells = {cells_.begin(), cells_.end()}});
  }
  if (rows.empty()) reject("{}: the file has no rows", lines_.name());

  std::optional<bool> said = options.header;
  for (const std::optional<std::string>& name :
       {options.node_column, options.label_column, trained_.node, trained_.label}) {
    const auto is_named = [&](const std::string& cell) { return fold_name(cell) == fold_name(*name); };
    if (!said && is_node && name && !is_integer(*name) && std::ranges::any_of(rows.front().cells, is_named))
      said = true;
  }
  const NodeHeading heading = detect_node_heading(rows, kind_, said, is_node);
  for (size_t row = 0; row < heading.title_rows + (heading.header ? 1 : 0); ++row) next();
  title_rows_ = static_cast<int64_t>(heading.title_rows);
  if (heading.header) header_ = rows[heading.title_rows].cells;
  width_ = heading.header ? header_.size() : common_width(std::span(rows).subspan(heading.title_rows), 1);
}

bool NodeRows::is_comment(std::string_view line) const {
  return kind_ == NodeFile::edges && trim_cell(line).starts_with('#');
}

bool NodeRows::holds_row(std::string_view line) const {
  return line.find_first_not_of(",; \t") != std::string_view::npos && !is_blank(line) && !is_comment(line);
}

bool NodeRows::ready() {
  for (; lines_.ready(); lines_.drop()) {
    if (const std::string* line = lines_.peek(); line == nullptr || holds_row(*line)) return true;
  }
  return false;
}

bool NodeRows::next() {
  for (cells_.clear(); cells_.empty();) {
    line_ = lines_.line_number();
    const std::optional<std::string_view> line = lines_.take();
    if (!line) return false;
    if (holds_row(*line)) {
      lines_.drop(split(*line, 0) - 1);
    } else if (is_comment(*line)) {
      ++comments_;
    }
  }
  return true;
}

size_t NodeRows::split(std::string_view line, size_t ahead) {
  size_t lines = 1;
  cells_.clear();
  if (json_) {
    split_json(line);
  } else {
    if (kind_ == NodeFile::edges) line = without_remarks(line);
    if (line.find('"') == std::string_view::npos) {
      split_plain(line, delimiter_, delimiter_ == ' ', cells_);
    } else {
      lines = split_quoted(line, ahead);
    }
  }
  for (std::string_view& cell : cells_) cell = trim_cell(cell);
  for (empty_tail_ = 0; !cells_.empty() && cells_.back().empty(); ++empty_tail_) cells_.pop_back();
  return lines;
}

size_t NodeRows::split_quoted(std::string_view line, size_t ahead) {
  const std::string first(line);
  const Dialect dialect{.delimiter = delimiter_, .width = width_};
  const auto lines = [&](size_t offset) {
    if (offset == 0) return &first;
    return dialect.is_csv() ? lines_.peek(ahead + offset - 1) : nullptr;
  };
  Row row = parse_row(lines, line_, dialect);
  if (dialect.is_csv() && row.quotes >= Quotes::broken) {
    reject("{}: a quoted cell is not closed properly: {}\nClose it, and double any quote within it.", where(),
           quote(first));
  }
  decoded_ = std::move(row.cells);
  for (const std::string& cell : decoded_) {
    if (!cell.empty() || delimiter_ != ' ') cells_.push_back(cell);
  }
  return row.line_count;
}

void NodeRows::split_json(std::string_view line) {
  const Json object = parse_json(line, where());
  decoded_.clear();
  for (const std::string& key : header_) {
    const auto value = object.find(key);
    const bool absent = value == object.end() || value->is_null();
    decoded_.push_back(absent ? "" : value->is_string() ? value->get<std::string>() : value->dump());
  }
  if (std::ranges::all_of(decoded_, is_blank)) {
    reject("{}: expected an object with the first line's keys: {}", where(), list_names(header_));
  }
  cells_.assign(decoded_.begin(), decoded_.end());
}

void NodeRows::expect_width(size_t width) const {
  if (cells_.size() <= width && cells_.size() + empty_tail_ >= width) return;
  reject("{}: this row has {}, but {} {}\nRepair or remove it. The file was read as: {}.", where(),
         count_of(std::ssize(cells_), "cell"), header_.empty() ? "the others have" : "the header has", width,
         description());
}

std::optional<size_t> NodeRows::find_column(const std::optional<std::string>& value) const {
  if (!value) return std::nullopt;
  const auto named = std::ranges::find(header_, fold_name(*value), fold_name);
  if (named != header_.end() && !is_integer(*value)) return named - header_.begin();
  const int64_t number = parse_integer(*value).value_or(0);
  if (number < 1 || std::cmp_greater(number, width_)) return std::nullopt;
  return number - 1;
}

size_t NodeRows::column(std::string_view flag, const std::string& value) const {
  if (const std::optional<size_t> found = find_column(value)) return *found;
  reject("{}: {} has no column {}\nGive a number from 1 to {}{}.", flag, lines_.name(), quote(value), width_,
         header_.empty() ? "" : ", or one of: " + list_names(header_));
}

size_t NodeRows::node_column(const InputOptions& options) const {
  if (options.node_column) return column("--node-column", *options.node_column);
  if (const std::optional<size_t> trained = find_column(trained_.node)) return *trained;
  for (size_t at = 0; at < header_.size(); ++at) {
    if (fold_name(header_[at]) == "node" || fold_name(header_[at]) == "node_id") return at;
  }
  // A vaguer name, such as `id` or `name`, counts only where the first column can't be the node's.
  const bool displaced =
      json_ || (!header_.empty() && header_[0].empty()) || find_node_column(header_, NodeRole::label) == 0;
  return displaced ? find_node_column(header_, NodeRole::node).value_or(0) : 0;
}

std::string NodeRows::column_name(size_t column) const {
  const bool named = column < header_.size() && !header_[column].empty();
  return named ? quote(header_[column]) : fmt::format("column {}", column + 1);
}

std::string NodeRows::description() const {
  if (json_) return "JSON Lines, " + lines_.description();
  std::string text = delimiter_ == kNoDelimiter ? "one column" : delimiter_name(delimiter_) + "-separated";
  text += fmt::format(", {}, {}", lines_.description(), header_.empty() ? "no header" : "header");
  if (title_rows_ > 0) text += fmt::format(", {} passed over", count_of(title_rows_, "title row"));
  if (comments_ > 0) text += fmt::format(", {}", count_of(comments_, "comment"));
  return text;
}

}  // namespace lockstep
