#include "tasks/custom/kind.h"

#include "collective/leader.h"
#include "ops/cpu/kernels/parallel.h"
#include "tasks/common/holdout.h"
#include "tasks/common/show.h"
#include "tasks/common/text_input.h"
#include "tasks/custom/options.h"
#include "tasks/custom/rehearsal.h"
#include "tasks/custom/tokens.h"

namespace lockstep {
namespace {

class CustomTask : public Task {
 public:
  CustomTask(std::unique_ptr<CustomModel> model, Columns columns, Group group)
      : model_(std::move(model)), columns_(std::move(columns)), group_(std::move(group)) {}

  std::vector<Parameter*> parameters() override { return model_->text().weights.parameters(); }

  std::vector<Tensor> encode(std::span<const Batch* const> chunks) override {
    PackedTokens all;
    std::vector<int64_t> sizes;
    for (const Batch* chunk : chunks) {
      const PackedTokens& packed = static_cast<const CustomBatch*>(chunk)->packed;
      all.append_chunk(packed);
      sizes.push_back(packed.rows());
    }
    return model_->encode(all, chunks[0]->step_rng).split_with_sizes(sizes);
  }

  Outcome score(const Batch& any, const Tensor& states) override {
    const auto& source = static_cast<const CustomBatch&>(any);
    custom::Batch batch = model_->batch_of(source.packed, states);
    batch.targets = source.joined_targets(batch.states.device());
    return model_->score(batch);
  }

  std::string show(const Batch& any) const override {
    return show_tokens(static_cast<const CustomBatch&>(any).packed.ids, model_->text().files.tokenizer);
  }

  Json metrics(const Tally& tally) const override { return checked_metrics(*model_, tally.sums); }

  std::vector<Criterion> criteria() const override {
    std::vector<Criterion> all;
    for (const auto& [name, lower_is_better] : model_->task().criteria()) all.push_back({name, lower_is_better});
    return all;
  }

  std::map<std::string, std::string> facts() const override { return model_->facts(); }

  ModelCard save(const std::filesystem::path& folder) const override {
    ModelCard card;
    on_leader(group_, [&] { card = model_->save(folder); });
    card.columns = columns_;
    return card;
  }

 private:
  std::unique_ptr<CustomModel> model_;
  Columns columns_;
  Group group_;
};

class CustomPredictor : public Predictor {
 public:
  CustomPredictor(const custom::Definition& definition, Pretrained pretrained, const Context& context)
      : input_(context, pretrained.card->columns), model_(definition, std::move(pretrained), nullptr, context) {
    if (input_.has_pairs()) files().require_pairs();
  }

  std::vector<InputRow> read(size_t most) override { return input_.read(most); }
  Accepted accept(const Json& given) const override { return input_.accept(given, files(), files().max_length); }
  ModelTraits traits() const override { return {&model_.text()}; }
  void finish() override { input_.report(); }

  std::vector<Json> answer(std::span<const Query> share) override {
    if (share.empty()) return {};
    PackedTokens packed;
    std::vector<std::vector<Token>> tokens;
    for (const Query& query : share) {
      const Encoding encoding =
          input_.encode(query, files().tokenizer, {.max_length = files().max_length, .offsets = true});
      packed.append(encoding.ids, encoding.first_segment, 0);
      tokens.push_back(tokens_of(encoding, files().tokenizer));
    }
    const custom::Batch batch = model_.batch_of(packed, model_.encode(packed, std::nullopt));
    if (!model_.text().weights.compute().exact()) return predict(batch, tokens);
    // One input at a time, since the last bits of ATen's results depend on the number of rows.
    const cpu::SerialAten serial;
    std::vector<Json> lines;
    for (const Tensor& rows : batch.states.split_with_sizes(batch.lengths)) {
      const Tensor states = own_copy(rows);
      lines.push_back(predict({states, states.narrow(0, 0, 1), {states.size(0)}}, {tokens[lines.size()]})[0]);
    }
    return lines;
  }

 private:
  std::vector<Json> predict(const custom::Batch& batch, const std::vector<std::vector<Token>>& tokens) const {
    std::vector<Json> lines = model_.task().predict(batch, tokens);
    if (lines.size() != tokens.size()) {
      fail("the task {}: it gave {} predictions for {} inputs", model_.name(), lines.size(), tokens.size());
    }
    return lines;
  }

  const Pretrained& files() const { return model_.text().files; }

  TextInput input_;
  CustomModel model_;
};

Columns text_keys(const std::string& text, const Json& first_row) {
  Columns columns{.text = {text}};
  if (first_row.contains("text_pair")) columns.text_pair = Column{"text_pair"};
  return columns;
}

Problem custom_training(const custom::Definition& definition, const Context& context) {
  const auto& files = context.options.get<FileOptions>();
  CustomRows training;
  CustomRows validation;
  for (const std::string& path : files.train) training.read(path, context);
  if (files.valid) validation.read(*files.valid, context);
  const Columns columns =
      text_keys(context.options.get<InputOptions>().text_column.value_or("text"), training.objects[0]);
  const auto sample = [&] {
    return sample_texts(training.objects, [&](const Json& row) {
      const Json text = row.value(columns.text.name, Json());
      return text.is_string() ? text.get<std::string>() : "";
    });
  };
  auto model = std::make_unique<CustomModel>(definition, open_for_texts(context.options, sample, context.log),
                                             &training.objects, context);
  if (files.valid_fraction)
    validation = {hold_out(training.objects, *files.valid_fraction, context.seed()),
                  hold_out(training.places, *files.valid_fraction, context.seed())};

  Problem problem;
  auto examples = std::make_unique<CustomExamples>("training", training, columns, *model, context.log);
  if (!validation.objects.empty()) {
    problem.validation = std::make_unique<CustomExamples>("validation", validation, columns, *model, context.log);
  }
  rehearse(*model, *examples);
  problem.options = settled_by(model->text(), context.options);
  problem.training = std::move(examples);
  problem.task = std::make_unique<CustomTask>(std::move(model), columns, context.group);
  return problem;
}

Problem custom_evaluation(const custom::Definition& definition, const Context& context) {
  CustomRows rows;
  rows.read(*context.options.get<FileOptions>().data, context);
  Pretrained pretrained = open_pretrained(context.options, context.log);
  const std::string trained = pretrained.card->columns ? pretrained.card->columns->text.name : "text";
  const Columns columns = text_keys(context.options.get<InputOptions>().text_column.value_or(trained), rows.objects[0]);
  auto model = std::make_unique<CustomModel>(definition, std::move(pretrained), nullptr, context);

  Problem problem;
  problem.validation = std::make_unique<CustomExamples>("data", rows, columns, *model, context.log);
  problem.task = std::make_unique<CustomTask>(std::move(model), columns, context.group);
  return problem;
}

}  // namespace

TaskKind custom_kind(const custom::Definition& definition) {
  return {.name = definition.name,
          .summary = definition.summary,
          .example = "--train train.jsonl --valid valid.jsonl --output model",
          .architecture = "none",
          .options = text_task_options() + declare_options(definition),
          .training_defaults = {{"model", {kDefaultTextModel}}},
          .portable = false,
          .for_training = [&](const Context& context) { return custom_training(definition, context); },
          .for_evaluation = [&](const Context& context) { return custom_evaluation(definition, context); },
          .for_prediction =
              [&](const Context& context) {
                return std::make_unique<CustomPredictor>(definition, open_pretrained(context.options, context.log),
                                                         context);
              }};
}

}  // namespace lockstep
