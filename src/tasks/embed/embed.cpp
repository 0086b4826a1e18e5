#include "tasks/embed/embed.h"

#include "models/heads/hidden_layer.h"
#include "models/loading/saved_files.h"
#include "tasks/common/options.h"
#include "tasks/common/text_input.h"
#include "text/tokenizer/token_lines.h"

namespace lockstep {
namespace {

/// A model that was trained on pairs can embed and tokenize single texts too, so its columns would only mislead.
std::optional<Columns> single_text_columns(const std::optional<ModelCard>& card) {
  return card && card->columns && !card->columns->text_pair ? card->columns : std::nullopt;
}

class Embedder : public Predictor {
 public:
  /// `recipe` has a length. With `loaded`, no weights are read.
  Embedder(Pretrained pretrained, SentenceRecipe recipe, const TextModel* loaded, const Context& context)
      : input_(context, single_text_columns(pretrained.card)), recipe_(std::move(recipe)), model_(loaded) {
    if (input_.has_pairs()) pretrained.require_pairs();
    if (loaded == nullptr) load(std::move(pretrained), context);
    context.log.note("pooling: {}{}", recipe_.pooling, recipe_.normalize ? ", scaled to length 1" : "");
  }

  std::vector<InputRow> read(size_t most) override { return input_.read(most); }
  Accepted accept(const Json& given) const override { return input_.accept(given, model_->files, recipe_.max_length); }
  ModelTraits traits() const override { return {model_}; }

  std::vector<Json> answer(std::span<const Query> share) override {
    if (share.empty()) return {};
    const PackedTokens tokens = input_.pack(share, model_->files.tokenizer, *recipe_.max_length);
    std::vector<Json> lines;
    for (const Tensor& vectors : embed(tokens)) {
      const Tensor scaled = recipe_.normalize ? vectors / vectors.norm().clamp_min(1e-12) : vectors;
      lines.push_back({{"embedding", nested(scaled)}});
    }
    return lines;
  }

  void finish() override { input_.report(); }

 private:
  void load(Pretrained pretrained, const Context& context) {
    TextModel& model = own_model_.emplace(std::move(pretrained), context.seed(), context.compute);
    if (recipe_.pooling == "pooler") {
      if (!model.weights.stored()->has(names::weight(names::kPooler))) {
        reject("--pooling pooler: {} has no pooler\nUse --pooling mean or cls.", model.files.source->name());
      }
      pooler_.emplace(model, IfMissing::refuse);
    }
    model.finish_loading(context.log);
    model_ = &model;
  }

  /// For each sequence, [width]; or [tokens, width] with no pooling. They are on the host.
  std::vector<Tensor> embed(const PackedTokens& tokens) const {
    if (recipe_.pooling == "cls" || pooler_) {
      const Tensor first = model_->encoder.forward(tokens, std::nullopt, tokens.first_rows()).states;
      return (pooler_ ? pooler_->forward(first) : first.to(at::kFloat)).cpu().unbind();
    }
    const Tensor states = model_->encoder.forward(tokens, std::nullopt).states.cpu().to(at::kFloat);
    std::vector<Tensor> vectors;
    for (const AttentionSpan& sequence : tokens.sequences) {
      const Tensor rows = states.narrow(0, sequence.first_query, sequence.queries);
      vectors.push_back(recipe_.pooling == "mean" ? rows.mean(0) : recipe_.pooling == "max" ? rows.amax(0) : rows);
    }
    return vectors;
  }

  static Json nested(const Tensor& values) {
    if (values.dim() == 1) return to_vector<float>(values);
    Json rows = Json::array();
    for (const Tensor& row : values.unbind()) rows.push_back(nested(row));
    return rows;
  }

  TextInput input_;
  SentenceRecipe recipe_;
  std::optional<TextModel> own_model_;
  const TextModel* model_;
  std::optional<Pooler> pooler_;
};

class TokenLister : public Answerer {
 public:
  TokenLister(ModelSource& source, const Context& context)
      : tokenizer_(load_checked_tokenizer(source, context.options.get<ModelOptions>().lower_case, context.log)),
        lines_(tokenizer_),
        input_(context, single_text_columns(ModelCard::load(source))),
        options_{.max_length = context.options.get<ModelOptions>().max_length, .offsets = true} {
    if (options_.max_length) tokenizer_.frame(input_.has_pairs()).room(*options_.max_length, 0);
  }

  std::vector<InputRow> read(size_t most) override { return input_.read(most); }

  std::vector<Json> answer(std::span<const Query> share) override {
    std::vector<Json> answers;
    answers.reserve(share.size());
    for (const Query& query : share) answers.push_back(Json::parse(answer_in_lines({&query, 1})));
    return answers;
  }

  std::string answer_in_lines(std::span<const Query> share) override {
    std::string text;
    for (const Query& query : share) lines_.append(input_.encode(query, tokenizer_, options_), text);
    return text;
  }

  void finish() override { input_.report(); }

 private:
  Tokenizer tokenizer_;
  TokenLines lines_;
  TextInput input_;
  EncodeOptions options_;
};

/// Opens `--model`, and settles its recipe's length.
std::pair<Pretrained, SentenceRecipe> open_for_embedding(const Context& context) {
  const bool length_given = context.options.get<ModelOptions>().max_length.has_value();
  Pretrained pretrained = open_pretrained(context.options, context.log);
  const std::optional<std::string>& pooling = context.options.get<EmbeddingOptions>().pooling;
  SentenceRecipe recipe = pooling ? SentenceRecipe{.pooling = *pooling} : SentenceRecipe::load(*pretrained.source);
  if (!length_given && recipe.max_length) pretrained.max_length = std::min(pretrained.max_length, *recipe.max_length);
  recipe.max_length = pretrained.max_length;
  return {std::move(pretrained), std::move(recipe)};
}

}  // namespace

std::unique_ptr<Predictor> make_embedder(const Context& context) {
  auto [pretrained, recipe] = open_for_embedding(context);
  return std::make_unique<Embedder>(std::move(pretrained), recipe, nullptr, context);
}

std::pair<std::unique_ptr<Predictor>, SentenceRecipe> make_unscaled_embedder(const Context& context,
                                                                             const TextModel* loaded) {
  auto [pretrained, recipe] = open_for_embedding(context);
  SentenceRecipe unscaled = recipe;
  unscaled.normalize = false;
  if (recipe.pooling == "pooler") loaded = nullptr;
  return {std::make_unique<Embedder>(std::move(pretrained), unscaled, loaded, context), recipe};
}

std::unique_ptr<Answerer> make_token_lister(const Context& context) {
  const auto& model = context.options.get<ModelOptions>();
  return std::make_unique<TokenLister>(*open_model(*model.model, context.log, model.revision), context);
}

}  // namespace lockstep
