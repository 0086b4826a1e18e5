#include "text/tokenizer/files/vocabulary_files.h"

#include <deque>

#include "base/error.h"
#include "io/files.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

std::vector<std::string_view> lines_of(std::string_view text, const fs::path& path) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!is_valid_utf8(line) || line.find('\0') != std::string_view::npos)
      reject("{}:{}: this is not UTF-8 text\nSave the file as UTF-8.", path.string(), lines.size() + 1);
    lines.push_back(line);
  }
  return lines;
}

}  // namespace

Vocabulary read_vocab_txt(const fs::path& path) {
  const std::string bytes = read_file(path);
  const std::vector<std::string_view> tokens = lines_of(bytes, path);
  if (tokens.empty()) reject("{}: the vocabulary is empty", path.string());
  return Vocabulary(tokens);
}

void write_vocab_txt(const fs::path& path, const Vocabulary& vocabulary) {
  std::string text;
  for (int32_t id = 0; id < vocabulary.size(); ++id) (text += vocabulary.token(id)) += '\n';
  write_file(path, text);
}

TokenizerSpec read_vocab_and_merges(const fs::path& vocab_json, const fs::path& merges_txt) {
  std::vector<std::pair<std::string, uint64_t>> entries;
  const Json ids = read_json(vocab_json);
  for (const auto& [token, id] : ids.get_ref<const Json::object_t&>())
    entries.emplace_back(token, id.is_number_unsigned() ? id.get<uint64_t>() : UINT64_MAX);
  TokenizerSpec spec{.stages = {.where = vocab_json.string()}};
  spec.vocabulary = numbered_vocabulary(entries, false, spec.stages.where);

  const std::string bytes = read_file(merges_txt);
  for (size_t number = 0; const std::string_view line : lines_of(bytes, merges_txt)) {
    if ((++number == 1 && line.starts_with("#version")) || line.empty()) continue;
    spec.merges.push_back(merge_of(line, spec.vocabulary, fmt::format("{}:{}", merges_txt.native(), number)));
  }
  return spec;
}

Vocabulary numbered_vocabulary(const std::vector<std::pair<std::string, uint64_t>>& entries, bool in_lines,
                               const std::string& where) {
  if (entries.empty()) reject("{}: the vocabulary is empty", where);
  std::vector<std::string_view> tokens;
  for (const auto& [token, id] : entries) {
    if (id >= 2 * entries.size())
      reject("{}: token {} has no id that fits {} tokens", where, quote(token), entries.size());
    if (id >= tokens.size()) tokens.resize(id + 1);
    if (!tokens[id].empty()) reject("{}: tokens {} and {} share the id {}", where, quote(tokens[id]), quote(token), id);
    if (!in_lines || token.find_first_of("\r\n") == std::string::npos) tokens[id] = token;
  }
  // A token that stood twice in a vocab.txt leaves a gap. With a space in it, the placeholder matches no text.
  std::deque<std::string> placeholders;
  for (size_t id = 0; id < tokens.size(); ++id) {
    if (tokens[id].empty()) tokens[id] = placeholders.emplace_back(fmt::format("[unused id {}]", id));
  }
  return Vocabulary(tokens);
}

std::pair<int32_t, int32_t> merge_of(std::string_view left, std::string_view right, const Vocabulary& vocabulary,
                                     std::string_view where) {
  const auto id_of = [&](std::string_view part) {
    if (const std::optional<int32_t> id = vocabulary.find(part)) return *id;
    reject("{}: a merge has the part {}, which is not in the vocabulary", where, quote(part));
  };
  return {id_of(left), id_of(right)};
}

std::pair<int32_t, int32_t> merge_of(std::string_view both, const Vocabulary& vocabulary, std::string_view where) {
  const size_t space = both.find(' ');
  if (space == std::string_view::npos || space != both.rfind(' '))
    reject("{}: found the merge {}, where two tokens and a space between them were expected", where, quote(both));
  return merge_of(both.substr(0, space), both.substr(space + 1), vocabulary, where);
}

}  // namespace lockstep
