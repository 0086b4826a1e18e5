#include "tasks/tag/tagger.h"

#include "tasks/tag/stored_head.h"

namespace lockstep {

Tagger::Tagger(Pretrained pretrained, TagDesign wanted, IfMissing missing, const Context& context)
    : design(std::move(wanted)), text(std::move(pretrained), context.seed(), context.compute) {
  if (missing == IfMissing::initialize) adapt_stored_head(text, design, context);
  head = make_tag_head(design, text, context.options.get<TagOptions>().crf_rate_scale(), missing);
  text.finish_loading(context.log);
}

Tensor Tagger::outputs(const TagBatch& batch) const {
  Operations& operations = *text.weights.compute().operations;
  std::vector<Tensor> parts;
  for (const auto& [packed, rows] : batch.passes) {
    if (rows.empty()) continue;
    const int64_t units = std::ssize(rows);
    const Encoded encoded = text.encoder.forward(packed, batch.step_rng, rows);
    const Tensor features = operations.dropout(encoded.states.to(at::kFloat), encoded.head_dropout);
    const Tensor padded = at::constant_pad_nd(features, {0, 0, 0, round_rows(units) - units});
    parts.push_back(operations.linear(padded, head->dense()).narrow(0, 0, units));
  }
  return parts.size() == 1 ? parts[0] : at::cat(parts);
}

std::vector<Tagging> Tagger::taggings(const TagChoice& choice, const TagBatch& batch) const {
  const std::vector<int32_t> tags = to_vector<int32_t>(choice.tags);
  std::vector<Tagging> all(batch.examples.size());
  auto first = tags.begin();
  for (size_t i = 0; i < all.size(); first += batch.lengths[i++]) {
    all[i].tags.assign(first, first + batch.lengths[i]);
    all[i].units = choice.entities.empty() ? design.tags.decode(all[i].tags) : choice.entities[i];
    all[i].entities = batch.examples[i]->sentence.in_text(all[i].units);
  }
  return all;
}

ModelCard Tagger::save(const std::filesystem::path& folder) const {
  // Transformers has no class for the other heads, and would tag wrongly with a CRF's emissions alone.
  const char* architecture = design.head == "softmax" ? "BertForTokenClassification" : "BertModel";
  ModelCard card =
      text.save(folder, text.files.config.to_json(architecture, design.tags.names()), text.weights.tensors());
  design.add_to(card);
  return card;
}

}  // namespace lockstep
