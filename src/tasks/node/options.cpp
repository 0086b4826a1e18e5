#include "tasks/node/options.h"

#include "optim/table/sharded_table.h"
#include "tasks/common/options.h"
#include "train/options.h"

namespace lockstep {

// clang-format off
OptionGroups node_options() {
  return OptionGroups{
    {"Input (detected when left out)", {"train", "evaluate", "predict", "embed"}, {
      {"node-column", &InputOptions::node_column, "COLUMN", "the node: a name, or a number from 1"},
    }},
    {"Input (detected when left out)", {"train", "evaluate", "predict", "embed", "serve"}, {
      {"source-column", &InputOptions::source_column, "COLUMN", "where an edge starts"},
      {"target-column", &InputOptions::target_column, "COLUMN", "where an edge ends"},
    }},
    {"Input (detected when left out)", {"train"}, {
      {"feature-columns", &InputOptions::feature_columns, "A,B,...",
       "the columns of --features to train on (default: all but node and label)"},
    }},
    {"Graph", {"train", "evaluate", "predict", "embed", "serve"}, {
      {"edges", &GraphOptions::edges, "FILE", "the edge list", kAny, kLocal},
      {"features", &GraphOptions::features, "FILE", "the nodes' features: dense columns, index:value pairs, or .npy",
       kAny, kLocal},
    }},
    {"Graph", {"train"}, {
      {"directed", &GraphOptions::directed, "", "an edge leads only from its first node to its second", kAny, kFixed},
      {"bipartite", &GraphOptions::bipartite, "", "an edge's ends are two kinds of node, such as users and items",
       kAny, kFixed},
      {"embedding-dim", &SageOptions::embedding_dim, "N",
       "the width of the node table; 0 for none (default: 0 with features)", {0, 65536}, kFixed},
      {"hidden", &SageOptions::hidden, "N", "the width of the layers", {1, 65536}, kFixed},
      {"samples", &SageOptions::samples, "N,N", "neighbours to sample at each hop, nearest first; or all (default: 25,10, or 100 in a dense graph)",
       kAny, kFixed},
      {"aggregator", &SageOptions::aggregator, "mean|meanpool|maxpool|lstm", "how neighbours are combined",
       kAny, kFixed},
      {"table-optimizer", &TableOptions::optimizer, "adagrad|adam|sgd", "the table's update rule", kAny, kFixed},
      {"table-lr", &TableOptions::lr, "RATE", "the table's peak learning rate", kNotNegative, kFixed},
    }},
    {"Graph", {"train", "evaluate", "predict", "embed"}, {
      {"servers", &MachineOptions::servers, "N", "processes beside the workers that hold the table", {0, 4096}},
    }},
  } + label_options();
}
// clang-format on

}  // namespace lockstep
