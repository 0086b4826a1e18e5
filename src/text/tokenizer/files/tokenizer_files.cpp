#include "text/tokenizer/files/tokenizer_files.h"

#include "text/tokenizer/files/added_tokens.h"
#include "text/tokenizer/files/bert_files.h"
#include "text/tokenizer/files/sentencepiece_file.h"
#include "text/tokenizer/files/tokenizer_class.h"
#include "text/tokenizer/files/tokenizer_json.h"
#include "text/tokenizer/files/vocabulary_files.h"
#include "text/tokenizer/stages/post_processor.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

fs::path required_file(ModelSource& source, const std::string& name, const TokenizerClass& kind) {
  if (const std::optional<fs::path> file = source.find(name)) return *file;
  source.confirm_absent(name);
  reject(
      "--model {}: it has no {}, which a {} needs\nCopy that file, or a tokenizer.json, from the model that this one "
      "was made from.",
      source.name(), name, kind.name);
}

TokenizerSpec read_byte_level_files(ModelSource& source, const TokenizerClass& kind) {
  TokenizerSpec spec =
      read_vocab_and_merges(required_file(source, "vocab.json", kind), required_file(source, "merges.txt", kind));
  const Json byte_level = {{"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", true}};
  spec.stages.json = {{"normalizer", nullptr},
                      {"pre_tokenizer", byte_level},
                      {"post_processor", nullptr},
                      {"decoder", byte_level},
                      {"model", {{"type", "BPE"}}}};
  return spec;
}

TokenizerSpec read_sentencepiece_files(ModelSource& source, const TokenizerClass& kind, const Settings& config) {
  SentencePieceModel model = read_sentencepiece_file(required_file(source, std::string(kind.file), kind));
  model.add_dummy_prefix &= config.get("add_prefix_space", true);
  if (kind.adapt != nullptr) kind.adapt(config, model);
  return spec_of(model);
}

/// BERT's tokenizer is the one whose settings may be spread over three files.
bool has_bert_stages(const TokenizerSpec& stored, const TokenizerClass& kind) {
  if (kind.format != VocabularyFormat::word_piece) return stored.bert_settings().has_value();
  return stored.model_type() == "WordPiece" && stored.stages.part("normalizer").text("type") == "BertNormalizer" &&
         stored.stages.part("pre_tokenizer").text("type") == "BertPreTokenizer";
}

Json bert_config(const TokenizerSpec& spec) {
  const BertSettings settings = *spec.bert_settings();
  return {{"tokenizer_class", "BertTokenizer"},
          {"do_lower_case", settings.lower_case},
          {"strip_accents", settings.strip_accents == settings.lower_case ? Json() : Json(settings.strip_accents)},
          {"tokenize_chinese_chars", settings.split_chinese}};
}

/// Any other class would build a pipeline of its own around the vocabulary.
Json pipeline_config(const TokenizerSpec& spec) {
  Json config = {{"tokenizer_class", "PreTrainedTokenizerFast"},
                 {"model_input_names", Json::array({"input_ids", "token_type_ids", "attention_mask"})}};
  if (!read_template(spec).pair.second_segment) config["model_input_names"].erase(1);
  if (const Settings first = spec.stages.part("pre_tokenizer"); first.text("type") == "ByteLevel")
    config["add_prefix_space"] = first.get("add_prefix_space", true);
  return config;
}

}  // namespace

TokenizerSpec read_tokenizer_files(ModelSource& source, std::optional<bool> lower_case, const Log& log) {
  Settings config = read_settings(source, "tokenizer_config.json");
  if (!config.json.contains("added_tokens_decoder"))
    config.json.update(read_settings(source, "special_tokens_map.json").json);
  const auto json_file = source.find("tokenizer.json");
  TokenizerSpec spec = json_file ? read_tokenizer_json(*json_file) : TokenizerSpec{};
  const TokenizerClass* kind = &choose_tokenizer_class(source, config, json_file ? &spec : nullptr);

  const bool is_bert = json_file ? has_bert_stages(spec, *kind) : kind->format == VocabularyFormat::word_piece;
  bool class_frames = !json_file;
  if (is_bert) {
    read_bert_files(source, config, lower_case, log, spec);
    if (spec.stages.get("post_processor", Json()).is_null() && kind->format != VocabularyFormat::word_piece)
      kind = &bert_class();
    class_frames = kind->format == VocabularyFormat::word_piece;
  } else if (!json_file) {
    spec = kind->format == VocabularyFormat::byte_level ? read_byte_level_files(source, *kind)
                                                        : read_sentencepiece_files(source, *kind, config);
  }

  read_added_tokens(source, config, *kind, spec);
  if (const auto unknown = spec.role("unk_token"); unknown && is_bert)
    spec.stages.json["model"]["unk_token"] = spec.token(*unknown);
  if (class_frames) spec.stages.json["post_processor"] = post_processor_of(*kind, config, spec);
  if (const auto wanted = config.flag("add_prefix_space"); wanted && kind->format == VocabularyFormat::byte_level)
    spec.set_prefix_space(*wanted);
  if (lower_case) spec.set_lower_case(*lower_case);
  spec.split_special_tokens = config.get("split_special_tokens", false);
  spec.truncate_left = config.get<std::string>("truncation_side", "right") == "left";
  return spec;
}

void write_tokenizer_files(const TokenizerSpec& spec, const fs::path& folder, int max_length) {
  const bool is_bert = spec.is_plain_bert();
  Json config = is_bert ? bert_config(spec) : pipeline_config(spec);
  config["model_max_length"] = max_length;
  config["split_special_tokens"] = spec.split_special_tokens;
  config["truncation_side"] = spec.truncate_left ? "left" : "right";
  for (size_t role = 0; role < kRoles.size(); ++role) {
    const std::string key(kRoles[role]);
    const std::optional<int32_t> id = spec.role(key);
    if (id || (is_bert && !kBertRoles[role].empty())) config[key] = id ? Json(spec.token(*id)) : Json();
  }
  for (const AddedToken& token : spec.added) {
    const bool has_role = std::ranges::any_of(spec.roles, [&](const auto& role) { return role.second == token.id; });
    if (token.special && !has_role) config["additional_special_tokens"].push_back(token.content);
    config["added_tokens_decoder"][std::to_string(token.id)] = added_token_as_json(token);
  }
  is_bert ? write_vocab_txt(folder / "vocab.txt", spec.vocabulary)
          : write_tokenizer_json(folder / "tokenizer.json", spec);
  write_json(folder / "tokenizer_config.json", config);
}

}  // namespace lockstep
