#include "data/graph/node_rows.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "data/delimited.h"
#include "data/lookahead.h"
#include "data/table/table_form.h"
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
    : reader_(path, kind == NodeFile::ids ? Detect::from_start : Detect::from_whole_file, options.encoding),
      kind_(kind),
      trained_(std::move(trained)) {
  take_sample();
  const auto first = std::ranges::find_if(held_, [&](const Line& line) { return holds_row(line.text); });
  if (first == held_.end()) reject("{}: the file has no rows", reader_.name());
  const std::string_view start = trim_cell(first->text);
  json_ = start.starts_with('{') && start.find("\":") != std::string_view::npos && options.input_format != "table";
  if (json_) {
    const Json object = parse_json(start, fmt::format("{}:{}", reader_.name(), first->number));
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
  // Only ids are answered while they still arrive.
  const auto waits = [&] { return kind_ == NodeFile::ids && rows > 0 && !reader_.ready(kPipePatience); };
  while (rows < kSampleRows && (bytes < kSampleBytes || rows < 3) && !waits() && peek(held_.size()) != nullptr) {
    rows += holds_row(held_.back().text) ? 1 : 0;
    bytes += held_.back().text.size();
  }
}

void NodeRows::detect_delimiter(const InputOptions& options, const IsNode& is_node) {
  std::vector<std::string_view> lines;
  for (Line& line : held_) {
    if (lines.empty() && line.text.size() == 5 && line.text.starts_with("sep=")) line.text.clear();  // Excel's hint.
    if (holds_row(line.text)) lines.push_back(kind_ == NodeFile::edges ? without_remarks(line.text) : line.text);
  }
  const size_t rows = lines.size();
  // An id alone on its line may hold spaces or commas.
  if (kind_ == NodeFile::ids) std::erase_if(lines, [&](std::string_view line) { return is_node(trim_cell(line)); });
  delimiter_ = detect_node_delimiter(lines);
  const auto starts_with_node = [&](std::string_view line) {
    return is_node(trim_cell(line.substr(0, line.find(delimiter_))));
  };
  if (lines.size() < rows && std::ranges::none_of(lines, starts_with_node)) delimiter_ = kNoDelimiter;
  if (!options.delimiter) return;
  // The flag was given for the labels or the ids, and the other files need not have the same delimiter.
  const char given = parse_delimiter(*options.delimiter);
  const bool fits = given != kWhiteSpace && !lines.empty() && lines.back().find(given) != std::string_view::npos;
  if (kind_ == NodeFile::labels || kind_ == NodeFile::ids || (fits && delimiter_ != '\t')) delimiter_ = given;
}

void NodeRows::detect_heading(const InputOptions& options, const IsNode& is_node) {
  std::vector<Cells> rows;
  for (size_t at = 0, end = held_.size(); at < end; ++at) {
    if (!holds_row(held_[at].text)) continue;
    line_ = held_[at].number;
    at += split(held_[at].text, at + 1) - 1;
    if (!cells_.empty()) rows.emplace_back(cells_.begin(), cells_.end());
  }
  if (rows.empty()) reject("{}: the file has no rows", reader_.name());

  std::optional<bool> said = options.header;
  for (const std::optional<std::string>& name :
       {options.node_column, options.label_column, trained_.node, trained_.label}) {
    const auto is_named = [&](const std::string& cell) { return fold_name(cell) == fold_name(*name); };
    if (!said && is_node && name && !is_integer(*name) && std::ranges::any_of(rows.front(), is_named)) said = true;
  }
  const NodeHeading heading = detect_node_heading(rows, kind_, said, is_node);
  for (size_t row = 0; row < heading.title_rows + (heading.header ? 1 : 0); ++row) next();
  title_rows_ = static_cast<int64_t>(heading.title_rows);
  if (heading.header) header_ = rows[heading.title_rows];
  width_ = heading.header ? header_.size() : commonest_width(std::span(rows).subspan(heading.title_rows));
}

bool NodeRows::is_comment(std::string_view line) const {
  return kind_ == NodeFile::edges && trim_cell(line).starts_with('#');
}

bool NodeRows::holds_row(std::string_view line) const {
  return line.find_first_not_of(",; \t") != std::string_view::npos && !is_blank(line) && !is_comment(line);
}

const std::string* NodeRows::peek(size_t ahead) {
  while (held_.size() <= ahead) {
    const std::optional<std::string_view> line = reader_.next();
    if (!line) return nullptr;
    held_.push_back({std::string(*line), reader_.line_number()});
  }
  return &held_[ahead].text;
}

bool NodeRows::ready() {
  for (; !held_.empty() || reader_.ready(); held_.pop_front()) {
    if (const std::string* line = peek(0); line == nullptr || holds_row(*line)) return true;
  }
  return false;
}

bool NodeRows::next() {
  for (cells_.clear(); cells_.empty();) {
    std::optional<std::string_view> line;
    if (held_.empty()) {
      line = reader_.next();
      if (!line) return false;
      line_ = reader_.line_number();
    } else {
      line = current_ = std::move(held_.front().text);
      line_ = held_.front().number;
      held_.pop_front();
    }
    if (!holds_row(*line)) {
      comments_ += is_comment(*line) ? 1 : 0;
      continue;
    }
    for (size_t taken = split(*line, 0); taken > 1; --taken) held_.pop_front();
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
      split_plain(line);
    } else {
      lines = split_quoted(line, ahead);
    }
  }
  for (empty_tail_ = 0; !cells_.empty() && cells_.back().empty(); ++empty_tail_) cells_.pop_back();
  return lines;
}

