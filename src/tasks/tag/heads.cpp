#include "tasks/tag/heads.h"

#include <array>
#include <cmath>

#include "models/heads/classifier.h"
#include "models/heads/global_pointer.h"
#include "ops/crf.h"

namespace lockstep {
namespace {

constexpr const char* kTransitions = "crf.transitions";
/// Each tag's score at the start of a sentence, and at its end. Only a CRF that came from bert4keras has them.
constexpr std::array kEndScores = {"crf.start", "crf.end"};

/// Named as in BertForTokenClassification.
Linear tag_classifier(const TagSet& tags, TextModel& model, IfMissing missing) {
  const EncoderConfig& config = model.files.config;
  return model.weights.fp32_linear({"classifier"}, config.width, tags.size(), normal_values(config.initial_deviation),
                                   missing);
}

class SoftmaxHead : public TagHead {
 public:
  SoftmaxHead(const TagSet& tags, TextModel& model, IfMissing missing) : dense_(tag_classifier(tags, model, missing)) {}

  const Linear& dense() const override { return dense_; }
  Tensor loss(const Tensor& outputs, const TagBatch& batch) const override {
    return at::cross_entropy_loss(outputs, to_tensor(batch.tags, outputs.device()), {}, at::Reduction::Sum);
  }
  TagChoice choose(const Tensor& outputs, const TagBatch& /*batch*/) const override { return {outputs.argmax(1)}; }

 private:
  Linear dense_;
};

/// Sequences that the scheme forbids have no probability, in training too, so the model need not learn the rules.
class CrfHead : public TagHead {
 public:
  CrfHead(const TagSet& tags, TextModel& model, double rate_scale, IfMissing missing)
      : operations_(*model.weights.compute().operations),
        dense_(tag_classifier(tags, model, missing)),
        transitions_(model.weights.add({kTransitions}, {tags.size(), tags.size()}, constant_values(0), missing)) {
    transitions_.rate_scale = static_cast<float>(rate_scale);
    transitions_.decays = false;  // They are biases in all but shape.
    if (const StoredWeights* stored = model.weights.stored(); stored != nullptr && stored->has(kEndScores[0])) {
      for (const char* name : kEndScores) {
        ends_.push_back(&model.weights.add({name}, {tags.size()}, constant_values(0), IfMissing::refuse));
        ends_.back()->rate_scale = transitions_.rate_scale;
      }
    }

    const auto penalty = [](bool legal) { return legal ? 0 : CrfScores::kForbidden; };
    std::vector<float> first;
    std::vector<float> last;
    std::vector<float> moves;
    for (int32_t tag = 0; tag < tags.size(); ++tag) {
      first.push_back(penalty(tags.can_start(tag)));
      last.push_back(penalty(tags.can_end(tag)));
      for (int32_t next = 0; next < tags.size(); ++next) moves.push_back(penalty(tags.can_follow(tag, next)));
    }
    const Compute& compute = model.weights.compute();
    first_ = compute.tensor(first);
    last_ = compute.tensor(last);
    moves_ = compute.tensor(moves).view({tags.size(), tags.size()});
  }

  const Linear& dense() const override { return dense_; }
  Tensor loss(const Tensor& outputs, const TagBatch& batch) const override {
    return operations_.crf_loss(scores(outputs, batch), to_tensor(batch.tags, outputs.device()));
  }
  TagChoice choose(const Tensor& outputs, const TagBatch& batch) const override {
    return {operations_.crf_best_paths(scores(outputs, batch))};
  }

 private:
  CrfScores scores(const Tensor& outputs, const TagBatch& batch) const {
    return {with_end_scores(outputs, batch.lengths), transitions_.value + moves_, first_, last_, batch.lengths};
  }

  Tensor with_end_scores(const Tensor& outputs, const std::vector<int64_t>& lengths) const {
    if (ends_.empty()) return outputs;
    const Tensor sizes = to_tensor(lengths, outputs.device());
    const Tensor ends = sizes.cumsum(0);
    const auto for_each_sentence = [&](const Parameter* scores) { return scores->value.expand({sizes.size(0), -1}); };
    return outputs.index_add(0, ends - sizes, for_each_sentence(ends_[0]))
        .index_add(0, ends - 1, for_each_sentence(ends_[1]));
  }

