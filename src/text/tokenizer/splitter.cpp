#include "text/tokenizer/splitter.h"

#include <algorithm>
#include <utility>

#include "text/tokenizer/stages/bert_blocks.h"
#include "text/tokenizer/stages/byte_level.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

constexpr size_t kBlockBytes = 4096;

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && is_word_character(last_character(before).code)) ||
         (!after.empty() && is_word_character(first_character(after).code));
}

/// Starts `text` as `original`, whose first code point has the number `origin`. Returns the number after its last.
int32_t load_text(std::string_view original, int32_t origin, AlignedText& text) {
  constexpr size_t kMostGrowth = 32;  // NFKD makes 33 bytes of one character's 3, and ByteLevel doubles those.
  text.follow({.limit = std::min<size_t>(kMostGrowth * (original.size() + 8), INT32_MAX)});
  while (!original.empty()) {
    const size_t ascii =
        std::ranges::find_if(original, [](char byte) { return (byte & 0x80) != 0; }) - original.begin();
    const size_t size = ascii > 0 ? ascii : first_character(original).size;
    if (ascii > 0) {
      text.check_size(text.size() + size);
      text.text.append(original, 0, size);
      text.origins.resize(text.size());
      for (int32_t& each : std::span(text.origins).last(size)) each = origin++;
    } else {
      text.append(size > 1 ? original.substr(0, size) : "\uFFFD", origin++);
    }
    original.remove_prefix(size);
  }
  return origin;
}

}  // namespace

/// The work on one text.
class Splitter::Run {
 public:
  Run(const Splitter& splitter, Place place, std::optional<OffsetTrimming> trimming, TokenSink& sink)
      : splitter_(splitter), place_(place), trimming_(trimming), sink_(sink) {}

  void split(std::string_view text) {
    split_at_added_tokens(
        text, splitter_.in_original_,
        [&](std::string_view stretch) {
          splitter_.bert_ ? split_in_blocks(stretch) : split_by_stages(stretch);
          place_ = Place::alone;
        },
        [&](int32_t id, std::string_view original) {
          const int32_t start = std::exchange(position_, position_ + count_characters(original));
          sink_.add(id);
          if (sink_.wants_offsets()) add_offsets({start, position_}, original);
        });
    constexpr size_t kMostBytesKept = size_t{1} << 20;
    if (text.size() > kMostBytesKept) buffers_ = {};
  }

 private:
  /// One for each thread, so that a steady stream of texts allocates nothing.
  struct Buffers {
    BertNormalizer bert;
    AlignedText normalized;
    Words words;
    Words spare;
    std::vector<Subword> subwords;
  };

  static Buffers& thread_buffers() {
    thread_local Buffers buffers;
    return buffers;
  }

  template <typename OnText, typename OnToken>
  void split_at_added_tokens(std::string_view text, const Lexicon& tokens, OnText on_text, OnToken on_token) {
    const TokenizerSpec& spec = splitter_.spec_;
    size_t done = 0;
    size_t at = 0;
    while (const Lexicon::Entry* match = tokens.find(text, at)) {
      const AddedToken& token = spec.added[match->value];
      const std::string_view before = text.substr(0, at);
      const std::string_view after = text.substr(at + match->text.size());
      at += match->text.size();
      if ((token.special && spec.split_special_tokens) || (token.single_word && touches_word(before, after))) continue;
      if (at <= done) continue;  // It is white space that the one before has taken in.
      const size_t gap = before.size() - std::min(done, before.size());
      const size_t start = done + (token.lstrip && gap > 0 ? trim_end(before.substr(done)).size() : gap);
      const size_t end = text.size() - (token.rstrip ? trim_start(after) : after).size();
      on_text(text.substr(done, start - done));
      if (sink_.stops()) return;
      on_token(token.id, text.substr(start, end - start));
      done = end;
    }
    on_text(text.substr(done));
  }

  /// `on_words` gets what lies between the added tokens.
  template <typename OnWords>
  void split_normalized(std::string_view text, const std::vector<int32_t>& origins, OnWords on_words) {
    const auto range_of = [&](std::string_view part) {
      return ByteRange::of(part.data() - text.data(), part.data() - text.data() + part.size());
    };
    split_at_added_tokens(
        text, splitter_.in_normalized_,
        [&](std::string_view words) {
          if (!words.empty()) on_words(range_of(words));
        },
        [&](int32_t id, std::string_view part) {
          const ByteRange range = range_of(part);
          sink_.add(id);
          if (sink_.wants_offsets()) add_offsets({origins[range.first], origins[range.end - 1] + 1}, part);
        });
  }

