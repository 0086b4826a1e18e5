#include "tasks/tag/tag.h"

#include "collective/leader.h"
#include "tasks/common/given_input.h"
#include "tasks/common/pretrained.h"
#include "tasks/common/show.h"
#include "tasks/tag/review.h"
#include "tasks/tag/tagger.h"
#include "text/metrics/entity_counts.h"

namespace lockstep {
namespace {

Json scores_json(const Scores& scores) {
  return {{"precision", scores.precision}, {"recall", scores.recall}, {"f1", scores.f1}};
}

std::optional<Columns> trained_columns(const Pretrained& model) {
  return model.card ? model.card->columns : std::nullopt;
}

/// Its sums are the units, those with the right tag, and then in evaluation the EntityCounts.
class TagTask : public Task {
 public:
  TagTask(Pretrained pretrained, TagDesign design, IfMissing missing, std::optional<Columns> columns,
          const Context& context)
      : tagger_(std::move(pretrained), std::move(design), missing, context),
        columns_(std::move(columns)),
        group_(context.group) {}

  const TextModel& text() const { return tagger_.text; }
  std::vector<Parameter*> parameters() override { return tagger_.text.weights.parameters(); }

  std::map<std::string, std::string> facts() const override { return tagger_.text.facts(tagger_.design.tags.names()); }

  Outcome forward(const Batch& any) override {
    const auto& batch = static_cast<const TagBatch&>(any);
    if (batch.examples.empty()) return {.loss = compute().zeros({})};
    const Tensor outputs = tagger_.outputs(batch);
    const TagChoice choice = tagger_.head->choose(outputs.detach(), batch);
    const Tensor right = choice.tags.eq(compute().tensor(batch.tags)).sum(0, /*keepdim=*/true, at::kDouble);
    std::vector<Tensor> sums = {at::full_like(right, std::ssize(batch.tags)), right};
    Outcome outcome{.loss = tagger_.head->loss(outputs, batch)};
    if (!batch.training()) {
      const std::vector<Tagging> found = tagger_.taggings(choice, batch);
      sums.push_back(count_entities(found, batch));
      outcome.review = review_taggings(*tagger_.head, outputs, choice, found, batch);
    }
    outcome.sums = at::cat(sums);
    return outcome;
  }

  std::string show(const Batch& any) const override {
    const auto& batch = static_cast<const TagBatch&>(any);
    return batch.passes.empty() ? "no tokens" : show_tokens(batch.passes[0].packed.ids, tagger_.text.files.tokenizer);
  }

  Json metrics(const Tally& tally) const override {
    const double accuracy = tally.sums.empty() ? 0 : tally.sums[1] / tally.sums[0];
    if (tally.training) return {{"accuracy", accuracy}};

    EntityCounts counts(tagger_.design.tags.types());
    if (!tally.sums.empty()) std::ranges::copy(std::span(tally.sums).subspan(2), counts.counts().begin());
    Json metrics = scores_json(counts.overall());
    metrics["accuracy"] = accuracy;
    for (size_t type = 0; type < counts.types().size(); ++type) {
      Json& own = metrics["by_type"][counts.types()[type]] = scores_json(counts.of_type(type));
      own["support"] = counts.of_type(type).support;
    }
    return metrics;
  }

  std::vector<Criterion> criteria() const override { return {{"f1"}, {"precision"}, {"recall"}, {"accuracy"}}; }

  ModelCard save(const std::filesystem::path& folder) const override {
    ModelCard card;
    on_leader(group_, [&] { card = tagger_.save(folder); });
    card.columns = columns_;
    return card;
  }

 private:
  const Compute& compute() const { return tagger_.text.weights.compute(); }

  Tensor count_entities(std::span<const Tagging> found, const TagBatch& batch) const {
    EntityCounts counts(tagger_.design.tags.types());
    for (size_t i = 0; i < found.size(); ++i) counts.add(batch.examples[i]->sentence.gold, found[i].entities);
    return compute().tensor<double>({counts.counts().begin(), counts.counts().end()});
  }

  Tagger tagger_;
  std::optional<Columns> columns_;
  Group group_;
};

/// A query is a text, or a list of words.
class TagPredictor : public Predictor {
 public:
  TagPredictor(std::unique_ptr<TaggedStream> input, Pretrained pretrained, TagDesign design, const Context& context)
      : input_(std::move(input)),
        tagger_(std::move(pretrained), std::move(design), IfMissing::refuse, context),
        names_(tagger_.design.tags.names()) {}

  std::vector<Json> read(size_t most) override {
    std::vector<Json> inputs;
    for (const TaggedSentence& sentence : input_->next(most))
      inputs.push_back(sentence.split ? Json(sentence.words) : Json(sentence.text));
    return inputs;
  }

  Accepted accept(const Json& given) const override {
    Json sentence = given_sentence(given, trained_columns(tagger_.text.files));
    const int64_t pieces = std::ssize(aligned(sentence).ids);
    return {.input = std::move(sentence), .tokens = pieces + 2};
  }

  ModelTraits traits() const override { return {.text = &tagger_.text, .labels = names_}; }

