#include "graph/node_labels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/numbers.h"

namespace lockstep {
namespace {

constexpr int32_t kNone = -1;

Node node_of(const LabelRows& row, const NodeIds& ids, bool first) {
  if (const std::optional<Node> node = ids.find(row.node())) return *node;
  const bool headless = row.rows().header().empty();
  reject(
      "{}: node {} occurs in neither the edges nor the features, which have ids such as {}\n"
      "Spell it as they do, or add it there.{}{}",
      row.rows().where(), quote(row.node()), quote(bare_id(ids.id(ids.size() / 2))),
      first && headless ? " If the row is a header, give --header." : "",
      ids.find(std::string(kSecondKindMark).append(row.node()))
          ? " Under --bipartite, a labelled node is of the kind of --source-column."
      : first ? " If the node is in another column, give --node-column."
              : "");
}

/// The columns of a node table that are among the graph's features are accounted for there.
void mark_features_in(Accounting& accounting, const LabelRows& file, const Graph& graph) {
  const std::optional<FeatureSchema>& schema = graph.schema().features;
  if (!schema) return;
  const Cells names = file.rows().names();
  std::set<std::string> features;
  for (const FeatureColumn& column : schema->columns) {
    const bool in_place = names.size() == schema->file_width && names[column.position] == column.name;
    if (in_place || !column.name.empty()) features.insert(column_title(column.name, column.position + 1));
  }
  for (auto& [column, role] : accounting.columns) {
    if (role == Accounting::kUnused && features.contains(column)) role = "in the features";
  }
}

/// Merges rows into examples.
class LabelCollector {
 public:
  LabelCollector(const NodeIds& ids, bool multi_label) : ids_(ids), example_of_(ids.size(), kNone) {
    result_.several_labels = multi_label;
  }

  void read(LabelRows& file) {
    const int64_t rows_before = result_.rows;
    for (; file.next(); ++result_.rows) add(file, node_of(file, ids_, result_.rows == rows_before));
    if (result_.rows == rows_before) {
      reject("{}: {}", file.rows().file().name(),
             file.accounting().left_out.empty() ? "the file has a header but no rows" : "no row has a label");
    }
    if (rows_before == 0) result_.columns = file.named_columns();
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
  void add(const LabelRows& row, Node node) {
    result_.several_labels |= row.saw_list();
    int32_t& example = example_of_[node];
    if (example == kNone) {
      example = static_cast<int32_t>(result_.nodes.size());
      result_.nodes.push_back(node);
    } else if (!result_.several_labels) {
      // So far each example has one pair.
      const std::string& earlier = result_.labels[pairs_[example].second].name;
      if (earlier == row.labels().front()) return;
      reject(
          "{}: node {} has the label {} here, and {} in an earlier row\n"
          "Give --multi-label if a node can have several labels, or else remove one of the rows.",
          row.rows().where(), quote(ids_.id(node)), quote(row.labels().front()), quote(earlier));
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

LabelCounts NodeLabels::counts() const {
  std::vector<int64_t> uses(labels.size());
  for (const int32_t label : values) ++uses[label];
  LabelCounts counts;
  for (size_t label = 0; label < labels.size(); ++label) counts[labels[label].name] = uses[label];
  return counts;
}

LabelColumns find_label_columns(const std::filesystem::path& file, const InputOptions& options) {
  LabelColumns by_flag{.names = options.label_column ? Cells{*options.label_column} : Cells()};
  if (std::error_code error; !std::filesystem::is_regular_file(file, error)) return by_flag;
  try {
    return LabelRows(file, options, {}).label_columns();
  } catch (const InputError&) {
    return by_flag;  // With the graph's nodes to go by, the file may read well; if not, that reading will say why.
  }
}

NodeLabels read_node_labels(std::span<const std::filesystem::path> files, const Graph& graph,
                            const InputOptions& options, const Log& log, const NodeColumns& trained) {
  LabelCollector collector(graph.ids(), options.multi_label);
  Cells unused;
  for (const std::filesystem::path& path : files) {
    LabelRows file(path, options, [&](std::string_view id) { return graph.ids().find(id).has_value(); }, trained);
    collector.read(file);
    Accounting accounting = file.accounting();
    mark_features_in(accounting, file, graph);
    log.note("{}", file.description());
    accounting.report(file.rows().file().name(), log);
    unused.clear();
    for (const auto& [column, role] : accounting.columns) {
      if (role == Accounting::kUnused) unused.push_back(column);
    }
  }
  NodeLabels labels = collector.finish();
  labels.unused = std::move(unused);
  return labels;
}

std::optional<std::string> find_label_among_features(const NodeLabels& labels, const Graph& graph) {
  constexpr size_t kNodesThatShowIt = 20;
  const std::optional<FeatureSchema>& schema = graph.schema().features;
  if (!schema || labels.several_labels || labels.nodes.size() < kNodesThatShowIt) return std::nullopt;
  size_t first = 0;
  for (const FeatureColumn& column : schema->columns) {
    const auto equals_label = [&](size_t example) {
      const std::span<const float> row = graph.features().dense(labels.nodes[example]);
      const std::string& label = labels.labels[labels.values[example]].name;
      if (row.empty()) return false;
      if (column.numbers > 0) return row[first] == static_cast<float>(parse_number(label).value_or(NAN));
      const auto found = std::ranges::lower_bound(column.categories, label);
      return found != column.categories.end() && *found == label &&
             row[first + (found - column.categories.begin())] == 1;
    };
    if (std::ranges::all_of(std::views::iota(size_t{0}, labels.nodes.size()), equals_label)) {
      return column_title(column.name, column.position + 1);
    }
    first += column.width();
  }
  return std::nullopt;
}

}  // namespace lockstep
