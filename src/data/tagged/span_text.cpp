#include "data/tagged/span_text.h"

#include <utf8proc.h>

#include <algorithm>

#include "data/cells.h"

namespace lockstep {
namespace {

bool is_cased(int32_t code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_LU || utf8proc_category(code) == UTF8PROC_CATEGORY_LL;
}

bool is_uncased(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_LO; }
bool is_decimal_digit(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_ND; }

/// The index of `offset` in `starts`; -1 if it is not there.
int32_t index_in(const std::vector<int32_t>& starts, int64_t offset) {
  const auto found = std::ranges::lower_bound(starts, offset);
  return found != starts.end() && *found == offset ? static_cast<int32_t>(found - starts.begin()) : -1;
}

}  // namespace

SpanText::SpanText(const GivenSentence& given) : text_(given.sentence.text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text_.data());
  for (int32_t at = 0; at < std::ssize(text_); bytes_.push_back(at)) {
    int32_t code = 0;
    at += std::max(1, static_cast<int32_t>(utf8proc_iterate(bytes + at, std::ssize(text_) - at, &code)));
    const bool lone_feed = code == '\n' && (codes_.empty() || codes_.back() != '\r');
    codes_.push_back(std::max(code, 0));
    points_.push_back(size());
    utf16_.push_back(utf16_.back() + (code > 0xFFFF ? 2 : 1));
    crlf_.push_back(crlf_.back() + (lone_feed ? 2 : 1));
  }
  tokenized_ = !given.tokens.empty() && find_tokens(given.tokens);
  if (!tokenized_) split_at_spaces();
}

bool SpanText::find_tokens(const std::vector<std::string>& tokens) {
  constexpr size_t kWidestGap = 64;
  size_t at = 0;
  for (const std::string& token : tokens) {
    const size_t gap = text_.substr(at, kWidestGap + token.size()).find(token);
    if (gap == std::string_view::npos) return false;
    const auto start = static_cast<int64_t>(at + gap);
    at += gap + token.size();
    words_.push_back({index_in(bytes_, start), index_in(bytes_, static_cast<int64_t>(at))});
  }
  return true;
}

void SpanText::split_at_spaces() {
  words_.clear();
  for (int32_t i = 0; i < size(); ++i) {
    if (is_blank(slice({i, i + 1}))) continue;
    if (words_.empty() || words_.back().end < i) words_.push_back({i, i});
    ++words_.back().end;
  }
}

const std::vector<int32_t>& SpanText::starts_in(OffsetUnit unit) const {
  if (unit == OffsetUnit::utf16) return utf16_;
  if (unit == OffsetUnit::byte) return bytes_;
  return unit == OffsetUnit::crlf ? crlf_ : points_;
}

int64_t SpanText::length(OffsetUnit unit) const {
  return unit == OffsetUnit::word ? std::ssize(words_) : starts_in(unit).back();
}

std::optional<TextRange> SpanText::range(OffsetUnit unit, int64_t start, int64_t end) const {
  if (start < 0 || start >= end || end > length(unit)) return std::nullopt;
  const TextRange found = unit == OffsetUnit::word
                              ? TextRange{words_[start].start, words_[end - 1].end}
                              : TextRange{index_in(starts_in(unit), start), index_in(starts_in(unit), end)};
  return found.start < 0 || found.end < 0 ? std::nullopt : std::optional(found);
}

std::string_view SpanText::slice(TextRange range) const {
  return text_.substr(bytes_[range.start], bytes_[range.end] - bytes_[range.start]);
}

TextRange SpanText::trimmed(TextRange range) const {
  const std::string_view kept = trim_cell(slice(range));
  if (kept.empty()) return {};
  const int64_t start = kept.data() - text_.data();
  return {index_in(bytes_, start), index_in(bytes_, start + std::ssize(kept))};
}

bool SpanText::cuts_word(int32_t i) const {
  if (i == 0 || i == size()) return false;
  const auto both = [&](auto test) { return test(codes_[i - 1]) && test(codes_[i]); };
  if (!tokenized_) return both(is_cased) || both(is_decimal_digit);
  const auto word = std::ranges::upper_bound(words_, i, {}, &TextRange::end);
  return word != words_.end() && word->start < i && (both(is_cased) || both(is_decimal_digit) || both(is_uncased));
}

bool SpanText::breaks_at(int32_t i) const {
  // The categories run from letters, marks and numbers to punctuation, symbols, separators and controls.
  return i == size() || utf8proc_category(codes_[i]) >= UTF8PROC_CATEGORY_PC;
}

}  // namespace lockstep
