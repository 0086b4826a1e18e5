#include "tasks/custom/model.h"

#include "tasks/custom/options.h"
#include "tasks/custom/setup.h"

namespace lockstep {

CustomModel::CustomModel(const custom::Definition& definition, Pretrained pretrained, const std::vector<Json>* rows,
                         const Context& context)
    : name_(definition.name),
      options_(context.options.get<CustomOptions>().to_json()),
      text_(std::move(pretrained), context.seed(), context.compute) {
  custom::Setup::State state(name_, text_, rows, options_);
  custom::Setup setup(state);
  task_ = definition.make(setup);
  remembered_ = state.remembered();
  text_.finish_loading(context.log);
}

Tensor CustomModel::encode(const PackedTokens& tokens, const std::optional<Random>& step_rng) const {
  const Encoded encoded = text_.encoder.forward(tokens, step_rng);
  return text_.weights.compute().operations->dropout(encoded.states.to(at::kFloat), encoded.head_dropout);
}

custom::Batch CustomModel::batch_of(const PackedTokens& tokens, const Tensor& states) const {
  custom::Batch batch{states, states.index_select(0, text_.weights.compute().tensor(tokens.first_rows()))};
  for (const AttentionSpan& sequence : tokens.sequences) batch.lengths.push_back(sequence.queries);
  return batch;
}

Outcome CustomModel::score(const custom::Batch& batch) const {
  const auto single = [&](const Tensor& number, std::string_view what) {
    if (number.defined() && number.numel() == 1) return number.reshape({}).to(batch.states.device());
    fail("the task {}: {} is {}, expected a single number\nSum it over the batch.", name_, what,
         number.defined() ? "of shape " + c10::str(number.sizes()) : "undefined");
  };
  const custom::Outcome own = task_->score(batch);
  std::vector<Tensor> counts;
  counts.reserve(own.counts.size());
  for (const Tensor& count : own.counts) counts.push_back(single(count, "a count").detach().to(at::kDouble));
  return {.loss = single(own.loss, "the loss"), .sums = counts.empty() ? Tensor() : at::stack(counts)};
}

ModelCard CustomModel::save(const std::filesystem::path& folder) const {
  ModelCard card = text_.save(folder, text_.files.config.to_json("BertModel"), text_.weights.tensors());
  custom::Setup::State::save(remembered_, folder);
  card.task = name_;
  for (const auto& [name, value] : options_.items()) {
    if (!value.is_string()) card.options[name] = value.dump();
    // An empty string can only be the default: no flag may give one.
    if (value.is_string() && !value.get_ref<const std::string&>().empty()) card.options[name] = value;
  }
  return card;
}

}  // namespace lockstep
