#pragma once

#include <string>
#include <vector>

#include "graph/node_labels.h"
#include "train/context.h"

namespace lockstep {

/// The graph of `--edges` and `--features`, as a model is to be trained on it.
Graph read_training_graph(const Context& context);

NodeLabels read_labelled(const std::vector<std::string>& paths, const Graph& graph, const Context& context,
                         const NodeColumns& trained = {});

/// Warns of a training file that was probably meant to be read another way.
void warn_of_doubtful_labels(const NodeLabels& file, bool regression, const Graph& graph, const Context& context);

/// One line for the user: a node's id, some of its neighbours, and its first features as the model gets them.
std::string show_node(const Graph& graph, Node node);

}  // namespace lockstep