  std::vector<Json> answer(std::span<const Query> share) override {
    std::vector<TagExample> examples(share.size());
    TagBatch batch;
    for (size_t i = 0; i < share.size(); ++i) {
      examples[i] = example_of(share[i].input);
      batch.add(examples[i], 0);
    }
    std::vector<Tagging> found;
    if (!batch.examples.empty()) found = tagger_.taggings(tagger_.head->choose(tagger_.outputs(batch), batch), batch);

    std::vector<Json> lines;
    auto next = found.begin();
    for (const TagExample& example : examples) {
      const bool split = share[lines.size()].input.is_array();
      lines.push_back(line_of(example.sentence.text, example.sentence.size() > 0 ? *next++ : Tagging(), split));
    }
    return lines;
  }

 private:
  AlignedSentence aligned(const Json& input) const {
    const TaggedSentence given = input.is_array()
                                     ? TaggedSentence{.split = true, .words = input.get<std::vector<std::string>>()}
                                     : TaggedSentence{.text = input.get<std::string>()};
    return align(given, tagger_.text.files.tokenizer, tagger_.design.unit);
  }

  TagExample example_of(const Json& input) const {
    const Pretrained& model = tagger_.text.files;
    TagExample example{.sentence = aligned(input)};
    example.windows = cut_into_windows(example.sentence, model.tokenizer, model.max_length);
    return example;
  }

  Json line_of(const std::string& text, const Tagging& found, bool split) const {
    Json line = {{"entities", Json::array()}};
    const std::vector<std::string_view> texts = entity_texts(text, found.entities);
    for (size_t i = 0; i < texts.size(); ++i) {
      const auto& [start, end, type] = found.entities[i];
      line["entities"].push_back({{"text", texts[i]}, {"type", type}, {"start", start}, {"end", end}});
    }
    if (!split) return line;
    Json& tags = line["tags"] = Json::array();
    for (const int32_t tag : found.tags) tags.push_back(names_[tag]);
    return line;
  }

  std::unique_ptr<TaggedStream> input_;  ///< On the leader only.
  Tagger tagger_;
  std::vector<std::string> names_;
};

Pretrained open_for_tagging(const OptionValues& options, const Log& log) {
  Pretrained pretrained = open_pretrained(options, log);
  if (pretrained.keras) pretrained.keras->require_whole_head();
  window_room(pretrained.max_length);  // Refuses a length that holds no text, before any input is read.
  return pretrained;
}

std::unique_ptr<TagExamples> examples_of(std::string_view title, const Sentences& sentences, const TagDesign& design,
                                         const Pretrained& model, const Log& log) {
  return std::make_unique<TagExamples>(title, sentences, design.tags, design.unit, design.terms(), model, log);
}

Problem tagging_for_training(const Context& context) {
  TagOptions own = context.options.get<TagOptions>();
  const TaggedData data = read_tagged_data(context);
  Pretrained pretrained =
      open_for_tagging(context.options.with_default(&KerasHead::crf_lr_multiplier, own.crf_lr_multiplier), context.log);
  const bool continued = pretrained.card && pretrained.card->task == "tag";
  if (!own.head) own.head = continued ? TagDesign::of(pretrained).head : "crf";
  own.crf_lr_multiplier = own.crf_rate_scale();
  TagDesign design{.head = *own.head, .tags = data.tags, .unit = data.unit};

  Problem problem;
  auto training = examples_of("training", data.training, design, pretrained, context.log);
  training->prepare_for_training(own.negative_rate, pretrained, context.log);
  design.longest_span = training->longest();
  problem.training = std::move(training);
  if (!data.validation.all.empty())
    problem.validation = examples_of("validation", data.validation, design, pretrained, context.log);
  auto task = std::make_unique<TagTask>(std::move(pretrained), std::move(design), IfMissing::initialize,
                                        data.training.columns, context);
  problem.options = settled_by(task->text(), context.options.with(own));
  problem.task = std::move(task);
  return problem;
}

Problem tagging_for_evaluation(const Context& context) {
  Pretrained pretrained = open_for_tagging(context.options, context.log);
  TagDesign design = TagDesign::of(pretrained);
  Sentences sentences;
  sentences.read(*context.options.get<FileOptions>().data, trained_columns(pretrained), context);
  sentences.check_types(design.tags, "the model " + pretrained.source->name());

  Problem problem;
  problem.validation = examples_of("data", sentences, design, pretrained, context.log);
  problem.task =
      std::make_unique<TagTask>(std::move(pretrained), std::move(design), IfMissing::refuse, std::nullopt, context);
  return problem;
}

std::unique_ptr<Predictor> tagging_for_prediction(const Context& context) {
  Pretrained pretrained = open_for_tagging(context.options, context.log);
  TagDesign design = TagDesign::of(pretrained);
  std::unique_ptr<TaggedStream> input;
  if (const auto& data = context.options.get<FileOptions>().data; data && context.group.leads()) {
    const std::string& path = *data;
    input = std::make_unique<TaggedStream>(path, context.options.get<InputOptions>(), trained_columns(pretrained));
    context.log.note("{}: {}", path == "-" ? "standard input" : path, input->description());
  }
  return std::make_unique<TagPredictor>(std::move(input), std::move(pretrained), std::move(design), context);
}

}  // namespace

TaskKind tag_kind() {
  return {.name = "tag",
          .summary = "named entities, or other typed spans of a text",
          .example = "--train train.conll --valid valid.conll --output model",
          .architecture = "BertForTokenClassification",
          .options = text_task_options() + label_column_options() + tag_options(),
          .training_defaults = {{"model", {kDefaultTextModel}}, {"batch-size", {"16"}}},
          .for_training = tagging_for_training,
          .for_evaluation = tagging_for_evaluation,
          .for_prediction = tagging_for_prediction};
}

}  // namespace lockstep
