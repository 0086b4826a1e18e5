#include "text/tokenizer/tokenizer_files.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <utility>

#include "base/error.h"
#include "io/json.h"
#include "text/tokenizer/unicode.h"
#include "text/tokenizer/vocabulary_files.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

/// A JSON file of settings, which is empty where the model has none.
struct Settings {
  Json json = Json::object();
  std::string where;

  template <typename T>
  T get(const std::string& key, T fallback) const {
    return json_field(json, key, std::move(fallback), where);
  }
  std::optional<bool> flag(const std::string& key) const {
    return get(key, Json()).is_null() ? std::nullopt : std::optional(get(key, false));
  }
  Settings part(const std::string& key) const { return {get(key, Json::object()), where}; }
};

Settings read_settings(ModelSource& source, const std::string& name) {
  const auto path = source.find(name);
  return path ? Settings{read_json(*path), path->string()} : Settings{};
}

void require_bert_class(const Settings& config) {
  static constexpr auto kSameAsBert = std::to_array<std::string_view>(
      {"BertTokenizer", "ConvBertTokenizer", "DistilBertTokenizer", "DPRContextEncoderTokenizer",
       "DPRQuestionEncoderTokenizer", "ElectraTokenizer", "MobileBertTokenizer", "SqueezeBertTokenizer",
       "PreTrainedTokenizer", "TokenizersBackend"});  // The last two are whatever tokenizer.json says.
  const auto name = config.get<std::string>("tokenizer_class", "BertTokenizer");
  if (std::ranges::none_of(kSameAsBert, [&](std::string_view known) { return name.starts_with(known); })) {
    reject("{}: the tokenizer is a {}\nOnly BERT's WordPiece tokenizer is supported.", config.where, name);
  }
}

[[noreturn]] void reject_missing_vocabulary(ModelSource& source) {
  source.confirm_absent("vocab.txt");
  for (const std::string file :
       {"spiece.model", "30k-clean.model", "sentencepiece.bpe.model", "tokenizer.model", "merges.txt"}) {
    if (!source.has(file)) continue;
    reject("--model {}: the tokenizer is {} ({})\nOnly BERT's WordPiece tokenizer is supported.", source.name(),
           file == "merges.txt" ? "BPE" : "SentencePiece", file);
  }
  reject(
      "--model {}: it has no vocabulary: expected vocab.txt or tokenizer.json\n"
      "Copy the tokenizer's files from the model that this one was made from.",
      source.name());
}

/// Transformers prefers tokenizer.json, so a model whose two files differ gets other ids there.
void warn_if_different(const Vocabulary& text, const Vocabulary& json, const fs::path& text_file, const Log& log) {
  for (int32_t id = 0; id < json.size(); ++id) {
    const std::string_view token = json.token(id);
    const bool can_match = token.find(' ') == std::string_view::npos;
    if (!can_match || (id < text.size() && trim_end(text.token(id)) == trim_end(token))) continue;
    return log.warn("{}:{}: tokenizer.json has {} here instead\nUsing vocab.txt; delete it to use tokenizer.json.",
                    text_file.string(), id + 1, quote(token));
  }
}

/// BERT's tokenizer splits Chinese into characters, and so can never give a token that is a word of several.
void warn_of_chinese_words(const TokenizerSpec& spec, const std::string& model, const Log& log) {
  int64_t words = 0;
  for (int32_t id = 0; id < spec.vocabulary.size(); ++id) {
    const std::string_view token = spec.vocabulary.token(id);
    if (count_characters(token) > 1 && is_chinese(first_character(token).code)) ++words;
  }
  if (!spec.normalizer.split_chinese || words * 10 < spec.vocabulary.size()) return;
  log.warn(
      "{}: its vocabulary has {}, but text is read a character at a time\nThe model was trained on segmented words, "
      "and "
      "will do worse than it did there until it is trained further.",
      model, count_of(words, "Chinese word"));
}

/// An uncased vocabulary has capitals only in tokens such as [CLS] and <S>, apart from a stray few.
bool looks_uncased(const Vocabulary& vocabulary) {
  int64_t with_capitals = 0;
  int64_t with_small_letters = 0;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    std::string_view token = vocabulary.token(id);
    if (token.starts_with('[') || token.starts_with('<')) continue;
    if (std::ranges::any_of(token, [](char c) { return c >= 'a' && c <= 'z'; })) ++with_small_letters;
    if (!token.empty() && to_lower(first_character(token).code) != first_character(token).code) ++with_capitals;
  }
  return with_capitals * 100 <= with_small_letters;
}

