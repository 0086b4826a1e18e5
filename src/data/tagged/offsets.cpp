#include "data/tagged/offsets.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/error.h"
#include "data/cells.h"
#include "data/tagged/span_text.h"

namespace lockstep {
namespace {

/// One way in which tools count offsets.
struct Convention {
  std::string_view name;
  std::string_view meaning;
  OffsetUnit unit = OffsetUnit::code_point;
  bool inclusive = false;
  int64_t first = 0;
  /// How many spans it must mend to be believed. A shift that follows the emoji exactly is no accident even once.
  int64_t least_mended = 2;
};

constexpr auto kConventions = std::to_array<Convention>({
    {"code-points", "code points"},
    {"words", "words", OffsetUnit::word},
    {"inclusive", "code points, with the end inclusive", OffsetUnit::code_point, true},
    {"utf-16", "UTF-16 units, as JavaScript and Java do", OffsetUnit::utf16, false, 0, 1},
    {"inclusive-words", "words, with the end inclusive", OffsetUnit::word, true},
    {"inclusive-utf-16", "UTF-16 units, with the end inclusive", OffsetUnit::utf16, true},
    {"from-1", "code points from 1, with the end inclusive", OffsetUnit::code_point, true, 1},
    {"bytes", "bytes of UTF-8", OffsetUnit::byte},
    {"crlf", "code points, with two for each line break", OffsetUnit::crlf},
});
constexpr size_t kByCodePoints = 0;
constexpr size_t kByWords = 1;
constexpr size_t kInclusive = 2;
constexpr size_t kByUtf16 = 3;

std::optional<TextRange> range_of(const GivenSpan& span, const SpanText& text, const Convention& convention) {
  const int64_t end = span.end + (span.inclusive || convention.inclusive ? 1 : 0);
  return text.range(convention.unit, span.start - convention.first, end - convention.first);
}

/// How well a span sits in its text, from the worst.
enum class Fit { impossible, ragged, possible, familiar, quoted };

/// Tools change the white space in what they quote: Label Studio writes a line break as a backslash and an n.
bool quotes(std::string_view quoted, std::string_view covered) {
  const auto squeezed = [](std::string_view text) {
    std::string kept;
    for (text = trim_cell(text); !text.empty(); text = trim_cell(text)) {
      const bool escaped = text.starts_with("\\n");
      if (!escaped) kept += text.front();
      text.remove_prefix(escaped ? 2 : 1);
    }
    return kept;
  };
  return quoted == covered || squeezed(quoted) == squeezed(covered);
}

using Mentions = std::unordered_set<std::string_view>;

Fit fit_of(const GivenSpan& span, const std::optional<TextRange>& range, const SpanText& text, const Mentions* known) {
  const std::string_view covered = range ? trim_cell(text.slice(*range)) : "";
  if (covered.empty() || (span.text && !quotes(*span.text, covered))) return Fit::impossible;
  if (span.text || std::ranges::count(span.hints, covered) > 0) return Fit::quoted;
  if (text.trimmed(*range) != *range || text.cuts_word(range->start) || text.cuts_word(range->end)) return Fit::ragged;
  return known != nullptr && known->contains(covered) ? Fit::familiar : Fit::possible;
}

bool has_surrogates(std::string_view text) {
  return std::ranges::any_of(text, [](char byte) { return static_cast<uint8_t>(byte) >= 0xF0; });
}

/// What the spans cover in the texts where UTF-16 changes nothing. In Chinese they are the only sign of a shift.
Mentions mentions_before_doubt(std::span<const GivenSentence> sentences) {
  Mentions mentions;
  if (std::ranges::none_of(sentences, [](const auto& given) { return has_surrogates(given.sentence.text); }))
    return mentions;
  for (const GivenSentence& given : sentences) {
    if (given.spans.empty() || has_surrogates(given.sentence.text)) continue;
    const SpanText text(given);
    for (const GivenSpan& span : given.spans) {
      if (const auto range = range_of(span, text, kConventions[kByCodePoints])) mentions.insert(text.slice(*range));
    }
  }
  return mentions;
}

/// How a convention fares beside the usual one, in numbers of spans.
struct Evidence {
  int64_t moved = 0;
  int64_t mended = 0;
  int64_t mended_by_quotes = 0;
  int64_t spoilt = 0;
  int64_t impossible = 0;
  int64_t ending_at_breaks = 0;
};

struct OffsetSurvey {
  size_t usual = kByCodePoints;
  std::array<Evidence, kConventions.size()> evidence{};
  int64_t spans = 0;
  /// Any span falls on whole words when it counts words, so that needs a sign of its own: prefixes cut only at ends.
  bool may_count_words = false;