  Operations& operations_;
  Linear dense_;
  Parameter& transitions_;
  std::vector<Parameter*> ends_;  ///< Those of kEndScores, or none.
  Tensor first_;                  ///< These three are 0 for what is legal.
  Tensor last_;
  Tensor moves_;
};

class PointerHead : public TagHead {
 public:
  PointerHead(const TagDesign& design, TextModel& model, IfMissing missing)
      : tags_(design.tags), types_(tags_.types()), longest_(design.longest_span) {
    constexpr int64_t kQuerySize = 64;
    const int64_t width = model.files.config.width;
    dense_ = model.weights.fp32_linear({"global_pointer"}, width, std::ssize(types_) * 2 * kQuerySize,
                                       normal_values(1 / std::sqrt(width)), missing);
    // A score is a product of two of its outputs, and at the encoder's rate it is still near its start after a short
    // run.
    dense_.weight->rate_scale = dense_.bias->rate_scale = 10;
  }

  const Linear& dense() const override { return dense_; }

  Tensor loss(const Tensor& outputs, const TagBatch& batch) const override {
    std::vector<Tensor> losses;
    for (const Tensor& rows : outputs.split_with_sizes(batch.lengths)) {
      std::vector<TypedSpan> wanted;
      for (const Entity& entity : batch.examples[losses.size()]->sentence.entities) {
        wanted.push_back({entity.start, entity.end, std::ranges::find(types_, entity.type) - types_.begin()});
      }
      losses.push_back(GlobalPointer(rows, std::ssize(types_), longest_).loss(wanted));
    }
    return at::stack(losses).sum();
  }

  TagChoice choose(const Tensor& outputs, const TagBatch& batch) const override {
    TagChoice choice;
    std::vector<int64_t> tags;
    for (const Tensor& rows : outputs.split_with_sizes(batch.lengths)) {
      std::vector<Entity>& found = choice.entities.emplace_back();
      for (const auto& [start, end, type] : GlobalPointer(rows, std::ssize(types_), longest_).spans()) {
        found.push_back({static_cast<int32_t>(start), static_cast<int32_t>(end), types_[type]});
      }
      std::ranges::copy(tags_.encode(found, static_cast<int32_t>(rows.size(0))), std::back_inserter(tags));
    }
    choice.tags = to_tensor(tags, outputs.device());
    return choice;
  }

 private:
  TagSet tags_;
  std::vector<std::string> types_;
  int64_t longest_;
  Linear dense_;
};

/// The stored tagger's number for each of `tags`; none unless it has just those.
std::vector<int64_t> stored_tag_numbers(const Pretrained& model, const TagSet& tags) {
  const bool tagger = model.card ? model.card->task == "tag" : model.config.is_of_class("BertForTokenClassification");
  if (!tagger) return {};
  const std::vector<std::string> stored = model.config.label_names();
  const std::vector<std::string> wanted = tags.names();
  if (!std::ranges::is_permutation(stored, wanted)) return {};
  std::vector<int64_t> numbers(wanted.size());
  std::ranges::transform(wanted, numbers.begin(),
                         [&](const std::string& name) { return std::ranges::find(stored, name) - stored.begin(); });
  return numbers;
}

void reorder_crf(StoredWeights& stored, const Tensor& order) {
  const int64_t tags = order.size(0);
  if (stored.has(kTransitions))
    stored.replace(kTransitions, stored.read(kTransitions, {tags, tags}).index_select(0, order).index_select(1, order));
  for (const char* name : kEndScores) {
    if (stored.has(name)) stored.replace(name, stored.read(name, {tags}).index_select(0, order));
  }
}

void keep_matching_head(TextModel& model, const TagSet& tags) {
  StoredWeights* stored = model.weights.stored();
  if (stored == nullptr) return;
  const std::vector<int64_t> numbers = stored_tag_numbers(model.files, tags);
  if (numbers.empty()) {
    for (const char* prefix : {"classifier.", "crf.", "global_pointer."}) stored->hide(prefix);
  } else if (stored->has("classifier.weight")) {
    Classifier::start_from(model, "classifier", numbers);
    reorder_crf(*stored, to_tensor(numbers, at::kCPU));
  }
}

}  // namespace

std::unique_ptr<TagHead> make_tag_head(const TagDesign& design, TextModel& model, double crf_lr_multiplier,
                                       IfMissing missing) {
  if (missing == IfMissing::initialize) keep_matching_head(model, design.tags);
  if (design.finds_spans()) return std::make_unique<PointerHead>(design, model, missing);
  if (design.head == "softmax") return std::make_unique<SoftmaxHead>(design.tags, model, missing);
  return std::make_unique<CrfHead>(design.tags, model, crf_lr_multiplier, missing);
}

}  // namespace lockstep
