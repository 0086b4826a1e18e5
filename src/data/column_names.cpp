#include "data/column_names.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "data/accounting.h"
#include "data/cells.h"

namespace lockstep {
namespace {

template <typename... Names>
constexpr auto names(Names... each) {
  return std::array{std::string_view(each)...};
}

// clang-format off
constexpr auto kText = names(
    "text", "texts", "sentence", "content", "review", "review_text", "comment", "comment_text", "tweet", "message",
    "utterance", "phrase", "document", "article", "abstract", "body", "description", "title", "headline", "question",
    "answer", "query", "passage", "文本", "句子", "内容", "评论", "正文", "标题", "摘要", "问题", "答案");
constexpr auto kFirstText = names(
    "sentence1", "sentence_1", "sentence_a", "text1", "text_1", "text_a", "question1", "premise", "#1_string",
    "句子1", "文本1", "问题1");
constexpr auto kSecondText = names(
    "text_pair", "sentence2", "sentence_2", "sentence_b", "text2", "text_2", "text_b", "question2", "hypothesis",
    "#2_string", "句子2", "文本2", "问题2");
constexpr auto kLabel = names(
    "label", "labels", "gold_label", "class", "category", "categories", "intent", "sentiment", "polarity", "emotion",
    "topic", "score", "rating", "stars", "similarity", "target", "quality", "is_duplicate",
    "标签", "类别", "分类", "情感", "意图", "评分", "分数");
constexpr auto kSource = names("source", "source_text", "src", "input", "input_text", "原文");
constexpr auto kTarget = names(
    "target", "target_text", "tgt", "output", "summary", "highlights", "title", "headline", "translation", "answer",
    "response", "标题", "摘要", "译文", "答案");
constexpr auto kId = names(
    "id", "idx", "index", "guid", "uuid", "unnamed:_0", "#1_id", "#2_id", "qid1", "qid2", "编号", "序号");
constexpr auto kIdWords = names("id", "uuid", "guid", "no", "no.", "nr", "number", "key", "ref");
constexpr auto kMetadataWords = names(
    "date", "time", "timestamp", "datetime", "at", "created", "updated", "year", "user", "username", "author", "speaker",
    "location", "city", "country", "region", "timezone", "url", "link", "file", "filename", "lang", "language",
    "split", "日期", "时间", "用户");
constexpr auto kContextWords = names(
    "context", "instruction", "prompt", "system", "subject", "paragraph", "evidence", "note", "notes", "feedback",
    "complaint", "details", "remarks");
// clang-format on

bool ends_in_one_of(std::string_view name, std::span<const std::string_view> known) {
  const std::vector<std::string> words = words_of_name(name);
  return !words.empty() && std::ranges::count(known, words.back()) > 0;
}

std::optional<size_t> find_column(std::span<const std::string> names, const std::string& given) {
  const std::optional<int64_t> number = parse_integer(given);
  if (number && *number >= 1 && *number <= std::ssize(names)) return *number - 1;
  auto found = std::ranges::find(names, given);
  if (found == names.end()) found = std::ranges::find(names, fold_name(given), fold_name);
  return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

}  // namespace

std::span<const std::string_view> known_names(Role role) {
  constexpr std::array<std::span<const std::string_view>, 7> kByRole{kText,   kFirstText, kSecondText, kLabel,
                                                                     kSource, kTarget,    kId};
  return kByRole.at(static_cast<size_t>(role));
}

std::string fold_name(std::string_view name) {
  std::string folded(trim_cell(name));
  for (char& letter : folded) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    if (letter == ' ' || letter == '-') letter = '_';
  }
  return folded;
}

bool has_role(std::string_view name, Role role) { return std::ranges::count(known_names(role), fold_name(name)) > 0; }

bool is_known_name(std::string_view name) {
  constexpr std::array kRoles{Role::text,   Role::first_text, Role::second_text, Role::label,
                              Role::source, Role::target,     Role::id};
  return std::ranges::any_of(kRoles, [&](Role role) { return has_role(name, role); });
}

std::vector<std::string> words_of_name(std::string_view name) {
  std::string parted;
  for (const char letter : name) {
    if (letter >= 'A' && letter <= 'Z' && !parted.empty() && parted.back() >= 'a' && parted.back() <= 'z')
      parted += '_';
    parted += letter;
  }
  return split_at(fold_name(parted), '_');
}

bool is_id_name(std::string_view name) {
  return has_role(name, Role::id) || (words_of_name(name).size() > 1 && ends_in_one_of(name, kIdWords));
}

bool is_metadata_name(std::string_view name) { return ends_in_one_of(name, kMetadataWords); }

bool is_context_name(std::string_view name) { return ends_in_one_of(name, kContextWords); }

std::vector<size_t> find_columns(std::span<const std::string> names, const std::string& given, std::string_view flag,
                                 const std::string& file) {
  std::vector<std::string> wanted = split_at_commas(given);
  if (wanted.empty()) reject("{}: no column is given\nGive names from the header, or numbers from 1.", flag);
  if (find_column(names, given)) wanted = {given};
  std::vector<size_t> indices;
  for (const std::string& name : wanted) {
    const std::optional<size_t> index = find_column(names, name);
    if (!index) {
      std::vector<std::string> titles;
      for (const std::string& each : names) titles.push_back(column_title(each, titles.size() + 1));
      reject("{}: {} has no column {}; its columns are {}\nGive names from the header, or numbers from 1.", flag, file,
             quote(name), list_names(titles, 20));
    }
    if (std::ranges::count(indices, *index) == 0) indices.push_back(*index);
  }
  return indices;
}

}  // namespace lockstep
