#include "text/metrics/rouge_bleu.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

constexpr size_t kBleuOrder = 4;

/// Positions in RougeBleuCounts::values.
constexpr size_t kExamples = 0;
constexpr size_t kRouge1 = 1;
constexpr size_t kRouge2 = 2;
constexpr size_t kRougeL = 3;
constexpr size_t kPredictedWords = 4;
constexpr size_t kReferenceWords = 5;
constexpr size_t kMatches = 6;  // One for each length of n-gram, as is the next.
constexpr size_t kGrams = kMatches + kBleuOrder;
static_assert(kGrams + kBleuOrder == RougeBleuCounts::kSize);

using Text = std::u32string;
using Words = std::vector<Text>;

Text lower_case(std::string_view utf8) {
  Text text = code_points(utf8);
  for (char32_t& code : text) code = to_lower(code);
  return text;
}

bool is_cjk(char32_t c) { return is_unspaced(c) || (c >= 0xAC00 && c <= 0xD7A3); }
bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }

/// What a character does to the words around it.
enum class Role { joins, separates, stands_alone };

template <typename RoleOf>
Words split(const Text& text, RoleOf role_of) {
  Words words;
  Role last = Role::separates;
  for (const char32_t code : text) {
    const Role role = role_of(code);
    if (role == Role::stands_alone || (role == Role::joins && last != Role::joins)) words.emplace_back();
    if (role != Role::separates) words.back() += code;
    last = role;
  }
  return words;
}

Words rouge_words(const Text& text) {
  return split(text, [](char32_t c) {
    if (!is_word_character(c) || kind_of(c) == CharacterKind::punctuation) return Role::separates;
    return is_cjk(c) ? Role::stands_alone : Role::joins;
  });
}

/// Puts spaces around one character of each pair that `matches`. Pairs don't overlap, as with a regular expression.
template <typename Matches>
Text set_apart(const Text& text, bool the_first, Matches matches) {
  Text result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i + 1 < text.size() && matches(text[i], text[i + 1])) {
      result += the_first ? Text{' ', text[i], ' ', text[i + 1]} : Text{text[i], ' ', text[i + 1], ' '};
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

/// The rules of mteval-v13a, which are sacreBLEU's default.
Words bleu_words(Text text) {
  static constexpr std::array<std::pair<std::u32string_view, std::u32string_view>, 6> kMarkup{
      {{U"<skipped>", U""}, {U"-\n", U""}, {U"&quot;", U"\""}, {U"&amp;", U"&"}, {U"&lt;", U"<"}, {U"&gt;", U">"}}};
  for (const auto& [markup, plain] : kMarkup) {
    for (size_t at = 0; (at = text.find(markup, at)) != Text::npos; at += plain.size())
      text.replace(at, markup.size(), plain);
  }
  const auto is_stop = [](char32_t c) { return c == '.' || c == ','; };
  text = set_apart(U' ' + text + U' ', false, [&](char32_t a, char32_t b) { return !is_digit(a) && is_stop(b); });
  text = set_apart(text, true, [&](char32_t a, char32_t b) { return is_stop(a) && !is_digit(b); });
  text = set_apart(text, false, [](char32_t a, char32_t b) { return is_digit(a) && b == '-'; });
  return split(text, [&](char32_t c) {
    if (is_white_space(c)) return Role::separates;
    const bool symbol =
        c < 0x80 && kAsciiKinds[c] == CharacterKind::punctuation && !is_stop(c) && c != '-' && c != '\'';
    return symbol || is_cjk(c) ? Role::stands_alone : Role::joins;
  });
}

double gram_count(const Words& words, size_t n) {
  return words.size() < n ? 0 : static_cast<double>(words.size() - n + 1);
}

/// Each n-gram of the reference is matched once at the most.
double shared_grams(const Words& prediction, const Words& reference, size_t n) {
  using Gram = std::span<const Text>;
  const auto before = [](Gram a, Gram b) { return std::ranges::lexicographical_compare(a, b); };
  std::map<Gram, int, decltype(before)> unmatched;
  for (size_t i = 0; i + n <= reference.size(); ++i) ++unmatched[Gram(reference).subspan(i, n)];
  double shared = 0;
  for (size_t i = 0; i + n <= prediction.size(); ++i) shared += unmatched[Gram(prediction).subspan(i, n)]-- > 0 ? 1 : 0;
  return shared;
}

int longest_common_subsequence(const Words& a, const Words& b) {
  std::vector<int> row(b.size() + 1);
  for (const Text& word : a) {
    int diagonal = 0;
    for (size_t j = 0; j < b.size(); ++j) {
      diagonal = std::exchange(row[j + 1], word == b[j] ? diagonal + 1 : std::max(row[j], row[j + 1]));
    }
  }
  return row.back();
}

/// The harmonic mean of precision and recall.
double f_measure(double shared, const Words& prediction, const Words& reference, size_t n) {
  return shared == 0 ? 0 : 2 * shared / (gram_count(prediction, n) + gram_count(reference, n));
}

double bleu_of(const std::array<double, RougeBleuCounts::kSize>& values) {
  if (values[kMatches] == 0 || values[kGrams + kBleuOrder - 1] == 0) return 0;
  double log_precisions = 0;
  double stand_in = 1;  // NIST smoothing: orders with no match count 1/2 of a match, 1/4, and so on.
  for (size_t n = 0; n < kBleuOrder; ++n) {
    if (values[kMatches + n] == 0) stand_in /= 2;
    log_precisions += std::log((values[kMatches + n] > 0 ? values[kMatches + n] : stand_in) / values[kGrams + n]);
  }
  const double log_brevity = std::min(0.0, 1 - (values[kReferenceWords] / values[kPredictedWords]));
  return std::exp(log_brevity + (log_precisions / kBleuOrder));
}

}  // namespace

RougeBleuCounts RougeBleuCounts::of(std::string_view prediction, std::string_view reference) {
  const Text predicted_text = lower_case(prediction);
  const Text reference_text = lower_case(reference);
  RougeBleuCounts counts;
  counts.values[kExamples] = 1;

  Words predicted = rouge_words(predicted_text);
  Words expected = rouge_words(reference_text);
  counts.values[kRouge1] = f_measure(shared_grams(predicted, expected, 1), predicted, expected, 1);
  counts.values[kRouge2] = f_measure(shared_grams(predicted, expected, 2), predicted, expected, 2);
  counts.values[kRougeL] = f_measure(longest_common_subsequence(predicted, expected), predicted, expected, 1);

  predicted = bleu_words(predicted_text);
  expected = bleu_words(reference_text);
  counts.values[kPredictedWords] = gram_count(predicted, 1);
  counts.values[kReferenceWords] = gram_count(expected, 1);
  for (size_t n = 0; n < kBleuOrder; ++n) {
    counts.values[kMatches + n] = shared_grams(predicted, expected, n + 1);
    counts.values[kGrams + n] = gram_count(predicted, n + 1);
  }
  return counts;
}

RougeBleuCounts& RougeBleuCounts::operator+=(const RougeBleuCounts& other) {
  for (size_t i = 0; i < kSize; ++i) values[i] += other.values[i];
  return *this;
}

RougeBleuScores RougeBleuCounts::scores() const {
  const double examples = std::max(values[kExamples], 1.0);
  return {values[kRouge1] / examples, values[kRouge2] / examples, values[kRougeL] / examples, bleu_of(values)};
}

}  // namespace lockstep
