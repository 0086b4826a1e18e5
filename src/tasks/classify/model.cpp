#include "tasks/classify/model.h"

#include "tasks/classify/options.h"

namespace lockstep {
namespace {

using Kind = Labels::Kind;

const char* problem_type(Kind kind) {
  if (kind == Kind::regression) return "regression";
  return kind == Kind::several ? "multi_label_classification" : "single_label_classification";
}

Kind stored_kind(const EncoderConfig& config) {
  const auto type = json_field<std::string>(config.file, "problem_type", "", config.where);
  if (type == problem_type(Kind::several)) return Kind::several;
  const size_t outputs = config.label_names().size();
  if (type == problem_type(Kind::regression) && outputs > 1) {
    reject("{}: regression on {} values at once is not supported", config.where, outputs);
  }
  return outputs == 1 ? Kind::regression : Kind::classes;
}

std::string stored_head(const Pretrained& pretrained) {
  return pretrained.was_trained_with("head", "cls") ? "cls" : "pooler";
}

/// The stored classifier's row for each of `labels`; none unless it is for just those labels, under the same head.
std::vector<int64_t> matching_rows(const Pretrained& pretrained, const Labels& labels, const std::string& head) {
  const EncoderConfig& config = pretrained.config;
  const bool classifies =
      pretrained.card ? pretrained.card->task == "classify" : config.is_of_class("BertForSequenceClassification");
  if (!classifies || (head == "cls") != (stored_head(pretrained) == "cls")) return {};
  const std::vector<std::string> stored = config.label_names();
  if (stored.size() != labels.names().size() || stored_kind(config) != labels.kind()) return {};
  if (labels.kind() == Kind::regression) return {0};
  std::vector<int64_t> rows;
  for (const std::string& name : labels.names()) {
    const auto found = std::ranges::find(stored, name);
    if (found == stored.end()) return {};
    rows.push_back(found - stored.begin());
  }
  return rows;
}

Classifier starting_classifier(TextModel& model, const Labels& labels, const std::string& head) {
  if (StoredWeights* stored = model.weights.stored()) {
    const std::vector<int64_t> rows = matching_rows(model.files, labels, head);
    if (!rows.empty() && stored->has("classifier.weight")) {
      Classifier::start_from(model, "classifier", rows);
    } else if (head == "nsp" && stored->has("cls.seq_relationship.weight")) {
      stored->hide("classifier.");
      // Its row 0 means "is next", which is the positive label's.
      Classifier::start_from(model, "cls.seq_relationship", {labels.positive(), 1 - labels.positive()});
    } else {
      stored->hide("classifier.");
    }
  }
  return {model, labels.outputs(), head != "cls", IfMissing::initialize};
}

}  // namespace

ClassifyModel::ClassifyModel(Pretrained pretrained, Labels wanted, const Context& context)
    : text(std::move(pretrained), context.seed(), context.compute),
      labels(std::move(wanted)),
      head(context.options.get<ClassifyOptions>().head.value_or(stored_head(text.files))),
      classifier(starting_classifier(text, labels, head)) {}

ClassifyModel::ClassifyModel(Pretrained pretrained, const Context& context)
    : text(std::move(pretrained), context.seed(), context.compute),
      labels(stored_kind(text.files.config), text.files.config.label_names(), "the model " + text.files.source->name(),
             context.options.get<LabelOptions>()),
      head(stored_head(text.files)),
      classifier(text, labels.outputs(), head != "cls", IfMissing::refuse) {}

ModelCard ClassifyModel::save(const std::filesystem::path& folder) const {
  const NamedTensors tensors = classifier.tensors();
  Json config = text.files.config.to_json(Classifier::architecture(text.files.config, tensors), labels.names());
  config["problem_type"] = problem_type(labels.kind());
  ModelCard card = text.save(folder, config, tensors);
  card.task = "classify";
  card.options["head"] = head;
  labels.add_to(card);
  return card;
}

}  // namespace lockstep
