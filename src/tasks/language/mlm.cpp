#include "tasks/language/generation.h"
#include "tasks/language/language.h"
#include "tasks/language/pretraining.h"
#include "text/corpus/masking.h"

namespace lockstep {
namespace {

/// Throws an InputError for a vocabulary with no [MASK].
Objective masked_objective(const Tokenizer& tokenizer, const MaskingOptions& options) {
  return [masker = Masker(tokenizer, options.mask_rate), whole_word = options.by_word()](
             const Corpus& corpus, int64_t index, const Random& random, int64_t place, LanguageBatch& batch) {
    const MaskedSequence masked =
        masker.mask(random, corpus.sequence(index), whole_word ? corpus.word_starts(index) : std::vector<bool>());
    batch.add_masked(masked.input_ids, masked.positions, masked.targets, place);
  };
}

/// A sequence that the model reads to fill some masks of one input.
struct MaskWindow {
  size_t input = 0;
  std::vector<int32_t> ids;
  std::vector<int64_t> masks;  ///< Positions in `ids`.
};

/// A text that fits is one window. In a longer one each mask has its own, centred on it where the text allows.
void add_mask_windows(size_t input, const std::vector<int32_t>& ids, const Pretrained& model,
                      std::vector<MaskWindow>& windows) {
  const int64_t length = std::min<int64_t>(std::ssize(ids), model.max_length);
  const Frame& frame = model.tokenizer.frame();
  const int64_t ahead = std::ssize(frame.opening) + ((length - frame.size()) / 2);
  int64_t last_start = -1;
  for (int64_t at = 0; at < std::ssize(ids); ++at) {
    if (ids[at] != model.tokenizer.mask_id()) continue;
    const int64_t start = std::clamp<int64_t>(at - ahead, 0, std::ssize(ids) - length);
    if (std::exchange(last_start, start) != start) {
      MaskWindow& window = windows.emplace_back(input, std::vector(ids.begin() + start, ids.begin() + start + length));
      std::ranges::copy(frame.opening, window.ids.begin());
      std::ranges::copy(frame.closing, window.ids.end() - std::ssize(frame.closing));
    }
    windows.back().masks.push_back(at - start);
  }
}

/// Answers each text with the likeliest tokens for each of its [MASK]s.
class MaskFiller : public Predictor {
 public:
  MaskFiller(Pretrained pretrained, const Context& context)
      : input_(open_single_texts(pretrained, context)),
        model_(std::move(pretrained), IfMissing::refuse, context),
        batch_size_(context.options.get<BatchOptions>().batch_size),
        group_(context.group),
        log_(context.log) {}

  std::vector<InputRow> read(size_t most) override { return input_.read(most); }
  Accepted accept(const Json& given) const override { return input_.accept_single(given, model_.text.files, {}); }
  ModelTraits traits() const override { return {&model_.text}; }

  std::vector<Json> answer(std::span<const Query> share) override {
    const Pretrained& files = model_.text.files;
    std::vector<MaskWindow> windows;
    for (size_t i = 0; i < share.size(); ++i) {
      const size_t before = windows.size();
      add_mask_windows(i, input_.encode(share[i], files.tokenizer, {}).ids, files, windows);
      unmasked_ += windows.size() == before ? 1 : 0;
    }
    std::vector<Json> answers(share.size(), Json{{"masks", Json::array()}});
    for (size_t first = 0; first < windows.size(); first += batch_size_) {
      fill(std::span(windows).subspan(first, std::min(batch_size_, windows.size() - first)), answers);
    }
    return answers;
  }

  Json example_answer() const override {
    return {{"masks", Json::array({likeliest(at::zeros({model_.text.files.tokenizer.size()}))})}};
  }

  void finish() override {
    input_.report();
    const int64_t count = group_.sum(unmasked_);
    const Tokenizer& tokenizer = model_.text.files.tokenizer;
    if (count > 0) {
      log_.note("{} no {} to fill", count_of(count, "input has", "inputs have"), tokenizer.token(*tokenizer.mask_id()));
    }
  }

 private:
  void fill(std::span<const MaskWindow> windows, std::vector<Json>& answers) const {
    PackedTokens packed;
    std::vector<int64_t> rows;
    for (const MaskWindow& window : windows) {
      for (const int64_t position : window.masks) rows.push_back(packed.rows() + position);
      packed.append(window.ids, static_cast<int32_t>(window.ids.size()), 0);
    }
    const Tensor logits = model_.head.logits(model_.text.encoder.forward(packed, std::nullopt, rows).states);
    int64_t row = 0;
    for (const MaskWindow& window : windows) {
      for (size_t i = 0; i < window.masks.size(); ++i)
        answers[window.input]["masks"].push_back(likeliest(logits[row++]));
    }
  }

  Json likeliest(const Tensor& logits) const {
    constexpr int64_t kCandidates = 5;
    const Tokenizer& tokenizer = model_.text.files.tokenizer;
    // The model's table may have rows beyond the vocabulary.
    const Tensor probabilities = logits.softmax(0).narrow(0, 0, tokenizer.size());
    const auto [values, indices] = probabilities.topk(std::min(kCandidates, probabilities.size(0)));
    const std::vector<double> scores = to_vector<double>(values);
    Json candidates = Json::array();
    for (const int32_t id : to_vector<int32_t>(indices)) {
      candidates.push_back({{"token", tokenizer.readable(id)}, {"id", id}, {"score", scores[candidates.size()]}});
    }
    return candidates;
  }

  TextInput input_;
  LanguageModel model_;
  size_t batch_size_;
  Group group_;
  Log log_;
  int64_t unmasked_ = 0;
};

Problem mlm_training(const Context& context) {
  const auto& options = context.options.get<MaskingOptions>();
  Pretrained pretrained = open_for_pretraining(context);
  const Objective objective = masked_objective(pretrained.tokenizer, options);
  ModelCard card{.task = "mlm", .options = {{"mask-rate", fmt::format("{}", options.mask_rate)}}};
  if (options.by_word()) card.options["whole-word"] = "true";
  Problem problem = pretraining_problem(std::move(pretrained), objective, std::move(card), context);
  problem.options = problem.options.with(MaskingOptions{options.mask_rate, options.by_word(), options.word_list});
  return problem;
}

Problem mlm_evaluation(const Context& context) {
  Pretrained pretrained = open_for_pretraining(context);
  const Objective objective = masked_objective(pretrained.tokenizer, context.options.get<MaskingOptions>());
  return perplexity_problem(std::move(pretrained), objective, context);
}

std::unique_ptr<Predictor> mlm_prediction(const Context& context) {
  Pretrained pretrained = open_pretrained(context.options, context.log);
  if (!pretrained.tokenizer.mask_id())
    reject("--model {}: its vocabulary has no [MASK] token", *pretrained.options.model);
  pretrained.tokenizer.frame().room(pretrained.max_length, 1);
  return std::make_unique<MaskFiller>(std::move(pretrained), context);
}

}  // namespace

TaskKind mlm_kind() {
  return {.name = "mlm",
          .summary = "pretrain on plain text by filling in masked tokens",
          .example = "--train corpus.txt --valid-fraction 0.01 --output model",
          .architecture = "BertForMaskedLM",
          .options = mlm_options(),
          .training_defaults = {{"model", {kDefaultMaskedModel}}},
          .for_training = mlm_training,
          .for_evaluation = mlm_evaluation,
          .for_prediction = mlm_prediction};
}

}  // namespace lockstep