NormalizerSettings choose_normalizer(std::optional<bool> lower_case, const Settings& config, const Settings& stored,
                                     const Vocabulary& vocabulary, const Log& log) {
  if (!lower_case) lower_case = config.flag("do_lower_case");
  if (!lower_case) lower_case = stored.flag("lowercase");
  if (!lower_case) {
    lower_case = looks_uncased(vocabulary);
    log.note("the model's files don't give its casing; its vocabulary is {} ({} overrides this)",
             *lower_case ? "uncased, so text is lower-cased" : "cased, so text keeps its case",
             *lower_case ? "--no-lower-case" : "--lower-case");
  }
  const Settings& accents = config.json.contains("strip_accents") ? config : stored;
  return {.lower_case = *lower_case,
          .strip_accents = accents.get("strip_accents", *lower_case),
          .split_chinese = config.get("tokenize_chinese_chars", stored.get("handle_chinese_chars", true))};
}

/// From a string, or an object with flags.
AddedToken parse_token(const Json& value, int32_t id, bool special, const std::string& where) {
  const Settings token{value.is_object() ? value : Json{{"content", value}}, where};
  special = token.get("special", special);
  return {.content = token.get<std::string>("content", ""),
          .id = id,
          .special = special,
          .normalized = token.get("normalized", !special),
          .single_word = token.get("single_word", false),
          .lstrip = token.get("lstrip", false),
          .rstrip = token.get("rstrip", false)};
}

/// Gives the added tokens their ids as Transformers does: the vocabulary's if it has the token, else the next.
class AddedTokens {
 public:
  explicit AddedTokens(const Vocabulary& vocabulary) : vocabulary_(vocabulary), next_id_(vocabulary.size()) {}

  /// Tokens whose ids a file states.
  void add_numbered(std::vector<AddedToken> tokens, const std::string& where) {
    std::ranges::stable_sort(tokens, {}, &AddedToken::id);
    for (const AddedToken& token : tokens) {
      const int32_t id = add(token);
      if (id == token.id || vocabulary_.find(token.content)) continue;
      reject(
          "{}: the added token {} has the id {}, but comes out as {} after a vocabulary of {}\n"
          "The tokenizer's files may come from different models.",
          where, quote(token.content), token.id, id, vocabulary_.size());
    }
  }

  int32_t add(const AddedToken& token) {
    const auto [entry, is_new] = tokens_.emplace(token.content, token);
    if (is_new) entry->second.id = vocabulary_.find(token.content).value_or(next_id_);
    if (entry->second.id == next_id_) ++next_id_;
    entry->second.special |= token.special;
    return entry->second.id;
  }

  bool knows(const std::string& content) const { return tokens_.contains(content) || vocabulary_.find(content); }

  std::vector<AddedToken> by_id() const {
    std::vector<AddedToken> tokens;
    tokens.reserve(tokens_.size());
    for (const auto& [content, token] : tokens_) tokens.push_back(token);
    std::ranges::sort(tokens, {}, &AddedToken::id);
    return tokens;
  }

 private:
  const Vocabulary& vocabulary_;
  int32_t next_id_;
  std::map<std::string, AddedToken> tokens_;
};

/// The tokens that any of the three places for them lists, the newest form first.
void read_added_tokens(ModelSource& source, const Settings& config, const Settings& stored, AddedTokens& added) {
  std::vector<AddedToken> tokens;
  for (const auto& [key, value] : config.get("added_tokens_decoder", std::map<std::string, Json>())) {
    int32_t id = -1;
    std::from_chars(key.data(), key.data() + key.size(), id);
    tokens.push_back(parse_token(value, id, false, config.where));
  }
  added.add_numbered(std::exchange(tokens, {}), config.where);
  for (const Json& value : stored.get("added_tokens", Json::array())) {
    tokens.push_back(parse_token(value, json_field(value, "id", -1, stored.where), false, stored.where));
  }
  added.add_numbered(std::exchange(tokens, {}), stored.where);
  if (config.json.contains("added_tokens_decoder")) return;

  const Settings legacy = read_settings(source, "added_tokens.json");
  for (const auto& item : legacy.json.items()) {
    // This file has no flags. A token is special if the settings name it.
    const auto names_it = [&](const Json& value) {
      return value == item.key() || (value.is_array() && std::ranges::count(value, Json(item.key())) > 0);
    };
    tokens.push_back(
        parse_token(item.key(), legacy.get(item.key(), -1), std::ranges::any_of(config.json, names_it), legacy.where));
  }
  added.add_numbered(tokens, legacy.where);
}