void NodeRows::split_plain(std::string_view line) {
  const bool runs = delimiter_ == kWhiteSpace;
  for (size_t start = 0, end = 0; start <= line.size(); start = ++end) {
    while (end < line.size() && line[end] != delimiter_ && !(runs && line[end] == '\t')) ++end;
    if (end > start || !runs) cells_.push_back(trim_cell(line.substr(start, end - start)));
  }
}

size_t NodeRows::split_quoted(std::string_view line, size_t ahead) {
  const std::string first(line);
  const Dialect dialect{.delimiter = delimiter_, .width = width_};
  const auto lines = [&](size_t offset) {
    if (offset == 0) return &first;
    return dialect.is_csv() ? peek(ahead + offset - 1) : nullptr;
  };
  Row row = parse_row(lines, line_, dialect);
  if (dialect.is_csv() && row.quotes >= Quotes::broken) {
    reject("{}: a quoted cell is not closed properly: {}\nClose it, and double any quote within it.", where(),
           quote(first));
  }
  decoded_ = std::move(row.cells);
  for (const std::string& cell : decoded_) {
    if (!cell.empty() || delimiter_ != kWhiteSpace) cells_.push_back(trim_cell(cell));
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
  for (const std::string& cell : decoded_) cells_.push_back(trim_cell(cell));
}

void NodeRows::expect_width(size_t width) const {
  if (cells_.size() <= width && cells_.size() + empty_tail_ >= width) return;
  reject("{}: this row has {}, but {} {}\nRepair or remove it. The file was read as: {}.", where(),
         count_of(std::ssize(cells_), "cell"), header_.empty() ? "the others have" : "the header has", width,
         description());
}

std::string NodeRows::where() const { return fmt::format("{}:{}", reader_.name(), line_); }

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
  reject("{}: {} has no column {}\nGive a number from 1 to {}{}.", flag, reader_.name(), quote(value), width_,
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
  if (json_) return "JSON Lines, " + reader_.description();
  std::string text = delimiter_ == kNoDelimiter ? "one column" : delimiter_name(delimiter_) + "-separated";
  text += fmt::format(", {}, {}", reader_.description(), header_.empty() ? "no header" : "header");
  if (title_rows_ > 0) text += fmt::format(", {} passed over", count_of(title_rows_, "title row"));
  if (comments_ > 0) text += fmt::format(", {}", count_of(comments_, "comment"));
  return text;
}

}  // namespace lockstep
