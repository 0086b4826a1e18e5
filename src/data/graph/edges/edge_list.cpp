#include "data/graph/edges/edge_list.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "data/cells.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

/// A form that would pass for a table of words. It is told by the start of one of its first lines.
struct ForeignForm {
  std::string_view start;  ///< Folded, as names are.
  std::string_view name;
  std::string_view reader;  ///< NetworkX's
};

constexpr auto kForeignForms = std::to_array<ForeignForm>({
    {"<?xml_", "XML, such as GraphML or GEXF", "read_graphml"},
    {"<graphml", "GraphML", "read_graphml"},
    {"<gexf", "GEXF", "read_gexf"},
    {"graph_[", "GML", "read_gml"},
    {"creator_\"", "GML", "read_gml"},
    {"*vertices", "Pajek's format", "read_pajek"},
    {"*network", "Pajek's format", "read_pajek"},
    {"leda.graph", "LEDA's format", "read_leda"},
});

void refuse_foreign_form(Lookahead& lines) {
  constexpr size_t kLinesExamined = 3;
  constexpr size_t kBytesExamined = 80;
  for (size_t at = 0; at < kLinesExamined && lines.peek(at) != nullptr; ++at) {
    std::string line = fold_name(lines.peek(at)->substr(0, kBytesExamined));
    if (line == "graph" && lines.peek(at + 1) != nullptr) line += '_' + fold_name(*lines.peek(at + 1));
    const auto opens = [&](const ForeignForm& form) { return line.starts_with(form.start); };
    const auto* form = std::ranges::find_if(kForeignForms, opens);
    const bool dot = line.ends_with('{') && (line.starts_with("graph") || line.find("digraph") < 8);
    if (form == kForeignForms.end() && !dot) continue;
    reject("{}: this is {}, which is not read\nMake an edge list of it, as with NetworkX's {} and write_edgelist.",
           lines.name(), dot ? "Graphviz's DOT" : form->name, dot ? "nx_pydot.read_dot" : form->reader);
  }
}

}  // namespace

std::unique_ptr<EdgeList> open_edge_list(const std::filesystem::path& path, const EdgeRequest& request) {
  const InputOptions& form = request.form;
  std::unique_ptr<Lookahead> lines = open_node_file(path, NodeFile::edges, form);
  if (std::unique_ptr<EdgeList> list = open_matrix_market(lines, request)) return list;
  refuse_foreign_form(*lines);
  ColumnNames names{form.source_column, form.target_column};
  names.insert(names.end(), request.trained_ends.begin(), request.trained_ends.end());
  NodeRows rows(std::move(lines), NodeFile::edges, form, {}, names);
  if (std::unique_ptr<EdgeList> list = open_adjacency_matrix(rows, request)) return list;
  return open_edge_table(rows, request);
}

}  // namespace lockstep
