#include "text/tokenizer/vocabulary_files.h"

#include <deque>
#include <utility>

#include "base/error.h"
#include "io/files.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

using Entries = std::vector<std::pair<std::string, uint64_t>>;

bool is_utf8_text(std::string_view text) {
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.code == 0 || (next.code >= 0x80 && next.size == 1)) return false;
    text.remove_prefix(next.size);
  }
  return true;
}

/// Parses the file, diverting `model.vocab` into `entries`: an ordered object takes quadratic time to fill.
Json parse_without_vocabulary(const fs::path& path, Entries& entries) {
  constexpr int kEntryDepth = 3;
  std::string section;
  std::string field;
  const auto divert = [&](int depth, Json::parse_event_t event, Json& value) {
    if (depth > kDeepestJson)
      reject("{}: the JSON nests deeper than the limit of {} levels", path.string(), kDeepestJson);
    const bool is_key = event == Json::parse_event_t::key;
    if (is_key && depth < kEntryDepth) (depth == 1 ? section : field) = value.get<std::string>();
    if (depth != kEntryDepth || section != "model" || field != "vocab") return true;
    if (is_key) entries.emplace_back(value.get<std::string>(), UINT64_MAX);
    if (!is_key && !entries.empty() && value.is_number_unsigned()) entries.back().second = value.get<uint64_t>();
    return false;
  };
  Json settings = Json::parse(read_file(path), divert, /*allow_exceptions=*/false);
  return settings.is_object() ? std::move(settings) : read_json(path);  // This throws the right error.
}

void require_type(const Json& settings, const std::string& part, const std::string& expected,
                  const std::string& where) {
  const Json object = json_field(settings, part, Json::object(), where);
  // Early files leave out the model's type. Only WordPiece has this field.
  const std::string type = json_field<std::string>(object, "type",
                                                   object.contains("max_input_chars_per_word") ? "WordPiece"
                                                   : object.contains("merges")                 ? "BPE"
                                                                                               : "none",
                                                   where);
  if (type != expected) {
    reject("{}: the {} is {}, where {} was expected\nOnly BERT's WordPiece tokenizer is supported.", where,
           part == "model" ? "tokenizer" : part, type, expected);
  }
}

Vocabulary vocabulary_of(const Entries& entries, const std::string& where) {
  if (entries.empty()) reject("{}: the vocabulary is empty", where);
  std::vector<std::string_view> tokens;
  for (const auto& [token, id] : entries) {
    if (id >= 2 * entries.size())
      reject("{}: token {} has no id that fits {} tokens", where, quote(token), entries.size());
    if (id >= tokens.size()) tokens.resize(id + 1);
    if (!tokens[id].empty()) reject("{}: tokens {} and {} share the id {}", where, quote(tokens[id]), quote(token), id);
    if (token.find_first_of("\r\n") == std::string::npos) tokens[id] = token;
  }
  // A token that stood twice in a vocab.txt leaves a gap. With a space in it, the placeholder matches no text.
  std::deque<std::string> placeholders;
  for (size_t id = 0; id < tokens.size(); ++id) {
    if (tokens[id].empty()) tokens[id] = placeholders.emplace_back(fmt::format("[unused id {}]", id));
  }
  return Vocabulary(tokens);
}

}  // namespace

Vocabulary read_vocab_txt(const fs::path& path) {
  const std::string bytes = read_file(path);
  std::string_view text = bytes;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.empty()) reject("{}: the vocabulary is empty", path.string());
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!is_utf8_text(line))
      reject("{}:{}: this is not UTF-8 text\nSave the file as UTF-8.", path.string(), tokens.size() + 1);
    tokens.push_back(line);
  }
  return Vocabulary(tokens);
}

void write_vocab_txt(const fs::path& path, const Vocabulary& vocabulary) {
  std::string text;
  for (int32_t id = 0; id < vocabulary.size(); ++id) (text += vocabulary.token(id)) += '\n';
  write_file(path, text);
}

TokenizerJson read_tokenizer_json(const fs::path& path) {
  const std::string where = path.string();
  Entries entries;
  Json settings = parse_without_vocabulary(path, entries);
  require_type(settings, "model", "WordPiece", where);
  require_type(settings, "normalizer", "BertNormalizer", where);
  require_type(settings, "pre_tokenizer", "BertPreTokenizer", where);
  const auto prefix = json_field<std::string>(settings["model"], "continuing_subword_prefix", "##", where);
  if (prefix != Vocabulary::kContinuation)
    reject("{}: pieces start with {}, where \"##\" was expected", where, quote(prefix));
  return {std::move(settings), vocabulary_of(entries, where)};
}

}  // namespace lockstep