  void split_by_stages(std::string_view original) {
    AlignedText& text = buffers_.normalized;
    position_ = load_text(original, position_, text);
    text.starts_in_word = place_ == Place::in_word;
    splitter_.normalize(text, buffers_.spare.text);
    split_normalized(text.text, text.origins, [&](ByteRange range) {
      Words& words = buffers_.words;
      words.text.follow(text);
      words.text.starts_in_word &= range.first == 0;
      const bool is_marked = text.text.starts_with(' ') || text.text.starts_with(kMetaspace);
      if (place_ == Place::after_space && range.first == 0 && !is_marked) words.text.append(" ", text.origins[0]);
      words.text.copy(text, range.first, range.end);
      words.ranges.assign(1, ByteRange::of(0, words.text.size()));
      for (const PreTokenizer& step : splitter_.pre_tokenizers_) step(words, buffers_.spare);
      for (const ByteRange word : words.ranges) {
        if (sink_.stops()) return;
        split_word(words.text.text, words.text.origins, word);
      }
    });
  }

  void split_in_blocks(std::string_view original) {
    BertNormalizer& normalizer = buffers_.bert;
    normalizer.start(*splitter_.bert_, sink_.wants_offsets(), position_);
    while (!original.empty() && !sink_.stops()) {
      // Where text can be neither cut nor shortened, the blocks grow, so that the time stays linear.
      normalizer.take(original, std::max(kBlockBytes, normalizer.result().size()));
      const std::string_view text = normalizer.result();
      const size_t cut = original.empty() ? text.size() : last_safe_cut(text, splitter_.in_normalized_);
      split_normalized(text.substr(0, cut), normalizer.origins(), [&](ByteRange range) { split_bert_words(range); });
      normalizer.erase(0, cut);
      shorten_last_run(normalizer, splitter_.in_normalized_);
    }
    position_ = normalizer.next_origin();
  }

  void split_bert_words(ByteRange range) {
    const std::string_view text = buffers_.bert.result();
    const auto add = [&](size_t first, size_t end) {
      if (first < end) split_word(text, buffers_.bert.origins(), ByteRange::of(first, end));
    };
    size_t word = range.first;
    for (size_t at = word; at < range.end;) {
      const auto byte = static_cast<unsigned char>(text[at]);
      const Character next = byte < 0x80 ? Character{byte, 1} : first_character(text.substr(at));
      const CharacterKind kind = byte < 0x80 ? kAsciiKinds[byte] : kind_of(next.code);
      if (ends_word(kind)) {
        add(std::exchange(word, at + next.size), at);
        if (kind == CharacterKind::punctuation) add(at, word);
      }
      at += next.size;
    }
    add(word, range.end);
  }

  void split_word(std::string_view text, const std::vector<int32_t>& origins, ByteRange word) {
    buffers_.subwords.clear();
    splitter_.model_->split(word.in(text), buffers_.subwords);
    for (const auto& [id, range] : buffers_.subwords) {
      sink_.add(id);
      if (!sink_.wants_offsets()) continue;
      add_offsets({origins[word.first + range.first], origins[word.first + range.end - 1] + 1},
                  trimming_ ? splitter_.spec_.token(id) : "");
    }
  }

  void add_offsets(Span span, std::string_view token) {
    sink_.add_offsets(trimming_ ? trimmed(span, token, sink_.count() == 1, *trimming_) : span);
  }

  const Splitter& splitter_;
  Place place_;  ///< Of the next stretch between added tokens.
  std::optional<OffsetTrimming> trimming_;
  TokenSink& sink_;
  Buffers& buffers_ = thread_buffers();
  int32_t position_ = 0;  ///< In code points, after the last stretch.
};

Splitter::Splitter(const TokenizerSpec& spec)
    : spec_(spec),
      model_(read_subword_model(spec)),
      normalizers_(read_normalizers(spec.stages)),
      pre_tokenizers_(read_pre_tokenizers(spec.stages)),
      bert_(spec.bert_settings()),
      in_original_(lexicon_of_added(false)),
      in_normalized_(lexicon_of_added(true)) {}

TokenCount Splitter::split(std::string_view text, Place place, std::optional<OffsetTrimming> trimming,
                           TokenSink sink) const {
  Run(*this, place, trimming, sink).split(text);
  return sink.finish();
}

void Splitter::normalize(AlignedText& text, AlignedText& spare) const {
  for (const Normalizer& normalizer : normalizers_) {
    if (text.size() == 0) return;
    spare.follow(text);
    normalizer(text, spare);
    std::swap(text, spare);
  }
}

Lexicon Splitter::lexicon_of_added(bool normalized) const {
  std::vector<Lexicon::Entry> entries;
  AlignedText text;
  AlignedText spare;
  for (int32_t i = 0; i < std::ssize(spec_.added); ++i) {
    if (spec_.added[i].normalized != normalized) continue;
    load_text(spec_.added[i].content, 0, text);
    if (normalized) normalize(text, spare);
    entries.push_back({text.text, i});
  }
  return Lexicon(std::move(entries));
}

}  // namespace lockstep