  explicit OffsetSurvey(std::span<const GivenSentence> sentences) {
    if (std::ranges::any_of(sentences, &GivenSentence::joined)) usual = kByWords;
    const Mentions mentions = mentions_before_doubt(sentences);
    for (const GivenSentence& given : sentences) {
      if (given.spans.empty()) continue;
      const SpanText text(given);
      const Mentions* known = has_surrogates(given.sentence.text) ? &mentions : nullptr;
      may_count_words |= !given.tokens.empty();
      for (const GivenSpan& span : given.spans) add(span, text, known);
    }
  }

  void add(const GivenSpan& span, const SpanText& text, const Mentions* known) {
    ++spans;
    const std::optional<TextRange> usual_range = range_of(span, text, kConventions[usual]);
    const Fit usual_fit = fit_of(span, usual_range, text, known);
    may_count_words |= usual_fit == Fit::impossible || text.cuts_word(usual_range->start);
    for (size_t i = 0; i < kConventions.size(); ++i) {
      const std::optional<TextRange> range = range_of(span, text, kConventions[i]);
      const Fit fit = fit_of(span, range, text, known);
      const bool mended = fit > usual_fit && fit >= Fit::possible;
      Evidence& own = evidence[i];
      own.moved += range != usual_range ? 1 : 0;
      own.mended += mended ? 1 : 0;
      own.mended_by_quotes += mended && fit == Fit::quoted ? 1 : 0;
      own.spoilt += fit < usual_fit ? 1 : 0;
      own.impossible += fit == Fit::impossible ? 1 : 0;
      own.ending_at_breaks += range && text.breaks_at(range->end) ? 1 : 0;
    }
  }

  /// The convention that mends the most spans and spoils next to none; the usual one if there is no such other.
  size_t likeliest() const {
    const auto gain = [&](size_t i) {
      // Of two that mend as many, the one that needs no words to be counted.
      return std::pair(evidence[i].mended - evidence[i].spoilt, i == usual || kConventions[i].unit != OffsetUnit::word);
    };
    size_t best = usual;
    for (size_t i = 0; i < kConventions.size(); ++i) {
      const Evidence& own = evidence[i];
      const bool unfit = kConventions[i].unit == OffsetUnit::word && (!may_count_words || own.impossible * 50 > spans);
      if (!unfit && own.spoilt * 10 <= own.mended && gain(i) > gain(best)) best = i;
    }
    return best;
  }

  /// A few slips of an annotator's hand must not move every other span.
  bool is_decisive(size_t i) const {
    return evidence[i].mended >= kConventions[i].least_mended && evidence[i].mended * 5 > evidence[i].moved;
  }

  /// A convention that the spans neither prove nor rule out, as happens in scripts that show no words.
  std::optional<size_t> rival() const {
    if (const size_t best = likeliest(); best != usual) return best;
    const Evidence& shifted = evidence[kByUtf16];
    if (usual == kByCodePoints && shifted.moved > 0 && shifted.spoilt == 0) return kByUtf16;
    // Names often end at punctuation. These never do, but often one character before it.
    const Evidence& longer = evidence[kInclusive];
    const bool short_by_one = longer.spoilt * 10 <= spans && longer.impossible == 0 &&
                              longer.ending_at_breaks >= std::max<int64_t>(5, spans / 10) &&
                              evidence[usual].ending_at_breaks * 10 < longer.ending_at_breaks;
    return short_by_one ? std::optional(kInclusive) : std::nullopt;
  }
};

/// Makes entities by one convention.
class SpanPlacer {
 public:
  SpanPlacer(const Convention& convention, const Convention* likelier, const std::string& file)
      : convention_(convention), likelier_(likelier), file_(file) {}

  void place(GivenSentence& given) {
    const SpanText text(given);
    std::vector<Entity>& entities = given.sentence.entities;
    for (GivenSpan& span : given.spans) {
      const std::optional<TextRange> range = range_of(span, text, convention_);
      const Fit fit = fit_of(span, range, text, nullptr);
      if (fit == Fit::impossible) refuse(span, range, text, given.sentence);
      const TextRange tight = text.trimmed(*range);
      if (fit == Fit::ragged && (text.cuts_word(tight.start) || text.cuts_word(tight.end)) && cutting_++ == 0)
        first_cut_ = fmt::format("{} at {}", quote(text.slice(tight)), where(span, given.sentence));
      entities.push_back({tight.start, tight.end, std::move(span.type)});
    }
    std::ranges::sort(entities);
    entities.erase(std::unique(entities.begin(), entities.end()), entities.end());
  }

