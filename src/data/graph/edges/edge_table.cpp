// A table with a row for each edge: which two columns are its ends, and what casts doubt on that.

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "data/graph/edges/edge_list.h"

namespace lockstep {
namespace {

// clang-format off
/// The last word in the name of a column that describes the edge itself.
constexpr auto kEdgeWords = std::to_array<std::string_view>(
    {"edge", "edges", "eid", "link", "row", "relationship", "rel", "transaction", "tx", "txn", "transfer", "call",
     "interaction", "date", "time", "timestamp", "datetime"});
/// Words that tell the part that a node plays in an edge, and not its kind.
constexpr auto kPartWords = std::to_array<std::string_view>(
    {"source", "src", "from", "head", "start", "target", "tgt", "dst", "dest", "destination", "to", "tail", "end",
     "node", "vertex", "id", "left", "right", "first", "second", "friend", "neighbor", "neighbour", "contact", "follows",
     "follower", "parent", "other", "related", "partner", "subject", "object", "起点", "终点"});
constexpr auto kFromWords = std::to_array<std::string_view>({"source", "src", "from", "sender"});
constexpr auto kToWords = std::to_array<std::string_view>(
    {"target", "tgt", "dst", "dest", "destination", "to", "receiver", "recipient"});
// clang-format on

constexpr std::string_view kNameTheEnds = "Name an edge's ends with --source-column and --target-column.";
constexpr size_t kRowsThatShowCounter = 10;

struct Ends {
  size_t source = 0;
  size_t target = 1;
  bool named = false;  ///< By flags or by the header, and not by their places.
};

bool has_word(std::string_view name, std::span<const std::string_view> words) {
  return std::ranges::any_of(words_of(name), [&](const std::string& word) { return std::ranges::count(words, word); });
}

bool describes_edge(std::string_view name) {
  const Cells words = words_of(name);
  return is_index_name(name) || has_role(name, Role::id) || fold_name(name) == "edgeid" ||
         (!words.empty() && std::ranges::count(kEdgeWords, words.back()) > 0);
}

/// The columns of names such as `from_account` and `to_account`.
std::optional<Ends> find_prefixed_ends(const Cells& header) {
  const auto source = std::ranges::find_if(header, [](const std::string& name) { return has_word(name, kFromWords); });
  const auto target = std::ranges::find_if(header, [](const std::string& name) { return has_word(name, kToWords); });
  if (source == header.end() || target == header.end() || source == target) return std::nullopt;
  return Ends{static_cast<size_t>(source - header.begin()), static_cast<size_t>(target - header.begin()), true};
}

Ends usual_ends(const NodeRows& rows, const EdgeRequest& request) {
  const Cells& header = rows.header();
  if (request.trained_ends.size() == 2) {
    const std::optional<size_t> source = rows.find_column(request.trained_ends[0]);
    const std::optional<size_t> target = rows.find_column(request.trained_ends[1]);
    if (source && target && source != target) return {*source, *target, true};
  }
  const std::optional<size_t> source = find_node_column(header, NodeRole::source);
  const std::optional<size_t> target = find_node_column(header, NodeRole::target);
  if (source && target) return {*source, *target, true};
  if (const auto pair = find_paired_columns(header); pair && (pair->second == 1 || describes_edge(header[0]))) {
    return {pair->first, pair->second, true};
  }
  size_t first = 0;
  while (first + 2 < header.size() && describes_edge(header[first]) &&
         (first == 0 || !is_node_id_name(header[first]))) {
    ++first;
  }
  const std::optional<Ends> prefixed = first > 0 ? find_prefixed_ends(header) : std::nullopt;
  return prefixed.value_or(Ends{first, first + 1});
}

Ends choose_ends(const NodeRows& rows, const EdgeRequest& request) {
  const InputOptions& form = request.form;
  const Ends usual = usual_ends(rows, request);
  if (!form.source_column && !form.target_column) return usual;
  Ends ends{.named = true};
  if (form.source_column) ends.source = rows.column("--source-column", *form.source_column);
  if (form.target_column) ends.target = rows.column("--target-column", *form.target_column);
  if (!form.source_column) ends.source = ends.target == usual.source ? usual.target : usual.source;
  if (!form.target_column) ends.target = ends.source == usual.target ? usual.source : usual.target;
  if (ends.source == ends.target) {
    reject("--source-column and --target-column both give {} of {}\nAn edge has two ends.",
           rows.column_name(ends.source), rows.file().name());
  }
  return ends;
}

std::set<std::string_view> values_in(const NodeRows& rows, size_t column) {
  std::set<std::string_view> values;
  for (const Row& row : rows.sample()) values.insert(cell_of(row, column));
  return values;
}

bool overlap(const std::set<std::string_view>& some, const std::set<std::string_view>& others) {
  return std::ranges::any_of(some, [&](std::string_view value) { return others.contains(value); });
}

/// Why ends that were taken by their places may be the wrong columns; empty if nothing says so.
std::string doubt_about(const Ends& ends, const NodeRows& rows) {
  constexpr size_t kWiderThanEdges = 20;
  if (ends.named || rows.width() <= ends.target + 1) return "";
  const auto could_be = [&](size_t source, size_t target) {
    return fmt::format("{} and {} could be the ends", rows.column_name(source), rows.column_name(target));
  };
  if (const auto pair = find_paired_columns(rows.header())) return could_be(pair->first, pair->second);
  if (const auto other = find_prefixed_ends(rows.header());
      other && std::max(other->source, other->target) > ends.target) {
    return could_be(other->source, other->target);
  }
  if (rows.width() >= kWiderThanEdges && std::ranges::all_of(values_in(rows, rows.width() - 1), is_number)) {
    return "the table is as wide as a matrix, which would have to be square";
  }
  const std::set<std::string_view> sources = values_in(rows, ends.source);
  const std::set<std::string_view> targets = values_in(rows, ends.target);
  const std::set<std::string_view> next = values_in(rows, ends.target + 1);
  // As in a knowledge graph's triples, where the middle column is the relation.
  if (!overlap(sources, targets) && overlap(sources, next) &&
      (!std::ranges::all_of(next, is_number) ||
       (!std::ranges::any_of(targets, is_number) && next.size() > targets.size()))) {
    return could_be(ends.source, ends.target + 1);
  }
  const bool counter = sources.size() >= kRowsThatShowCounter && sources.size() == rows.sample().size();
  return counter && overlap(targets, next) ? could_be(ends.target, ends.target + 1) : "";
}

/// Whether the header names two kinds of thing, as `user_id,item_id` does, and their ids may meet.
bool mixes_two_kinds(const Ends& ends, const NodeRows& rows) {
  if (rows.header().size() <= std::max(ends.source, ends.target)) return false;
  const Cells names{rows.header()[ends.source], rows.header()[ends.target]};
  const auto tells_kind = [](const std::string& name) {
    return name.size() > 2 && !words_of(name).empty() && !has_word(name, kPartWords) &&
           !is_name_for(name, NodeRole::source) && !is_name_for(name, NodeRole::target);
  };
  const Cells words = words_of(names[0]);
  const std::vector<std::string_view> source_words(words.begin(), words.end());
  if (!std::ranges::all_of(names, tells_kind) || find_paired_columns(names) || has_word(names[1], source_words)) {
    return false;
  }
  const std::set<std::string_view> sources = values_in(rows, ends.source);
  const std::set<std::string_view> targets = values_in(rows, ends.target);
  const bool numbered = std::ranges::any_of(sources, is_integer) && std::ranges::any_of(targets, is_integer);
  return overlap(sources, targets) || (numbered && !rows.sample_is_whole());
}

class EdgeTable final : public EdgeList {
 public:
  EdgeTable(NodeRows rows, const EdgeRequest& request)
      : rows_(std::move(rows)), ends_(choose_ends(rows_, request)), header_said_(request.form.header.has_value()) {
    if (rows_.width() < 2) return;
    std::vector<std::string_view> roles(rows_.width());
    if (ends_.source > 0 && !rows_.header().empty() && is_node_id_name(rows_.header()[0]))
      roles[0] = Accounting::kHarmless;
    roles[ends_.source] = "source";
    roles[ends_.target] = "target";
    rows_.account(roles, accounting());
    const std::string source = rows_.column_name(ends_.source);
    const std::string target = rows_.column_name(ends_.target);
    if (const std::string doubt = doubt_about(ends_, rows_); !doubt.empty()) {
      accounting().warn("edges are read from {} to {}, but {}\n{}", source, target, doubt, kNameTheEnds);
    } else if (!request.bipartite && mixes_two_kinds(ends_, rows_)) {
      accounting().warn(
          "{} and {} look like two kinds of node, yet the same id in both is one node\n"
          "Pass --bipartite to keep them apart.",
          source, target);
    }
  }

