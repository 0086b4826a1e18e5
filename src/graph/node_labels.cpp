#include "graph/node_labels.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/error.h"
#include "data/cells.h"

namespace lockstep {
namespace {

constexpr int32_t kNone = -1;

/// One file's rows, as a node and the names of its labels.
class LabelRows {
 public:
  LabelRows(const std::filesystem::path& path, const NodeIds& ids, const InputOptions& options,
            const NodeColumns& trained)
      : rows_(
            path, NodeFile::labels, options, [&](std::string_view id) { return ids.find(id).has_value(); }, trained),
        ids_(ids),
        multi_label_(options.multi_label),
        node_column_(rows_.node_column(options)),
        label_column_(choose_label_column(options)) {}

  bool next() {
    if (!rows_.next()) return false;
    if (label_column_) rows_.expect_width(rows_.width());
    read_node();
    read_labels();
    return true;
  }

  Node node() const { return node_; }
  const std::vector<std::string>& labels() const { return labels_; }
  bool saw_list() const { return saw_list_; }
  const NodeRows& rows() const { return rows_; }

  std::string description() const {
    return fmt::format("{}: {}; nodes in {}, labels in {}", rows_.file().name(), rows_.description(),
                       rows_.column_name(node_column_), label_column_ ? rows_.column_name(*label_column_) : "the rest");
  }

 private:
  /// Nothing where every cell after the node is a label.
  std::optional<size_t> choose_label_column(const InputOptions& options) const {
    const std::string& name = rows_.file().name();
    if (options.label_column) {
      const size_t column = rows_.column("--label-column", *options.label_column);
      if (column == node_column_) reject("--label-column: {} of {} holds the nodes", rows_.column_name(column), name);
      return column;
    }
    if (const std::optional<size_t> trained = rows_.trained_label_column(); trained && *trained != node_column_) {
      return trained;
    }
    if (rows_.width() < 2) reject("{}: the rows have one cell, where a node and its label were expected", name);
    if (multi_label_ && rows_.header().empty() && node_column_ == 0) return std::nullopt;
    if (rows_.width() == 2) return 1 - node_column_;
    const std::optional<size_t> known = find_node_column(rows_.header(), NodeRole::label);
    if (known && *known != node_column_) return known;
    reject("{}: the rows have {} cells, and nothing says which is the label\nName it with --label-column{}.", name,
           rows_.width(), rows_.header().empty() ? ", or give --multi-label if all after the node are labels" : "");
  }

  void read_node() {
    const std::string_view id = rows_.cell(node_column_);
    const std::optional<Node> node = ids_.find(id);
    if (!node) {
      const bool first = node_ == kNone && rows_.header().empty();
      reject(
          "{}: node {} occurs in neither the edges nor the features, which have ids such as {}\n"
          "Add it there, or remove this row.{}",
          rows_.where(), quote(id), quote(ids_.id(ids_.size() / 2)),
          first ? " If the row is a header, give --header; if the node is in another column, --node-column." : "");
    }
    node_ = *node;
  }

  void read_labels() {
    labels_.clear();
    if (label_column_ || rows_.cells().size() <= 2) return read_cell(rows_.cell(label_column_.value_or(1)));
    for (const std::string_view cell : rows_.cells().subspan(1)) {
      if (std::ranges::count(labels_, cell) > 0) {
        reject("{}: the label {} occurs twice in this row\nList the labels that a node has, not a 0 or 1 for each.",
               rows_.where(), quote(cell));
      }
      if (!cell.empty()) read_cell(cell);
    }
  }

  void read_cell(std::string_view cell) {
    if (cell.empty()) reject("{}: this row has no label\nGive it one, or remove it.", rows_.where());
    std::optional<std::vector<std::string>> list = parse_label_list(cell);
    saw_list_ |= list.has_value();
    if (!list && multi_label_) list = split_at_commas(cell);
    if (list) {
      labels_.insert(labels_.end(), list->begin(), list->end());
    } else {
      labels_.emplace_back(cell);
    }
  }

  NodeRows rows_;
  const NodeIds& ids_;
  bool multi_label_;
  size_t node_column_;
  std::optional<size_t> label_column_;
  Node node_ = kNone;
  std::vector<std::string> labels_;
  bool saw_list_ = false;
};

/// Merges rows into examples.
class LabelCollector {
 public:
  LabelCollector(const NodeIds& ids, bool multi_label) : ids_(ids), example_of_(ids.size(), kNone) {
    result_.several_labels = multi_label;
  }

  void read(LabelRows file) {
    const int64_t rows_before = result_.rows;
    for (; file.next(); ++result_.rows) add(file);
    if (result_.rows == rows_before) reject("{}: the file has a header but no rows", file.rows().file().name());
    result_.descriptions.push_back(file.description());
  }

  NodeLabels finish() {
    std::ranges::sort(pairs_);
    pairs_.erase(std::ranges::unique(pairs_).begin(), pairs_.end());
    result_.starts.resize(result_.nodes.size() + 1);
    result_.values.reserve(pairs_.size());
    for (const auto& [example, label] : pairs_) {
      ++result_.starts[example + 1];
      result_.values.push_back(label);
    }
    std::partial_sum(result_.starts.begin(), result_.starts.end(), result_.starts.begin());
    return std::move(result_);
  }

 private:
  void add(const LabelRows& row) {
    result_.several_labels |= row.saw_list();
    int32_t& example = example_of_[row.node()];
    if (example == kNone) {
      example = static_cast<int32_t>(result_.nodes.size());
      result_.nodes.push_back(row.node());
    } else if (!result_.several_labels) {
      // So far each example has one pair.
      const std::string& earlier = result_.labels[pairs_[example].second].name;
      if (earlier == row.labels().front()) return;
      reject(
          "{}: node {} has the label {} here, and {} in an earlier row\n"
          "Give --multi-label if a node can have several labels, or else remove one of the rows.",
          row.rows().where(), quote(ids_.id(row.node())), quote(row.labels().front()), quote(earlier));
    }
    for (const std::string& name : row.labels()) {
      const auto [entry, is_new] = label_of_.try_emplace(name, static_cast<int32_t>(label_of_.size()));
      if (is_new) result_.labels.push_back({name, row.rows().where()});
      pairs_.emplace_back(example, entry->second);
    }
  }

  const NodeIds& ids_;
  std::vector<int32_t> example_of_;  ///< [nodes]
  std::unordered_map<std::string, int32_t> label_of_;
  std::vector<std::pair<int32_t, int32_t>> pairs_;  ///< (example, label)
  NodeLabels result_;
};

}  // namespace

NodeLabels read_node_labels(std::span<const std::filesystem::path> files, const NodeIds& ids,
                            const InputOptions& options, const NodeColumns& trained) {
  LabelCollector collector(ids, options.multi_label);
  for (const std::filesystem::path& file : files) collector.read(LabelRows(file, ids, options, trained));
  return collector.finish();
}

}  // namespace lockstep
