#include "data/column_names.h"

#include <algorithm>
#include <array>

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
// clang-format on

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

}  // namespace lockstep
