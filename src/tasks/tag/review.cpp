#include "tasks/tag/review.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

std::vector<Entity> only_in(std::span<const Entity> these, std::span<const Entity> others) {
  std::vector<Entity> rest(these.begin(), these.end());
  std::vector<Entity> sorted(others.begin(), others.end());
  std::ranges::sort(sorted);
  std::erase_if(rest, [&](const Entity& entity) { return std::ranges::binary_search(sorted, entity); });
  return rest;
}

/// An entity that was missed and one that was added are a confusion of types if their spans are the same.
void count_confusions(std::span<const Entity> missed, std::vector<Entity> added, Review& review) {
  for (const Entity& entity : missed) {
    const auto twin = std::ranges::find_if(
        added, [&](const Entity& other) { return other.start == entity.start && other.end == entity.end; });
    review.count(entity.type, twin == added.end() ? "" : twin->type);
    if (twin != added.end()) added.erase(twin);
  }
  for (const Entity& entity : added) review.count("", entity.type);
}

/// "Paris (LOC)", one a line.
std::string list_entities(const std::string& text, std::span<const Entity> entities) {
  const std::vector<std::string_view> texts = entity_texts(text, entities);
  std::string list;
  for (size_t i = 0; i < texts.size(); ++i)
    list += fmt::format("{}{} ({})", i > 0 ? "\n" : "", texts[i], entities[i].type);
  return list;
}

/// A loss is minus the log of the truth's probability, so this asks for the loss as if the answer were true.
double answer_probability(const TagHead& head, const Tensor& rows, const Tagging& answer, std::vector<Entity> spans) {
  TagExample believed;
  believed.sentence.entities = std::move(spans);
  TagBatch batch;
  batch.examples = {&believed};
  batch.lengths = {rows.size(0)};
  batch.tags.assign(answer.tags.begin(), answer.tags.end());
  return std::exp(-head.loss(rows, batch).item<double>());
}

}  // namespace

Review review_taggings(const TagHead& head, const Tensor& outputs, const TagChoice& choice,
                       std::span<const Tagging> found, const TagBatch& batch) {
  Review review(Review::Kind::entities);
  const std::vector<Tensor> rows = outputs.split_with_sizes(batch.lengths);
  for (size_t i = 0; i < found.size(); ++i) {
    const AlignedSentence& sentence = batch.examples[i]->sentence;
    const std::vector<Entity> missed = only_in(sentence.gold, found[i].entities);
    const std::vector<Entity> added = only_in(found[i].entities, sentence.gold);
    for (const Entity& right : only_in(sentence.gold, missed)) review.count(right.type, right.type);
    count_confusions(missed, added, review);
    if (missed.empty() && added.empty()) continue;
    const std::vector<Entity> spans = choice.entities.empty() ? std::vector<Entity>() : choice.entities[i];
    review.add({.gravity = answer_probability(head, rows[i], found[i], spans),
                .example = {batch.examples[i]->where, shortened(sentence.text)},
                .expected = list_entities(sentence.text, missed),
                .predicted = list_entities(sentence.text, added)});
  }
  return review;
}

}  // namespace lockstep
