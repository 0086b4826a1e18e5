#include "tasks/node/predictor.h"

#include "graph/node_stream.h"
#include "tasks/common/given_input.h"
#include "tasks/common/scoring.h"
#include "tasks/node/model.h"

namespace lockstep {
namespace {

/// An object for each seed of a subgraph whose rows have been fetched.
using Answers = std::vector<Json> (*)(NodeModel& model, const Subgraph& subgraph);

std::vector<Json> labels_of(NodeModel& model, const Subgraph& subgraph) {
  return label_predictions(model.labels(), model.logits(subgraph, std::nullopt));
}

std::vector<Json> vectors_of(NodeModel& model, const Subgraph& subgraph) {
  std::vector<Json> lines;
  for (const Tensor& row : model.vectors(subgraph).cpu().unbind())
    lines.push_back({{"embedding", to_vector<float>(row)}});
  return lines;
}

/// An input is [id, node], or [id] where the graph lacks it. With no `--data`, the inputs are all the nodes.
class NodePredictor : public Predictor {
 public:
  NodePredictor(const Context& context, Answers answers)
      : model_(NodeModel::open(context)), answers_(answers), log_(context.log) {
    const std::optional<std::string>& data = context.options.get<FileOptions>().data;
    tells_kind_ = !data && model_->graph().schema().bipartite && answers == vectors_of;
    if (!context.group.leads() || !data) return;
    stream_.emplace(*data, model_->graph().ids(), context.options.get<InputOptions>(), model_->columns());
    stream_->report(log_);
  }

  std::vector<InputRow> read(size_t most) override {
    std::vector<InputRow> inputs;
    for (NodeQuery& query : stream_ ? stream_->next(most) : next_of_all(most)) {
      Json& input = inputs.emplace_back(Json::array({std::move(query.id)}), std::move(query.kept)).input;
      if (query.node) input.push_back(*query.node);
      unknown_ += query.node ? 0 : 1;
    }
    return inputs;
  }

  Accepted accept(const Json& given) const override {
    const std::string id = given_node(given, model_->columns().node);
    if (const std::optional<Node> node = model_->graph().ids().find(id)) return {Json::array({id, *node})};
    // A list of vectors has no room for an error.
    if (answers_ == vectors_of) reject("the node {} is not in the graph", quote(id));
    return {Json::array({id})};
  }

  ModelTraits traits() const override { return {.width = model_->width(), .labels = model_->labels().names()}; }

  std::vector<Json> answer(std::span<const Query> share) override {
    const auto is_known = [](const Query& query) { return query.input.size() > 1; };
    std::vector<Node> seeds;
    for (const Query& query : share) {
      if (is_known(query)) seeds.push_back(query.input[1]);
    }
    const Subgraph subgraph = model_->sampler().around(seeds, std::nullopt);
    model_->fetch({&subgraph});
    const std::vector<Json> answers = seeds.empty() ? std::vector<Json>() : answers_(*model_, subgraph);

    std::vector<Json> lines;
    for (auto next = answers.begin(); const Query& query : share) {
      Json& line = lines.emplace_back(Json{{"node", query.input[0]}});
      if (tells_kind_ && is_known(query)) {
        line["kind"] = model_->graph().ids().id(query.input[1]).starts_with(kSecondKindMark) ? "target" : "source";
      }
      line.update(is_known(query) ? *next++ : Json{{"error", "this node is not in the graph"}});
    }
    return lines;
  }

  Json example_answer() const override {
    Json example = {{"node", ""}};
    example.update(answers_ == vectors_of
                       ? Json{{"embedding", std::vector<float>(model_->width())}}
                       : label_predictions(model_->labels(), at::zeros({1, model_->labels().outputs()})).front());
    example["error"] = "";
    return example;
  }

  void finish() override {
    if (unknown_ > 0)
      log_.warn("{} not in the graph, and got an error line", count_of(unknown_, "node is", "nodes are"));
  }

 private:
  std::vector<NodeQuery> next_of_all(size_t most) {
    const NodeIds& ids = model_->graph().ids();
    std::vector<NodeQuery> queries;
    for (; queries.size() < most && listed_ < ids.size(); ++listed_) {
      queries.push_back({.id = std::string(bare_id(ids.id(listed_))), .node = listed_});
    }
    return queries;
  }

  std::unique_ptr<NodeModel> model_;
  Answers answers_;
  Log log_;
  std::optional<NodeStream> stream_;  ///< On the leader, as is the count.
  int64_t unknown_ = 0;
  Node listed_ = 0;          ///< With no `--data`: the nodes so far.
  bool tells_kind_ = false;  ///< An id alone would not tell a user from an item.
};

}  // namespace

std::unique_ptr<Predictor> make_node_predictor(const Context& context) {
  return std::make_unique<NodePredictor>(context, labels_of);
}

std::unique_ptr<Predictor> make_node_embedder(const Context& context) {
  return std::make_unique<NodePredictor>(context, vectors_of);
}

}  // namespace lockstep
