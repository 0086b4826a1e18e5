#include "tasks/classify/classify.h"

#include "collective/leader.h"
#include "tasks/classify/linear_start.h"
#include "tasks/classify/options.h"
#include "tasks/common/fit/strata.h"
#include "tasks/common/scoring.h"
#include "tasks/common/show.h"
#include "tasks/common/text_files.h"
#include "tasks/common/text_input.h"

namespace lockstep {
namespace {

class ClassifyTask : public Task {
 public:
  ClassifyTask(std::unique_ptr<ClassifyModel> model, Columns columns, const Context& context)
      : model_(std::move(model)),
        columns_(std::move(columns)),
        in_windows_(context.options.get<ClassifyOptions>().in_windows()),
        random_(context.seed()),
        group_(context.group),
        log_(context.log),
        recipe_(context.recipe) {
    model_->text.finish_loading(context.log);
  }

  std::vector<Parameter*> parameters() override { return model_->text.weights.parameters(); }

  bool warm_start(const Examples& training) override {
    if (model_->unfitted.empty()) return false;
    softening_ =
        fit_linear_start(*model_, static_cast<const LabelledTexts&>(training), random_("linear start"), group_, log_);
    return true;
  }

  /// A classifier that already fits its examples would give the encoder nothing to learn from.
  void leave_warm_start() override {
    const Linear& dense = model_->classifier.dense();
    for (const Parameter* parameter : {dense.weight, dense.bias}) parameter->value.detach().mul_(softening_);
  }

  /// The logits of each window.
  std::vector<Tensor> encode(std::span<const Batch* const> chunks) override {
    std::vector<std::span<const Pass>> passes;
    for (const Batch* chunk : chunks) passes.push_back(static_cast<const ClassifyBatch*>(chunk)->documents.passes());
    return run_passes(passes,
                      [&](const Pass& pass) { return model_->classifier.logits(pass.packed, chunks[0]->step_rng); });
  }

  Outcome score(const Batch& any, const Tensor& encoded) override {
    const auto& batch = static_cast<const ClassifyBatch&>(any);
    const Tensor logits = model_->objective.outputs(batch.documents.average(encoded));
    Outcome outcome =
        score_labels(model_->labels, logits, batch.wanted, batch.training(), model_->text.weights.compute());
    if (batch.training()) outcome.loss = model_->objective.loss(outcome.loss, logits, batch.wanted);
    if (!batch.excerpts.empty()) {
      outcome.review =
          review_labels(model_->labels, logits, batch.wanted, [&](size_t row) { return *batch.excerpts[row]; });
    }
    return outcome;
  }

  std::string show(const Batch& any) const override {
    const auto& batch = static_cast<const ClassifyBatch&>(any);
    return show_tokens(batch.documents.passes()[0].packed.ids, model_->text.files.tokenizer) + " => " +
           model_->labels.show(batch.wanted[0]);
  }

  Json metrics(const Tally& tally) const override {
    return label_metrics(model_->labels, tally, model_->labels.is_binary());
  }
  std::vector<Criterion> criteria() const override { return label_criteria(model_->labels, recipe_); }

  std::map<std::string, std::string> facts() const override { return model_->text.facts(model_->labels.names()); }

  ModelCard save(const std::filesystem::path& folder) const override {
    ModelCard card;
    on_leader(group_, [&] { card = model_->save(folder); });
    card.columns = columns_;
    if (in_windows_) card.options["long-texts"] = "windows";
    return card;
  }

 private:
  std::unique_ptr<ClassifyModel> model_;
  Columns columns_;
  bool in_windows_;
  Random random_;
  Group group_;
  Log log_;
  Recipe recipe_;
  float softening_ = 1;
};

class ClassifyPredictor : public Predictor {
 public:
  ClassifyPredictor(Pretrained pretrained, const Context& context)
      : input_(context, pretrained.card ? pretrained.card->columns : std::nullopt),
        model_(std::move(pretrained), context),
        in_windows_(context.options.get<ClassifyOptions>().in_windows()) {
    if (input_.has_pairs()) model_.text.files.require_pairs();
    model_.text.finish_loading(context.log);
  }

  std::vector<InputRow> read(size_t most) override { return input_.read(most); }

  Accepted accept(const Json& given) const override { return input_.accept(given, model_.text.files, longest()); }