void read_special_tokens(const Settings& config, const std::string& vocabulary_file, AddedTokens& added,
                         TokenizerSpec& spec) {
  const auto add_special = [&](const Json& value) {
    AddedToken token = parse_token(value, -1, true, config.where);
    token.special = true;
    return added.add(token);
  };
  const auto optional = [&](const std::string& key, const char* usual) -> std::optional<int32_t> {
    const Json value = config.get(key, Json(usual));
    if (!added.knows(parse_token(value, -1, true, config.where).content)) return std::nullopt;
    return add_special(value);
  };
  const auto required = [&](const std::string& key, const char* usual) {
    if (const auto id = optional(key, usual)) return *id;
    reject(
        "{}: the vocabulary has no {} token\nExpected a BERT vocabulary: a token a line, with [UNK], [CLS] and [SEP].",
        vocabulary_file, parse_token(config.get(key, Json(usual)), -1, true, config.where).content);
  };
  spec.unknown = required("unk_token", "[UNK]");
  spec.sep = required("sep_token", "[SEP]");
  spec.cls = required("cls_token", "[CLS]");
  spec.pad = optional("pad_token", "[PAD]");
  spec.mask = optional("mask_token", "[MASK]");
  for (const char* key : {"bos_token", "eos_token"}) {
    if (const Json value = config.get(key, Json()); !value.is_null()) add_special(value);
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const Json& value : config.get(key, Json::array())) add_special(value);
  }
}

}  // namespace

int32_t TokenizerSpec::size() const { return std::max(vocabulary.size(), added.back().id + 1); }

std::string_view TokenizerSpec::token(int32_t id) const {
  return id < vocabulary.size() ? vocabulary.token(id) : added[added.size() - (size() - id)].content;
}

TokenizerSpec read_tokenizer_files(ModelSource& source, std::optional<bool> lower_case, const Log& log) {
  Settings config = read_settings(source, "tokenizer_config.json");
  require_bert_class(config);
  if (!config.json.contains("added_tokens_decoder"))
    config.json.update(read_settings(source, "special_tokens_map.json").json);

  const auto json_file = source.find("tokenizer.json");
  TokenizerJson json = json_file ? read_tokenizer_json(*json_file) : TokenizerJson{};
  const Settings stored{std::move(json.settings), json_file.value_or("").string()};
  const auto text_file = source.find("vocab.txt");
  if (!text_file && !json_file) reject_missing_vocabulary(source);

  TokenizerSpec spec;
  spec.vocabulary = text_file ? read_vocab_txt(*text_file) : json.vocabulary;
  if (text_file) warn_if_different(spec.vocabulary, json.vocabulary, *text_file, log);
  AddedTokens added(spec.vocabulary);
  read_added_tokens(source, config, stored, added);
  read_special_tokens(config, text_file ? text_file->string() : stored.where, added, spec);
  spec.added = added.by_id();
  spec.normalizer = choose_normalizer(lower_case, config, stored.part("normalizer"), spec.vocabulary, log);
  spec.split_special_tokens = config.get("split_special_tokens", false);
  spec.truncate_left = config.get<std::string>("truncation_side", "right") == "left";
  warn_of_chinese_words(spec, source.name(), log);
  return spec;
}

void write_tokenizer_files(const TokenizerSpec& spec, const fs::path& folder, int max_length) {
  const NormalizerSettings& normalizer = spec.normalizer;
  Json config = {
      {"tokenizer_class", "BertTokenizer"},
      {"do_lower_case", normalizer.lower_case},
      {"strip_accents", normalizer.strip_accents == normalizer.lower_case ? Json() : Json(normalizer.strip_accents)},
      {"tokenize_chinese_chars", normalizer.split_chinese},
      {"model_max_length", max_length},
      {"split_special_tokens", spec.split_special_tokens},
      {"truncation_side", spec.truncate_left ? "left" : "right"}};
  const std::array<std::pair<const char*, std::optional<int32_t>>, 5> roles{{{"unk_token", spec.unknown},
                                                                             {"cls_token", spec.cls},
                                                                             {"sep_token", spec.sep},
                                                                             {"pad_token", spec.pad},
                                                                             {"mask_token", spec.mask}}};
  for (const auto& [key, id] : roles) config[key] = id ? Json(spec.token(*id)) : Json();
  for (const AddedToken& token : spec.added) {
    const bool has_role = std::ranges::any_of(roles, [&](const auto& role) { return role.second == token.id; });
    if (token.special && !has_role) config["additional_special_tokens"].push_back(token.content);
    config["added_tokens_decoder"][std::to_string(token.id)] = {
        {"content", token.content},         {"special", token.special}, {"normalized", token.normalized},
        {"single_word", token.single_word}, {"lstrip", token.lstrip},   {"rstrip", token.rstrip}};
  }
  write_vocab_txt(folder / "vocab.txt", spec.vocabulary);
  write_json(folder / "tokenizer_config.json", config);
}

}  // namespace lockstep
