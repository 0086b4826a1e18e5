#include "tasks/language/generation.h"
#include "tasks/language/language.h"
#include "tasks/language/pretraining.h"

namespace lockstep {
namespace {

PromptKind prompt_kind(bool prefix_lm) { return prefix_lm ? PromptKind::prefix : PromptKind::causal; }

void add_causal(const Corpus& corpus, int64_t index, const Random& /*random*/, int64_t place, LanguageBatch& batch) {
  const Frame& frame = corpus.tokenizer().frame();
  std::vector<int32_t> ids = corpus.sequence(index);
  ids.resize(ids.size() - frame.closing.size());                    // That marks a cut, not the end of a document.
  if (ids.size() == 1) ids.push_back(corpus.tokenizer().end_id());  // The corpus's last token, with no frame.
  batch.add_prompted(ids, std::max<int32_t>(1, static_cast<int32_t>(frame.opening.size())), PromptKind::causal, place);
}

/// Cuts the text in two at a random point ahead of its last token, which gives the form that `seq2seq` trains on.
void add_prefixed(const Corpus& corpus, int64_t index, const Random& random, int64_t place, LanguageBatch& batch) {
  const Encoding whole{.ids = corpus.sequence(index)};
  const Frame::Ids text = corpus.tokenizer().frame().texts_of(whole)[0];
  const size_t split = random.below(text.size(), 0);
  const Frame& pair = corpus.tokenizer().frame(/*pair=*/true);
  std::vector<int32_t> ids = pair.around(text.first(split), text.subspan(split)).ids;
  // The last token is only predicted, so the model's length holds one more.
  ids.resize(std::min(ids.size() - pair.closing.size(), whole.ids.size() + 1));
  const size_t prompt = std::min(pair.opening.size() + split + pair.middle.size(), ids.size());
  batch.add_prompted(ids, static_cast<int32_t>(prompt), PromptKind::prefix, place);
}

Objective lm_objective(const Pretrained& pretrained, const LmOptions& options) {
  pretrained.require_causal();
  if (options.prefix_lm) pretrained.require_pairs();
  return options.prefix_lm ? add_prefixed : add_causal;
}

Problem lm_training(const Context& context) {
  const auto& options = context.options.get<LmOptions>();
  Pretrained pretrained = open_for_pretraining(context);
  const Objective objective = lm_objective(pretrained, options);
  ModelCard card{.task = "lm"};
  if (options.prefix_lm) card.options["prefix-lm"] = "true";
  Generator(pretrained, prompt_kind(options.prefix_lm), context.options).remember(card);
  return pretraining_problem(std::move(pretrained), objective, std::move(card), context);
}

Problem lm_evaluation(const Context& context) {
  Pretrained pretrained = open_for_pretraining(context);
  const Objective objective = lm_objective(pretrained, context.options.get<LmOptions>());
  return perplexity_problem(std::move(pretrained), objective, context);
}

std::unique_ptr<Predictor> lm_prediction(const Context& context) {
  Pretrained pretrained = open_pretrained(context.options, context.log);
  const PromptKind kind = prompt_kind(pretrained.was_trained_with("prefix-lm", "true"));
  return make_writer(std::move(pretrained), kind, Keep::end, context);
}

}  // namespace

TaskKind lm_kind() {
  return {.name = "lm",
          .summary = "pretrain on plain text by predicting the next token",
          .example = "--train corpus.txt --valid-fraction 0.01 --output model",
          .architecture = "BertLMHeadModel",
          .options = lm_options(),
          .training_defaults = {{"model", {kDefaultTextModel}}},
          .for_training = lm_training,
          .for_evaluation = lm_evaluation,
          .for_prediction = lm_prediction};
}

}  // namespace lockstep
