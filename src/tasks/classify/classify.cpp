#include "tasks/classify/classify.h"

#include "collective/leader.h"
#include "tasks/classify/model.h"
#include "tasks/classify/options.h"
#include "tasks/common/scoring.h"
#include "tasks/common/show.h"
#include "tasks/common/text_files.h"
#include "tasks/common/text_input.h"

namespace lockstep {
namespace {

struct ClassifyBatch : Batch {
  PackedTokens packed;
  std::vector<Target> wanted;
  std::vector<const Excerpt*> excerpts;  ///< Empty where the examples keep none.
};

LabelCell cell_of(const SourcedRecord& record) { return {record.labels, record.file, record.line}; }

class LabelledTexts : public Examples {
 public:
  LabelledTexts(std::string_view title, const std::vector<SourcedRecord>& records, const Labels& labels,
                const Pretrained& model, const Log& log) {
    Progress progress(log, "tokenize", "examples", std::ssize(records));
    TokenCounts counts;
    for (const SourcedRecord& record : records) {
      const Encoding encoding = model.tokenizer.encode(record.text, record.text_pair, {.max_length = model.max_length});
      ids_.insert(ids_.end(), encoding.ids.begin(), encoding.ids.end());
      offsets_.push_back(std::ssize(ids_));
      first_segments_.push_back(encoding.first_segment);
      targets_.push_back(labels.encode(cell_of(record)));
      counts.add(encoding, model.tokenizer);
      progress.update(counts.examples);
    }
    counts.report(title, model, log);
  }

  /// Lets the report show these examples.
  void keep_excerpts(const std::vector<SourcedRecord>& records) {
    std::ranges::transform(records, std::back_inserter(excerpts_), &SourcedRecord::excerpt);
  }

  int64_t size() const override { return std::ssize(targets_); }
  int64_t cost(int64_t example) const override { return offsets_[example + 1] - offsets_[example]; }
  const std::vector<Target>& targets() const { return targets_; }

  std::unique_ptr<Batch> make_batch(std::span<const BatchItem> items,
                                    const BatchContext& /*batch_context*/) const override {
    auto batch = std::make_unique<ClassifyBatch>();
    for (const BatchItem& item : items) {
      const auto ids = std::span(ids_).subspan(offsets_[item.example], cost(item.example));
      batch->packed.append(ids, first_segments_[item.example], item.place);
      batch->wanted.push_back(targets_[item.example]);
      if (!excerpts_.empty()) batch->excerpts.push_back(&excerpts_[item.example]);
    }
    batch->targets = std::ssize(items);
    batch->tokens = batch->packed.rows();
    return batch;
  }

  uint64_t digest() const override {
    Digest digest;
    digest.add_all(ids_).add_all(offsets_).add_all(first_segments_);
    for (const Target& target : targets_) target.add_to(digest);
    return digest.value();
  }

 private:
  std::vector<int32_t> ids_;
  std::vector<int64_t> offsets_ = {0};
  std::vector<int32_t> first_segments_;
  std::vector<Target> targets_;
  std::vector<Excerpt> excerpts_;
};

class ClassifyTask : public Task {
 public:
  ClassifyTask(std::unique_ptr<ClassifyModel> model, Columns columns, const Context& context)
      : model_(std::move(model)), columns_(std::move(columns)), group_(context.group), recipe_(context.recipe) {
    model_->text.finish_loading(context.log);
  }

  std::vector<Parameter*> parameters() override { return model_->text.weights.parameters(); }

  Outcome forward(const Batch& any) override {
    const auto& batch = static_cast<const ClassifyBatch&>(any);
    const Tensor logits = model_->classifier.logits(batch.packed, batch.step_rng);
    Outcome outcome =
        score_labels(model_->labels, logits, batch.wanted, batch.training(), model_->text.weights.compute());
    if (!batch.excerpts.empty()) {
      outcome.review =
          review_labels(model_->labels, logits, batch.wanted, [&](size_t row) { return *batch.excerpts[row]; });
    }
    return outcome;
  }

  std::string show(const Batch& any) const override {
    const auto& batch = static_cast<const ClassifyBatch&>(any);
    return show_tokens(batch.packed.ids, model_->text.files.tokenizer) + " => " + model_->labels.show(batch.wanted[0]);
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
    return card;
  }

 private:
  std::unique_ptr<ClassifyModel> model_;
  Columns columns_;
  Group group_;
  Recipe recipe_;
};

class ClassifyPredictor : public Predictor {
 public:
  ClassifyPredictor(Pretrained pretrained, const Context& context)
      : input_(context, pretrained.card ? pretrained.card->columns : std::nullopt),
        model_(std::move(pretrained), context) {
    if (input_.has_pairs()) model_.text.files.require_pairs();
    model_.text.finish_loading(context.log);
  }

  std::vector<InputRow> read(size_t most) override { return input_.read(most); }

  Accepted accept(const Json& given) const override {
    return input_.accept(given, model_.text.files, model_.text.files.max_length);
  }

  std::vector<Json> answer(std::span<const Query> share) override {
    if (share.empty()) return {};
    const PackedTokens tokens = input_.pack(share, model_.text.files.tokenizer, model_.text.files.max_length);
    return label_predictions(model_.labels, model_.classifier.logits(tokens, std::nullopt));
  }

  void finish() override { input_.report_truncation(); }
  ModelTraits traits() const override { return {.text = &model_.text, .labels = model_.labels.names()}; }

 private:
  TextInput input_;
  ClassifyModel model_;
};

Labels training_labels(const TextData& data, const OptionValues& options) {
  const auto& files = options.get<FileOptions>();
  std::vector<LabelCell> cells;
  std::ranges::transform(data.training, std::back_inserter(cells), cell_of);
  if (files.valid_fraction) std::ranges::transform(data.validation, std::back_inserter(cells), cell_of);
  Labels labels =
      Labels::infer(cells, data.layout.several_labels, list_names(files.train, 3), options.get<LabelOptions>());
  if (options.get<ClassifyOptions>().head == "nsp" && !labels.is_binary()) {
    reject("--head nsp is for exactly two classes, and {} has other labels\nUse --head pooler.", files.train[0]);
  }
  return labels;
}

Problem for_training(const Context& context) {
  const TextData data = read_training_data(Shape::labelled, context);
  Labels labels = training_labels(data, context.options);
  const OptionValues options = labels.settle(context.options);
  Pretrained pretrained = open_pretrained(options, context.log);
  if (data.layout.columns.text_pair) pretrained.require_pairs();

  Problem problem;
  auto training = std::make_unique<LabelledTexts>("training", data.training, labels, pretrained, context.log);
  if (!data.validation.empty()) {
    auto validation = std::make_unique<LabelledTexts>("validation", data.validation, labels, pretrained, context.log);
    validation->keep_excerpts(data.validation);
    problem.validation = std::move(validation);
  }
  context.log.note("labels: {}", labels.describe(training->targets()));
  problem.summary["labels"] = labels.count(training->targets());
  labels.warn_of_doubtful(context.log);
  problem.training = std::move(training);
  auto model = std::make_unique<ClassifyModel>(std::move(pretrained), std::move(labels), context);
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
  auto examples =
      std::make_unique<LabelledTexts>("data", data.validation, model->labels, model->text.files, context.log);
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