  std::vector<Json> answer(std::span<const Query> share) override {
    if (share.empty()) return {};
    const Pretrained& files = model_.text.files;
    Documents documents;
    for (const Query& query : share) {
      documents.start(0);
      for (const Encoding& window : document_windows(input_.encode(query, files.tokenizer, {.max_length = longest()}),
                                                     files.tokenizer, files.max_length))
        documents.add_window(window.ids, window.first_segment);
    }
    return label_predictions(model_.labels, model_.outputs(documents));
  }

  void finish() override { input_.report(); }
  ModelTraits traits() const override { return {.text = &model_.text, .labels = model_.labels.names()}; }

 private:
  std::optional<int> longest() const {
    return in_windows_ ? std::nullopt : std::optional(model_.text.files.max_length);
  }

  TextInput input_;
  ClassifyModel model_;
  bool in_windows_;
};

Labels training_labels(const TextData& data, const OptionValues& options) {
  const auto& files = options.get<FileOptions>();
  std::vector<LabelCell> cells;
  cells.reserve(data.training.size());
  for (const SourcedRecord& record : data.training) cells.push_back({record.labels, record.file, record.line});
  Labels labels =
      Labels::infer(cells, data.layout.several_labels, list_names(files.train, 3), options.get<LabelOptions>());
  if (options.get<ClassifyOptions>().head == "nsp" && !labels.is_binary()) {
    reject("--head nsp is for exactly two classes, and {} has other labels\nUse --head pooler.", files.train[0]);
  }
  return labels;
}

std::unique_ptr<LabelledTexts> tokenized(std::string_view title, const std::vector<SourcedRecord>& records,
                                         std::vector<Target> targets, const ClassifyModel& model,
                                         const Context& context) {
  return std::make_unique<LabelledTexts>(title, records, std::move(targets), model.text.files,
                                         context.options.get<ClassifyOptions>().in_windows(), context.log);
}

Problem for_training(const Context& context) {
  TextData data = read_training_data(Shape::labelled, context);
  Labels labels = training_labels(data, context.options);
  if (context.options.get<FileOptions>().valid_fraction)
    data.validate_on(held_out_by_class(targets_of(data.training, labels), context), context.log);
  std::vector<Target> targets = targets_of(data.training, labels);
  std::vector<Target> expected = targets_of(data.validation, labels);
  context.log.note("labels: {}", labels.describe(targets));
  labels.warn_of_doubtful(context.log);

  Problem problem;
  problem.summary["labels"] = labels.count(targets);
  const OptionValues options = labels.settle(context.options);
  const auto sample = [&] { return sample_texts(data.training, &Record::text); };
  Pretrained pretrained = open_for_texts(options, sample, context.log);
  if (data.layout.columns.text_pair) pretrained.require_pairs();
  auto model = std::make_unique<ClassifyModel>(std::move(pretrained), std::move(labels), targets, context);
  auto training = tokenized("training", data.training, std::move(targets), *model, context);
  training->check_trainable(data.training);
  problem.training = std::move(training);
  if (!data.validation.empty()) {
    auto validation = tokenized("validation", data.validation, std::move(expected), *model, context);
    validation->keep_excerpts(data.validation);
    problem.validation = std::move(validation);
  }
  problem.options = settled_by(model->text, options).with_default(&ClassifyOptions::head, model->head);
  problem.task = std::make_unique<ClassifyTask>(std::move(model), data.layout.columns, context);
  return problem;
}

Problem for_evaluation(const Context& context) {
  Pretrained pretrained = open_pretrained(context.options, context.log);
  const TextData data = read_evaluation_data(Shape::labelled, pretrained, context);
  if (data.layout.columns.text_pair) pretrained.require_pairs();
  auto model = std::make_unique<ClassifyModel>(std::move(pretrained), context);

  Problem problem;
  auto examples = tokenized("data", data.validation, targets_of(data.validation, model->labels), *model, context);
  examples->keep_excerpts(data.validation);
  problem.validation = std::move(examples);
  problem.task = std::make_unique<ClassifyTask>(std::move(model), data.layout.columns, context);
  return problem;
}

std::unique_ptr<Predictor> for_prediction(const Context& context) {
  return std::make_unique<ClassifyPredictor>(open_pretrained(context.options, context.log), context);
}

}  // namespace

TaskKind classify_kind() {
  return {.name = "classify",
          .summary = "classes, several labels or a number, for a text or a pair of texts",
          .example = "--train train.csv --valid valid.csv --output model",
          .architecture = "BertForSequenceClassification",
          .options = text_task_options() + classify_options() + label_options(),
          .training_defaults = {{"model", {kDefaultTextModel}}},
          .for_training = for_training,
          .for_evaluation = for_evaluation,
          .for_prediction = for_prediction};
}

}  // namespace lockstep
