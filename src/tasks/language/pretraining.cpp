#include "tasks/language/pretraining.h"

#include <numeric>

#include "base/digest.h"
#include "tasks/holdout.h"

namespace lockstep {
namespace {

constexpr int kPretrainingLength = 128;

/// A corpus's sequences, or some of them.
class Sequences : public Examples {
 public:
  /// `chosen` ascends; empty means all.
  Sequences(std::shared_ptr<const Corpus> corpus, std::vector<int64_t> chosen, Objective objective, int64_t seed)
      : corpus_(std::move(corpus)), chosen_(std::move(chosen)), objective_(std::move(objective)), random_(seed) {}

  int64_t size() const override { return chosen_.empty() ? corpus_->size() : std::ssize(chosen_); }
  int64_t cost(int64_t example) const override { return corpus_->length(index_of(example)); }
  uint64_t digest() const override { return Digest().add(corpus_->digest()).add_all(chosen_).value(); }

  std::unique_ptr<Batch> make_batch(std::span<const Pick> picks, const Occasion& occasion) const override {
    const Random random = occasion.noise ? random_("targets")(occasion.epoch) : random_("evaluation targets");
    auto batch = std::make_unique<LanguageBatch>();
    for (const Pick& pick : picks) {
      const int64_t index = index_of(pick.example);
      objective_(*corpus_, index, random(index), pick.place, *batch);
    }
    return batch;
  }

 private:
  int64_t index_of(int64_t example) const { return chosen_.empty() ? example : chosen_[example]; }

  std::shared_ptr<const Corpus> corpus_;
  std::vector<int64_t> chosen_;
  Objective objective_;
  Random random_;
};

/// Judges by a sample, so that a second start on a large corpus does not read all of it.
void warn_of_unknown_tokens(const Corpus& corpus, const Pretrained& model, const Log& log) {
  constexpr int64_t kSample = 256;
  int64_t tokens = 0;
  int64_t unknown = 0;
  for (int64_t index = 0; index < corpus.size(); index += std::max<int64_t>(1, corpus.size() / kSample)) {
    tokens += corpus.length(index);
    unknown += std::ranges::count(corpus.sequence(index), model.tokenizer.unknown_id());
  }
  if (unknown * 10 > tokens) {
    log.warn(
        "about {}% of those tokens are not in the vocabulary of {}\nA --model for this text's language will do better.",
        unknown * 100 / tokens, model.source->name());
  }
}

std::shared_ptr<const Corpus> open_corpus(const std::vector<std::string>& paths, const Pretrained& model,
                                          const Context& context) {
  const Settings& settings = context.settings;
  const CorpusOptions options{.input = settings,
                              .max_length = model.max_length,
                              .threads = static_cast<int>(*settings.threads),
                              .whole_word = settings.whole_word,
                              .word_list = settings.word_list};
  auto corpus = std::make_shared<const Corpus>(std::vector<std::filesystem::path>(paths.begin(), paths.end()),
                                               model.tokenizer, options, context.log);
  warn_of_unknown_tokens(*corpus, model, context.log);
  return corpus;
}

/// A perplexity over no targets would read as a perfect one.
void require_targets(const Examples& examples, std::string_view source) {
  for (Pick pick; pick.example < examples.size(); ++pick.example) {
    if (examples.make_batch({&pick, 1}, {})->targets > 0) return;
  }
  reject("{}: no token of its {} was chosen to be predicted\nEvaluate on more text, or raise --mask-rate.", source,
         count_of(examples.size(), "sequence"));
}

}  // namespace

Pretrained open_for_pretraining(Context& context) {
  Settings& settings = context.settings;
  const bool given = settings.max_length.has_value();
  Pretrained pretrained = Pretrained::open(settings, context.log);
  if (!given) settings.max_length = pretrained.max_length = std::min(pretrained.max_length, kPretrainingLength);
  return pretrained;
}

Problem pretraining_problem(Pretrained pretrained, const Objective& objective, ModelCard card, Context& context) {
  Settings& settings = context.settings;
  const auto sequences = [&](std::shared_ptr<const Corpus> corpus, std::vector<int64_t> chosen) {
    return std::make_unique<Sequences>(std::move(corpus), std::move(chosen), objective, settings.seed);
  };
  const std::shared_ptr<const Corpus> corpus = open_corpus(settings.train, pretrained, context);

  Problem problem;
  std::vector<int64_t> kept;
  if (settings.valid) problem.validation = sequences(open_corpus({*settings.valid}, pretrained, context), {});
  if (settings.valid_fraction) {
    kept.resize(corpus->size());
    std::iota(kept.begin(), kept.end(), 0);
    problem.validation = sequences(corpus, hold_out(kept, settings));
    context.log.note("validation: {} of those", count_of(problem.validation->size(), "sequence"));
  }
  if (problem.validation) require_targets(*problem.validation, settings.valid.value_or("--valid-fraction"));
  problem.training = sequences(corpus, std::move(kept));
  settle_epochs(*problem.training, settings);

  card.options["seed"] = std::to_string(settings.seed);  // So that `evaluate` draws the targets that validation did.
  auto model = std::make_unique<LanguageModel>(std::move(pretrained), IfMissing::initialize, context);
  problem.task = std::make_unique<LanguageTask>(std::move(model), std::move(card), context.group);
  return problem;
}

Problem perplexity_problem(Pretrained pretrained, const Objective& objective, Context& context) {
  const Settings& settings = context.settings;
  Problem problem;
  problem.validation = std::make_unique<Sequences>(open_corpus({*settings.data}, pretrained, context),
                                                   std::vector<int64_t>(), objective, settings.seed);
  require_targets(*problem.validation, *settings.data);
  auto model = std::make_unique<LanguageModel>(std::move(pretrained), IfMissing::refuse, context);
  problem.task = std::make_unique<LanguageTask>(std::move(model), ModelCard(), context.group);
  return problem;
}

}  // namespace lockstep
