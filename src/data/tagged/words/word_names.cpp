#include "data/tagged/words/word_names.h"

#include <algorithm>
#include <array>

#include "data/column_names.h"

namespace lockstep {
namespace {

// clang-format off
constexpr auto kWordNames = std::to_array<std::string_view>({
    "word", "words", "token", "tokens", "form", "char", "character", "字", "词"});
constexpr auto kTagNames = std::to_array<std::string_view>({
    "tag", "tags", "ner", "ner_tag", "ner_tags", "ne", "label", "labels", "entity", "bio", "iob", "标签"});
constexpr auto kSentenceNames = std::to_array<std::string_view>({
    "sentence", "sentence_#", "sentence#", "sentence_id", "sentenceid", "sentence_idx", "sentence_index", "sentence_no",
    "sentence_num", "sentence_number", "sent", "sent_id", "sent_idx", "sent_no", "sent_num", "sid", "句子", "句子编号"});
// clang-format on

}  // namespace

bool names_words(std::string_view name) { return std::ranges::count(kWordNames, fold_name(name)) > 0; }
bool names_tags(std::string_view name) { return std::ranges::count(kTagNames, fold_name(name)) > 0; }
bool names_sentences(std::string_view name) { return std::ranges::count(kSentenceNames, fold_name(name)) > 0; }

}  // namespace lockstep
