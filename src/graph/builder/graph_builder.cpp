#include "graph/builder/graph_builder.h"

#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "data/cells.h"
#include "data/graph/edges/edge_list.h"
#include "graph/builder/adjacency_builder.h"
#include "graph/builder/feature_builder.h"
#include "graph/builder/section_writer.h"

namespace lockstep {
namespace {

void write_json_section(CacheWriter& cache, const Json& value) {
  write_section(cache, value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void write_report(CacheWriter& cache, const std::string& description, const Accounting& accounting) {
  Json columns = Json::array();
  for (const auto& [column, role] : accounting.columns) columns.push_back(Json::array({column, role}));
  write_json_section(cache, {{"description", description}, {"columns", columns}, {"warnings", accounting.warnings}});
}

/// Calls `take` at each edge of `file`, with the number of those before it.
template <typename Take>
int64_t for_each_edge(EdgeList& file, const Log& log, Take take) {
  Progress progress(log, "reading the edges", "B", file.file().bytes_total());
  int64_t rows = 0;
  for (; file.next(); ++rows) {
    take(rows);
    if (rows % 4096 == 0) progress.update(file.file().bytes_read());
  }
  if (rows == 0) reject("{}: the file has a header but no edges", file.file().name());
  return rows;
}

/// Words above the edges, or the `0,1` that pandas writes above a frame with no names.
bool is_like_header(std::string_view source, std::string_view target) {
  return (!is_number(source) && !is_number(target)) || (source == "0" && target == "1");
}

/// Reads the edges into the builders. A first row that could be a heading waits until the rest shows what it is.
class EdgeReader {
 public:
  EdgeReader(const GraphFiles& files, IdCollector& ids, const FeatureBuilder& features)
      : file_(open_edge_list(files.edges, {.form = files.form,
                                           .directed = files.directed,
                                           .bipartite = files.bipartite,
                                           .trained_ends = files.trained ? files.trained->ends : Cells()})),
        ids_(ids),
        features_(features),
        edges_(files.directed),
        target_mark_(files.bipartite ? kSecondKindMark : "") {}

  void read(const Log& log) {
    rows_ = for_each_edge(*file_, log, [&](int64_t before) {
      if (before > 0 || !file_->may_start_with_heading()) return add(file_->source(), file_->target());
      first_ = {std::string(file_->source()), std::string(file_->target())};
      first_waits_ = true;
      expect_rows_for(first_[0], first_[1]);
    });
    add_pending();
    file_->for_each_node([&](std::string_view id, EdgeEnd end) {
      ids_.add(std::string(end == EdgeEnd::target ? target_mark_ : "").append(id));
    });
    warn_of_counts();
  }

  /// After the features have been read. `all_have_features` is true of the nodes in the other rows.
  void settle_first_row(bool all_have_features) {
    if (!first_waits_) return;
    const auto& [source, target] = first_;
    const bool apart = !ids_.contains(source) && !ids_.contains(std::string(target_mark_) + target);
    if (apart && is_like_header(source, target) && rows_ > 1) {
      if (all_have_features) {
        remark_ = "; the first row is a header, since no other row has its cells";
        return;
      }
      // In a file of separate pairs, no row's nodes come again.
      if ((rows_ - 1) * 2 > edge_nodes_) {
        file_->accounting().warn(
            "the first row is read as an edge, but no other row has {} or {}\nIf it is a header, {}.", quote(source),
            quote(target),
            source == "0" ? "put # before it" : "give those names as --source-column and --target-column");
      }
    }
    add(source, target);
    add_pending();
  }

  void write(Node nodes, CacheWriter& cache, const Log& log) {
    const EdgeCounts counts = edges_.write(nodes, [&](IdCode code) { return ids_.node(code); }, cache, log);
    write_section(cache, std::span(&counts, 1));
    write_report(cache, file_->description() + remark_, file_->accounting());
  }

  EdgeList& file() { return *file_; }

 private:
  void expect_rows_for(std::string_view source, std::string_view target) const {
    if (!features_.positional()) return;
    features_.expect_row_for(source, *file_);
    if (target_mark_.empty()) features_.expect_row_for(target, *file_);
  }

  void add(std::string_view source, std::string_view target) {
    expect_rows_for(source, target);
    pending_[count_++] = source;
    (pending_[count_++] = target_mark_) += target;
    if (count_ == pending_.size()) add_pending();
  }

  void add_pending() {
    ids_.prefetch(std::span(pending_).first(count_));
    for (size_t i = 0; i < count_; i += 2) edges_.add(ids_.add(pending_[i]), ids_.add(pending_[i + 1]));
    count_ = 0;
  }

  /// Many benchmarks start with the numbers of nodes and of edges.
  void warn_of_counts() {
    edge_nodes_ = ids_.size();
    const int64_t nodes = parse_integer(first_[0]).value_or(-1);
    const int64_t edges = parse_integer(first_[1]).value_or(-1);
    if (rows_ <= 3 || edges != rows_ - 1 || nodes < edge_nodes_ || nodes > 2 * edge_nodes_) return;
    file_->accounting().warn(
        "the first row, {} {}, is read as an edge, but looks like the numbers of nodes and edges\n"
        "If it is, put # before it.",
        nodes, edges);
  }

  std::unique_ptr<EdgeList> file_;
  IdCollector& ids_;
  const FeatureBuilder& features_;
  AdjacencyBuilder edges_;
  std::string_view target_mark_;
  std::array<std::string, 128> pending_;  ///< Sources and targets in turn, gathered so that they can be prefetched.
  size_t count_ = 0;
  int64_t rows_ = 0;
  int64_t edge_nodes_ = 0;  ///< In the rows after the first.
  std::array<std::string, 2> first_;
  bool first_waits_ = false;
  std::string remark_;
};

}  // namespace

void write_graph(const GraphFiles& files, CacheWriter& cache, const Log& log) {
  IdCollector ids;
  FeatureBuilder features(files.features);
  EdgeReader edges(files, ids, features);
  edges.read(log);
  features.copy({.form = files.form,
                 .is_node = [&](std::string_view id) { return ids.contains(id); },
                 .labels = files.labels,
                 .holds_labels = files.features_hold_labels,
                 .trained = files.trained ? files.trained->features : std::nullopt,
                 .numbers_only = files.numbers_only},
                ids, cache, log);
  edges.settle_first_row(!files.numbers_only && features.rows() == ids.size());
  if (const auto alike = ids.find_look_alikes()) {
    edges.file().accounting().warn(
        "the ids {} and {} differ only in letter case or Unicode form, and are two nodes\n"
        "If they are one, spell it one way in the edges and the features.",
        quote(bare_id(alike->first)), quote(bare_id(alike->second)));
  }

  const Node nodes = ids.number(cache);
  features.write_rows(ids, nodes, cache);
  write_section(cache, std::array{features.width()});
  write_report(cache, features.description(), features.accounting());
  const GraphSchema schema{.bipartite = files.bipartite,
                           .ends = edges.file().ends(),
                           .features = files.numbers_only ? std::nullopt : features.schema()};
  write_json_section(cache, schema.to_json());
  edges.write(nodes, cache, log);
}

void write_other_edges(const Graph& graph, const std::filesystem::path& path, const InputOptions& form,
                       CacheWriter& cache, const Log& log) {
  const GraphSchema& schema = graph.schema();
  const std::unique_ptr<EdgeList> file = open_edge_list(
      path, {.form = form, .directed = graph.directed(), .bipartite = schema.bipartite, .trained_ends = schema.ends});
  const auto reject_node = [&](std::string_view id) {
    reject("{}: node {} is not in the graph that the model was trained on\n{}", file->where(), quote(id),
           graph.features().width > 0 ? "Pass --features too, with a row for every node, the new ones included."
                                      : "Train again with its edges. Only a model with --features can take new nodes.");
  };
  AdjacencyBuilder edges(graph.directed());
  std::string remark;
  for_each_edge(*file, log, [&](int64_t before) {
    const std::optional<Node> source = graph.ids().find(file->source());
    const std::optional<Node> target = schema.bipartite
                                           ? graph.ids().find(std::string(kSecondKindMark).append(file->target()))
                                           : graph.ids().find(file->target());
    if (before == 0 && !source && !target && file->may_start_with_heading() &&
        is_like_header(file->source(), file->target())) {
      remark = "; the first row is a header, since its cells are no nodes";
      return;
    }
    if (!source || !target) reject_node(source ? file->target() : file->source());
    edges.add(static_cast<IdCode>(*source), static_cast<IdCode>(*target));
  });
  const EdgeCounts counts = edges.write(graph.size(), [](IdCode code) { return static_cast<Node>(code); }, cache, log);
  if (!remark.empty() && counts.edges + counts.self_loops == 0) {
    reject("{}: the file has a header but no edges", path.string());
  }
  write_section(cache, std::span(&counts, 1));
  write_report(cache, file->description() + remark, file->accounting());
}

void show_report(std::span<const char> section, const std::filesystem::path& file, const Log& log) {
  if (log.style() == Log::Style::silent) return;
  const Json report = Json::parse(section.begin(), section.end());
  Accounting accounting{.warnings = report.at("warnings")};
  for (const Json& entry : report.at("columns")) accounting.used(entry.at(0), entry.at(1).get<std::string>());
  log.note("{}: {}", file.string(), report.at("description").get<std::string>());
  accounting.report(file.string(), log);
}

}  // namespace lockstep