  bool next() override {
    if (!rows_.next()) return false;
    if (rows_.width() < 2) {
      reject("{}: found {} alone, where an edge has two nodes\nPut a space, a tab or a comma between them.", where(),
             quote(rows_.cell(0)));
    }
    rows_.expect_width(rows_.width(),
                       "Give each edge a row, as adjacency lists do not, and put # before a row that is no edge.");
    set_edge(rows_.cell(ends_.source), rows_.cell(ends_.target));
    if (source().empty() || target().empty()) reject("{}: this edge lacks a node\nRepair or remove it.", where());
    if (rows_.is_json() && (is_list(source()) || is_list(target()))) {
      reject("{}: found a list, where an edge has one node at each end\nWrite an object for each edge.", where());
    }
    return true;
  }

  bool may_start_with_heading() const override { return rows_.header().empty() && !header_said_; }

  Cells ends() const override {
    const auto name_of = [&](size_t column) {
      const std::string name = column < rows_.header().size() ? rows_.header()[column] : "";
      return name.empty() || is_integer(name) ? std::to_string(column + 1) : name;
    };
    const Cells ends{name_of(ends_.source), name_of(ends_.target)};
    return ends_.named || std::ranges::none_of(ends, is_integer) ? ends : Cells();
  }

  const LineReader& file() const override { return rows_.file(); }
  std::string where() const override { return rows_.where(); }
  std::string description() const override {
    std::string text = fmt::format("{}; edges from {} to {}", rows_.description(), rows_.column_name(ends_.source),
                                   rows_.column_name(ends_.target));
    if (rows_.width() > 2)
      text += "; " + count_of(static_cast<int64_t>(rows_.width()) - 2, "other column") + " ignored";
    return text;
  }

 private:
  static bool is_list(std::string_view cell) { return cell.starts_with('[') && Json::accept(cell); }

  NodeRows rows_;
  Ends ends_;
  bool header_said_;
};

}  // namespace

std::unique_ptr<EdgeList> open_edge_table(NodeRows& rows, const EdgeRequest& request) {
  return std::make_unique<EdgeTable>(std::move(rows), request);
}

}  // namespace lockstep
