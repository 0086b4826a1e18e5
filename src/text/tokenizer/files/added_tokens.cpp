#include "text/tokenizer/files/added_tokens.h"

#include <charconv>
#include <map>

namespace lockstep {
namespace {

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
    constexpr size_t kLongestToken = 1024;  // Each place in a text may be compared this far.
    if (token.content.size() > kLongestToken)
      reject("--model: the added token {} is longer than the limit of {} bytes", quote(token.content), kLongestToken);
    const auto [entry, is_new] = tokens_.emplace(token.content, token);
    if (is_new) entry->second.id = vocabulary_.find(token.content).value_or(next_id_);
    if (entry->second.id == next_id_) ++next_id_;
    entry->second.special |= token.special;
    return entry->second.id;
  }

  bool has(const std::string& content) const { return tokens_.contains(content); }
  bool knows(const std::string& content) const { return has(content) || vocabulary_.find(content); }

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
void read_listed_tokens(ModelSource& source, const Settings& config, const Settings& stored, AddedTokens& added) {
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

/// The token that the class gives a role. Where there is no class to say, one that is listed under a usual name.
Json usual_token(size_t role, const TokenizerClass& kind, const AddedTokens& added) {
  if (kind.format != VocabularyFormat::any) {
    if (kind.roles[role].empty()) return {};
    // RoBERTa's mask stands for a word together with the space before it.
    return {{"content", kind.roles[role]},
            {"lstrip", kRoles[role] == "mask_token" && kind.framing == Framing::roberta}};
  }
  for (const RoleTokens& usual : {kBertRoles, kRobertaRoles, kGpt2Roles}) {
    if (!usual[role].empty() && added.has(std::string(usual[role]))) return usual[role];
  }
  return {};
}

}  // namespace

Settings read_settings(ModelSource& source, const std::string& name) {
  const auto path = source.find(name);
  return path ? Settings{read_json(*path), path->string()} : Settings{};
}

void read_added_tokens(ModelSource& source, const Settings& config, const TokenizerClass& kind, TokenizerSpec& spec) {
  AddedTokens added(spec.vocabulary);
  read_listed_tokens(source, config, spec.stages, added);
  spec.stages.json.erase("added_tokens");
  const auto special = [&](const Json& value) {
    AddedToken token = parse_token(value, -1, true, config.where);
    token.special = true;
    return token;
  };
  for (size_t role = 0; role < kRoles.size(); ++role) {
    const std::string key(kRoles[role]);
    const Json value = config.get(key, usual_token(role, kind, added));
    if (value.is_null()) continue;
    const bool may_be_new = (key == "bos_token" || key == "eos_token") && !config.get(key, Json()).is_null();
    if (may_be_new || added.knows(special(value).content)) spec.roles[key] = added.add(special(value));
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const Json& value : config.get(key, Json::array())) added.add(special(value));
  }
  spec.added = added.by_id();
}

std::string token_for_role(const std::string& role, const Settings& config, const TokenizerClass& kind) {
  const std::string_view usual = kind.roles.at(std::ranges::find(kRoles, role) - kRoles.begin());
  return parse_token(config.get(role, Json(usual)), -1, true, config.where).content;
}

Json added_token_as_json(const AddedToken& token) {
  return {{"content", token.content},         {"special", token.special}, {"normalized", token.normalized},
          {"single_word", token.single_word}, {"lstrip", token.lstrip},   {"rstrip", token.rstrip}};
}

}  // namespace lockstep
