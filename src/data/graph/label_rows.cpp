#include "data/graph/label_rows.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/cells.h"
#include "data/table/labels/label_lists.h"

namespace lockstep {

LabelRows::LabelRows(const std::filesystem::path& path, const InputOptions& options, const IsNode& is_node,
                     const NodeColumns& trained)
    : rows_(open_node_file(path, NodeFile::labels, options), NodeFile::labels, options, is_node,
            {options.node_column, options.label_column, trained.node, trained.label}),
      is_node_(is_node),
      multi_label_(options.multi_label),
      single_label_(options.single_label),
      missing_(options.missing_labels) {
  if (options.node_column) node_column_ = rows_.column("--node-column", *options.node_column);
  label_columns_ = stated_label_columns(options, trained);
  std::vector<size_t> not_nodes = label_columns_;
  if (not_nodes.empty() && rows_.width() == 2 && !rows_.header().empty() && rows_.header()[0].empty()) not_nodes = {1};
  if (const auto known = find_node_column(rows_.header(), NodeRole::label); known && not_nodes.empty()) {
    not_nodes = {*known};
  }
  if (!options.node_column) node_column_ = choose_node_column(rows_, trained.node, not_nodes, is_node, accounting_);
  if (std::ranges::count(label_columns_, node_column_) > 0) {
    if (options.label_column) {
      reject("--label-column: {} of {} holds the nodes\nName theirs with --node-column.",
             rows_.column_name(node_column_), rows_.file().name());
    }
    label_columns_.clear();
  }
  if (label_columns_.empty()) label_columns_ = guess_label_columns();
  detect_multi_hot();
}

std::vector<size_t> LabelRows::stated_label_columns(const InputOptions& options, const NodeColumns& trained) const {
  const std::optional<std::string>& given = options.label_column ? options.label_column : trained.label;
  if (!given) return {};
  if (const std::optional<size_t> column = rows_.find_column(given)) return {*column};
  std::vector<size_t> columns;
  for (const std::string& name : split_at_commas(*given)) {
    if (!options.label_column && !rows_.find_column(name)) return {};
    columns.push_back(rows_.column("--label-column", name));
  }
  return columns;
}

std::vector<size_t> LabelRows::guess_label_columns() {
  const std::string& name = rows_.file().name();
  const Cells& header = rows_.header();
  const size_t width = rows_.width();
  if (width < 2) reject("{}: the rows have one cell, where a node and its label were expected", name);
  if (multi_label_ && header.empty() && node_column_ == 0) return {};
  if (width == 2) return {1 - node_column_};
  if (header.empty() && node_column_ == 0 && ends_in_classes(rows_.sample(), width)) return {width - 1};
  if (width == 3 && node_column_ > 0 && !header.empty() && is_index_name(header[0])) return {3 - node_column_};

  std::vector<size_t> known;
  for (size_t at = 0; at < header.size(); ++at) {
    if (at != node_column_ && is_name_for(header[at], NodeRole::label)) known.push_back(at);
  }
  if (known.empty()) {
    reject("{}: the rows have {} cells, and nothing says which is the label\nName it with --label-column{}.", name,
           width, header.empty() ? ", or give --multi-label if all after the node are labels" : "");
  }
  const auto plain = std::ranges::find_if(known, [&](size_t at) { return is_plain_label_name(header[at]); });
  const size_t chosen = plain != known.end() ? *plain : known[0];
  // Gephi's "Label" is what a node is called.
  std::set<std::string_view> distinct;
  for (const Row& row : rows_.sample()) distinct.insert(cell_of(row, chosen));
  if (distinct.size() >= 10 && distinct.size() == rows_.sample().size() && std::ranges::none_of(distinct, is_number) &&
      !multi_label_ && !distinct.begin()->starts_with('[')) {
    reject("{}: {} differs in every row, so it holds names and not classes\nName the labels with --label-column.", name,
           rows_.column_name(chosen));
  }
  if (known.size() > 1 && plain != known.begin()) {
    accounting_.warn("the labels are taken from {}, though {} could hold them too\nChoose with --label-column.",
                     rows_.column_name(chosen), rows_.column_name(known[chosen == known[0] ? 1 : 0]));
  }
  return {chosen};
}

/// Lists that all have one length, and only zeros and ones, would as sets of labels leave nothing to learn.
void LabelRows::detect_multi_hot() {
  if (label_columns_.size() > 1) {
    for (const size_t at : label_columns_) {
      flag_names_.push_back(rows_.header().empty() ? std::to_string(at + 1) : rows_.header()[at]);
    }
    return;
  }
  size_t length = 0;
  for (const Row& row : rows_.sample()) {
    const std::string_view cell = cell_of(row, label_columns_.empty() ? 1 : label_columns_[0]);
    if (cell.empty()) continue;
    const Cells list = parse_labels(cell).value_or(Cells());
    const auto is_flag = [](const std::string& item) { return parse_bit(item).has_value(); };
    if (list.size() < 2 || (length > 0 && list.size() != length) || !std::ranges::all_of(list, is_flag)) return;
    length = list.size();
  }
  for (size_t place = 0; place < length; ++place) flag_names_.push_back(std::to_string(place));
}

bool LabelRows::next() {
  while (rows_.next()) {
    // An editor may have taken the tab from the end of a row with no label.
    const bool label_cut = label_columns_ == std::vector{rows_.width() - 1} && rows_.has_width(rows_.width() - 1) &&
                           is_node_ && is_node_(node());
    if (!label_columns_.empty() && !label_cut) rows_.expect_width(rows_.width());
    if (read_labels()) return true;
    accounting_.leave_out("with no label");
  }
  return false;
}

bool LabelRows::read_labels() {
  labels_.clear();
  if (label_columns_.size() > 1) {
    Cells flags;
    for (const size_t column : label_columns_) flags.emplace_back(rows_.cell(column));
    const auto is_missing = [&](const std::string& flag) { return flag.empty() || missing_.contains(flag); };
    return !std::ranges::all_of(flags, is_missing) && read_flags(flags);
  }
  if (!label_columns_.empty()) return read_cell(rows_.cell(label_columns_[0]));
  bool labelled = false;
  for (const std::string_view cell : rows_.cells().subspan(1)) {
    if (std::ranges::count(labels_, cell) > 0) {
      reject(
          "{}: the label {} occurs twice in this row\n"
          "List the labels that a node has, not a 0 or 1 for each; or list such columns in --label-column.",
          rows_.where(), quote(cell));
    }
    labelled |= read_cell(cell);
  }
  return labelled;
}

bool LabelRows::read_cell(std::string_view cell) {
  if (cell.empty() || missing_.contains(cell)) return false;
  std::optional<Cells> list = single_label_ ? std::nullopt : parse_labels(cell);
  if (!flag_names_.empty()) return read_flags(list.value_or(Cells()));
  saw_list_ |= list.has_value();
  if (!list) list = multi_label_ ? split_at_commas(cell) : Cells{std::string(cell)};
  const size_t missing = std::erase_if(*list, [&](const std::string& label) { return missing_.contains(label); });
  labels_.insert(labels_.end(), list->begin(), list->end());
  return missing == 0 || !list->empty();
}

bool LabelRows::read_flags(std::span<const std::string> flags) {
  saw_list_ = true;
  if (flags.size() != flag_names_.size()) {
    reject("{}: expected a list of {} zeros and ones, as in the first rows", rows_.where(), flag_names_.size());
  }
  for (size_t i = 0; i < flags.size(); ++i) {
    const std::optional<bool> flag = flags[i].empty() ? false : parse_bit(flags[i]);
    if (!flag) reject("{}: found {} for the label {}, expected 0 or 1", rows_.where(), quote(flags[i]), flag_names_[i]);
    if (*flag) labels_.push_back(flag_names_[i]);
  }
  return true;
}

LabelColumns LabelRows::label_columns() const {
  LabelColumns columns{.positions = label_columns_, .width = rows_.width()};
  for (const size_t at : label_columns_) {
    if (!rows_.header().empty()) columns.names.push_back(rows_.header()[at]);
  }
  return columns;
}

NodeColumns LabelRows::named_columns() const {
  const auto name_of = [&](size_t column) -> std::optional<std::string> {
    const std::string name = rows_.names()[column];
    return name.empty() || is_integer(name) ? std::nullopt : std::optional(name);
  };
  return {.node = name_of(node_column_),
          .label = label_columns_.size() == 1 ? name_of(label_columns_[0]) : std::nullopt};
}

std::string LabelRows::description() const {
  Cells columns;
  for (const size_t at : label_columns_) columns.push_back(rows_.column_name(at));
  return fmt::format("{}: {}; nodes in {}, labels in {}", rows_.file().name(), rows_.description(),
                     rows_.column_name(node_column_), columns.empty() ? "the rest" : list_names(columns));
}

Accounting LabelRows::accounting() const {
  std::vector<std::string_view> roles(rows_.width(), label_columns_.empty() ? "label" : "");
  for (const size_t at : label_columns_) roles[at] = "label";
  roles[node_column_] = "node";
  Accounting accounting = accounting_;
  rows_.account(roles, accounting);
  return accounting;
}

}  // namespace lockstep
