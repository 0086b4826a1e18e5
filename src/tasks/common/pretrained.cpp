#include "tasks/common/pretrained.h"

#include "models/loading/detection.h"
#include "optim/options.h"
#include "tasks/common/options.h"

namespace lockstep {
namespace {

KerasHead keras_head(const OptionValues& options) {
  KerasHead head = options.get<KerasHead>();
  head.labels = options.get<InputOptions>().labels;
  head.regression = options.get<LabelOptions>().regression == true;
  head.multi_label = options.get<InputOptions>().multi_label;
  return head;
}

}  // namespace

Pretrained open_pretrained(const OptionValues& options, const Log& log) {
  Pretrained model = Pretrained::open(options.get<ModelOptions>(), keras_head(options), log);
  const bool reads_labels = options.command().name == "train" || options.command().name == "evaluate";
  if (options.get<InputOptions>().labels && !model.keras && !reads_labels)
    reject("--labels names the outputs of --keras-weights, which is not given\nLeave it out.");
  return model;
}

std::optional<ModelCard> stored_card(ModelSource& source, const OptionValues& options) {
  return card_of(source, options.get<ModelOptions>(), keras_head(options));
}

void warn_of_unknown_tokens(int64_t unknown, int64_t tokens, std::string_view model, const Log& log) {
  if (unknown * 10 <= tokens) return;
  log.warn(
      "{}% of the tokens are not in the vocabulary of {}, so it can't tell those words apart\nA --model for this "
      "text's language "
      "will do better, such as google-bert/bert-base-multilingual-cased, or google-bert/bert-base-chinese.",
      unknown * 100 / tokens, model);
}

OptionValues settled_by(const TextModel& model, const OptionValues& options) {
  const Pretrained& files = model.files;
  ModelOptions settled = files.options;
  settled.revision = files.source->commit();
  settled.family = std::string(files.config.family->name);
  settled.lower_case = files.tokenizer.lower_case();
  settled.hierarchical_positions = files.config.hierarchical_weight.has_value();
  settled.max_length = files.max_length;
  return options.with(std::move(settled)).with_default(&OptimizerOptions::lr, model.default_rate());
}

}  // namespace lockstep