  /// How many spans start or end within a word, and the first of them.
  int64_t cutting() const { return cutting_; }
  const std::string& first_cut() const { return first_cut_; }

 private:
  std::string where(const GivenSpan& span, const TaggedSentence& sentence) const {
    return fmt::format("{}:{}", sentence.file.empty() ? file_ : sentence.file,
                       span.line > 0 ? span.line : sentence.line);
  }

  [[noreturn]] void refuse(const GivenSpan& span, const std::optional<TextRange>& range, const SpanText& text,
                           const TaggedSentence& sentence) const {
    const bool words = convention_.unit == OffsetUnit::word;
    std::string fault = "covers only white space";
    if (!range) {
      const int64_t length = text.length(words ? OffsetUnit::word : OffsetUnit::code_point);
      fault = "is empty or outside its text of " + count_of(length, words ? "word" : "character");
    } else if (!is_blank(text.slice(*range))) {
      fault = fmt::format("covers {}, not {}", quote(text.slice(*range)), quote(*span.text));
    }
    const std::string_view end = convention_.inclusive ? ""
                                 : span.inclusive      ? ", and the end is inclusive"
                                                       : ", and the end is exclusive";
    reject("{}: the span [{}, {}] {}\nOffsets were taken to count {}{}. {}", where(span, sentence), span.start,
           span.end, fault, convention_.meaning, end,
           likelier_ != nullptr
               ? fmt::format("If they count {}, pass --offsets {}.", likelier_->meaning, likelier_->name)
               : "--offsets has other ways to count.");
  }

  const Convention& convention_;
  const Convention* likelier_;
  const std::string& file_;
  int64_t cutting_ = 0;
  std::string first_cut_;
};

std::string counted_as(const Convention& convention) {
  return &convention == &kConventions[kByCodePoints] ? "" : fmt::format("; offsets count {}", convention.meaning);
}

std::vector<std::string> offset_conventions() {
  std::vector<std::string> names;
  names.reserve(kConventions.size());
  for (const Convention& convention : kConventions) names.emplace_back(convention.name);
  return names;
}

}  // namespace

std::string place_spans(std::span<GivenSentence> sentences, const std::optional<std::string>& convention,
                        const std::string& file, Accounting& accounting) {
  const auto place_all = [&](SpanPlacer& placer) {
    for (GivenSentence& given : sentences) {
      if (!given.spans.empty()) placer.place(given);
    }
  };
  if (convention) {
    const auto* named = std::ranges::find(kConventions, *convention, &Convention::name);
    if (named == kConventions.end())
      reject("--offsets: {} is no way to count\nGive one of {}.", quote(*convention), list_names(offset_conventions()));
    SpanPlacer placer(*named, nullptr, file);
    place_all(placer);
    return counted_as(*named);
  }

  const OffsetSurvey survey(sentences);
  const size_t likeliest = survey.likeliest();
  const size_t chosen = survey.is_decisive(likeliest) ? likeliest : survey.usual;
  const Convention& usual = kConventions[survey.usual];
  SpanPlacer placer(kConventions[chosen], chosen == likeliest ? nullptr : &kConventions[likeliest], file);
  place_all(placer);

  const Evidence& evidence = survey.evidence[chosen];
  if (chosen != survey.usual && evidence.mended_by_quotes < evidence.mended) {
    accounting.warn(
        "the offsets are taken to count {}, since {} better that way\nPass --offsets {} to confirm that, or "
        "--offsets {}.",
        kConventions[chosen].meaning, count_of(evidence.mended, "span fits", "spans fit"), kConventions[chosen].name,
        usual.name);
  } else if (const std::optional<size_t> rival = survey.rival(); rival && chosen == survey.usual) {
    accounting.warn(
        "the offsets are taken to count {}, but may count {}, which would move {}\nPass --offsets {} or "
        "--offsets {}.",
        usual.meaning, kConventions[*rival].meaning, count_of(survey.evidence[*rival].moved, "span"), usual.name,
        kConventions[*rival].name);
  }
  if (placer.cutting() * 20 > survey.spans) {
    accounting.warn(
        "{} of {} start or end within a word, such as {}\nIf that is meant, pass --offsets {}. That flag "
        "also has other ways to count.",
        placer.cutting(), count_of(survey.spans, "span"), placer.first_cut(), kConventions[chosen].name);
  }
  return counted_as(kConventions[chosen]);
}

}  // namespace lockstep
