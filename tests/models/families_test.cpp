// Each family, from a TensorFlow checkpoint, against the outputs that bert4keras recorded.
#include <gmock/gmock.h>

#include "models/heads/classifier.h"
#include "models/heads/language_head.h"
#include "support/files.h"
#include "support/json_tensor.h"

namespace lockstep {
namespace {

class RecordedFamily : public testing::TestWithParam<std::string> {
 protected:
  RecordedFamily() {
    options_.model = test::test_data("bert4keras/models/" + GetParam());
    if (GetParam() == "roformer") options_.family = GetParam();  // The others' files tell.
    expected_ = read_json(*options_.model + "/expected.json");
  }

  TextModel load() { return {Pretrained::open(options_, {}, Log()), 0, {.operations = make_cpu_operations()}}; }

  /// `mask` is the suffix of the recorded keys: none, "_unilm" or "_lm".
  static PackedTokens packed(const Json& input, const std::string& mask = "") {
    const auto first_segment = static_cast<int32_t>(std::ranges::count(input["segment_ids"], Json(0)));
    PackedTokens tokens;
    tokens.append(input["token_ids"].get<std::vector<int32_t>>(), first_segment, 0,
                  mask.empty() ? std::nullopt : std::optional(mask == "_lm" ? 0 : first_segment));
    return tokens;
  }

  static void expect_recorded(const Tensor& actual, const Json& recorded) {
    EXPECT_LT((actual - test::json_tensor(recorded)).abs().max().item<float>(), 1e-4);
  }

  const at::NoGradGuard no_gradient_;
  ModelOptions options_;
  Json expected_;
};

TEST_P(RecordedFamily, GivesItsHiddenStatesUnderEveryMask) {
  const TextModel model = load();
  EXPECT_EQ(model.files.config.family->name, GetParam());
  for (const Json& input : expected_["cases"]) {
    for (const std::string mask : {"", "_unilm", "_lm"}) {
      if (GetParam() == "electra" && !mask.empty()) continue;  // bert4keras has no such ELECTRA.
      expect_recorded(model.encoder.forward(packed(input, mask), std::nullopt).states,
                      input["last_hidden_state" + mask]);
    }
  }
}

TEST_P(RecordedFamily, GivesItsHiddenStatesBeyondItsPositions) {
  const Json& input = expected_["long"];
  options_.hierarchical_positions = input["hierarchical_position"];
  const TextModel model = load();
  const PackedTokens tokens = packed(input);
  ASSERT_GT(tokens.rows(), 2 * model.files.config.positions);
  EXPECT_GE(model.files.max_length, tokens.rows());
  expect_recorded(model.encoder.forward(tokens, std::nullopt).states, input["last_hidden_state"]);
}

INSTANTIATE_TEST_SUITE_P(Each, RecordedFamily,
                         testing::Values("bert", "albert", "electra", "roformer", "nezha", "roformer_v2"));

class RecordedHeads : public RecordedFamily {};

TEST_P(RecordedHeads, GiveThePooledOutputAndTheNextSentence) {
  TextModel model = load();
  const Pooler pooler(model, IfMissing::refuse);
  Classifier::start_from(model, "cls.seq_relationship", {0, 1});
  const Classifier next_sentence(model, 2, Classifier::Input::pooler, IfMissing::refuse);
  for (const Json& input : expected_["cases"]) {
    const PackedTokens tokens = packed(input);
    expect_recorded(pooler.forward(model.encoder.forward(tokens, std::nullopt, {0}).states)[0], input["pooled_output"]);
    expect_recorded(next_sentence.logits(tokens, std::nullopt).softmax(1)[0], input["nsp_probs"]);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, RecordedHeads, testing::Values("bert", "albert", "roformer", "nezha"));

class RecordedLanguageHead : public RecordedFamily {};

TEST_P(RecordedLanguageHead, GivesTheMaskedTokensUnderEveryMask) {
  TextModel model = load();
  const LanguageHead head(model.encoder, model.weights, IfMissing::refuse);
  for (const Json& input : expected_["cases"]) {
    for (const std::string mask : {"", "_unilm", "_lm"}) {
      for (const Json& likeliest : input.at("mlm_top5" + mask)) {
        const std::vector<int64_t> rows = {likeliest["position"].get<int64_t>()};
        const Tensor logits = head.logits(model.encoder.forward(packed(input, mask), std::nullopt, rows).states);
        const auto [probabilities, ids] = logits[0].softmax(0).topk(5);
        EXPECT_EQ(Json(to_vector<int64_t>(ids)), likeliest["ids"]);
        expect_recorded(probabilities, likeliest["probs"]);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, RecordedLanguageHead,
                         testing::Values("bert", "albert", "roformer", "nezha", "roformer_v2"));

class RecordedTraining : public RecordedFamily {};

TEST_P(RecordedTraining, HasItsGradientsAndTenLosses) {
  const at::AutoGradMode with_gradient(true);
  TextModel model = load();
  const LanguageHead head(model.encoder, model.weights, IfMissing::refuse);
  for (Parameter* parameter : model.weights.parameters())
    parameter->value.requires_grad_().mutable_grad() = at::zeros(parameter->value.sizes());
  const PackedTokens tokens = packed(expected_["cases"][2]);
  const Json& training = expected_["training"];
  ASSERT_EQ(training["losses"].size(), 10U);
  for (bool is_first = true; const double expected : training["losses"]) {
    const Tensor loss = head.loss(model.encoder.forward(tokens, std::nullopt), tokens.ids).loss / tokens.rows();
    EXPECT_NEAR(loss.item<double>(), expected, 1e-4);
    loss.backward();
    NamedTensors gradients;
    for (Parameter* parameter : model.weights.parameters()) {
      add_slices(gradients, parameter->names, parameter->value.grad().clone());
      parameter->value.detach().sub_(parameter->value.grad(), training["rate"].get<double>());
      parameter->value.grad().zero_();
    }
    if (!std::exchange(is_first, false)) continue;
    for (const auto& [name, gradient] : gradients) {
      const double norm = training["first_gradient_norms"].at(model.files.config.family->tensorflow_name(name));
      EXPECT_NEAR(gradient.norm().item<double>(), norm, 1e-4 * norm) << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, RecordedTraining, testing::Values("roformer_v2"));

}  // namespace
}  // namespace lockstep
