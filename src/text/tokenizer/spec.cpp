#include "text/tokenizer/spec.h"

#include "text/tokenizer/stages/normalizer.h"
#include "text/tokenizer/stages/post_processor.h"

namespace lockstep {
namespace {

void open_sequence(Settings component, const std::string& list, std::vector<Settings>& components) {
  constexpr size_t kMostComponents = 32;
  if (component.text("type") != "Sequence") {
    components.push_back(std::move(component));
    if (components.size() > kMostComponents)
      reject("{}: it has more than {} {}, which is the limit", components[0].where, kMostComponents, list);
    return;
  }
  for (Json& inner : component.get(list, std::vector<Json>()))
    open_sequence({std::move(inner), component.where}, list, components);
}

bool is_lower_casing(const Settings& normalizer) {
  const std::string type = normalizer.text("type");
  return type == "Lowercase" || (type == "BertNormalizer" && normalizer.get("lowercase", true));
}

}  // namespace

std::vector<Settings> Settings::components(const std::string& stage, const std::string& list) const {
  std::vector<Settings> all;
  if (Json value = get(stage, Json()); !value.is_null()) open_sequence({std::move(value), where}, list, all);
  return all;
}

void reject_component(const std::string& where, std::string_view what, const std::string& name,
                      const std::vector<std::string>& known) {
  reject("{}: the {} {} is not supported\nLockstep has: {}.", where, what, quote(name),
         list_names(known, known.size()));
}

std::string TokenizerSpec::model_type() const { return stages.part("model").text("type"); }

std::optional<BertSettings> TokenizerSpec::bert_settings() const {
  const Settings model = stages.part("model");
  if (model.text("type") != "WordPiece" || model.get("max_input_chars_per_word", 100) != 100) return std::nullopt;
  const Settings normalizer = stages.part("normalizer");
  const bool is_bert = normalizer.text("type") == "BertNormalizer" && normalizer.get("clean_text", true) &&
                       stages.part("pre_tokenizer").text("type") == "BertPreTokenizer";
  return is_bert ? std::optional(read_bert_settings(normalizer)) : std::nullopt;
}

bool TokenizerSpec::is_plain_bert() const {
  const auto cls = role("cls_token");
  const auto sep = role("sep_token");
  const auto unknown = role("unk_token");
  return bert_settings() && cls && sep && unknown && read_template(*this) == bert_template(*cls, *sep);
}

bool TokenizerSpec::is_byte_level() const {
  return std::ranges::any_of(stages.components("pre_tokenizer", "pretokenizers"),
                             [](const Settings& each) { return each.text("type") == "ByteLevel"; });
}

bool TokenizerSpec::lower_cases() const {
  return std::ranges::any_of(stages.components("normalizer", "normalizers"), is_lower_casing);
}

void TokenizerSpec::set_lower_case(bool wanted) {
  if (wanted == lower_cases()) return;
  Json normalizers = Json::array();
  if (wanted) normalizers.push_back({{"type", "Lowercase"}});
  for (Settings& each : stages.components("normalizer", "normalizers")) {
    if (each.text("type") == "BertNormalizer") each.json["lowercase"] = false;
    if (each.text("type") != "Lowercase") normalizers.push_back(std::move(each.json));
  }
  stages.json["normalizer"] = {{"type", "Sequence"}, {"normalizers", std::move(normalizers)}};
}

void TokenizerSpec::set_prefix_space(bool wanted) {
  if (stages.part("pre_tokenizer").text("type") != "ByteLevel") return;
  stages.json["pre_tokenizer"]["add_prefix_space"] = wanted;
  // The step that trims offsets must know that the first space is not the text's.
  const std::string processor = stages.part("post_processor").text("type");
  if (processor == "RobertaProcessing" || (processor == "ByteLevel" && wanted))
    stages.json["post_processor"]["add_prefix_space"] = wanted;
}

}  // namespace lockstep
