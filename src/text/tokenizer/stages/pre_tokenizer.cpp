#include "text/tokenizer/stages/pre_tokenizer.h"

#include <array>

#include "text/tokenizer/stages/byte_level.h"
#include "text/tokenizer/stages/pattern.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

using Steps = std::vector<PreTokenizer>;
using Finder = std::function<void(std::string_view text, std::vector<ByteRange>& matches)>;

/// What becomes of a delimiter.
enum class Behavior : uint8_t { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Behavior read_behavior(const Settings& settings) {
  struct Row {
    std::string_view name;
    Behavior behavior;
  };
  static constexpr auto kBehaviors = std::to_array<Row>({{"Contiguous", Behavior::contiguous},
                                                         {"Isolated", Behavior::isolated},
                                                         {"MergedWithNext", Behavior::merged_with_next},
                                                         {"MergedWithPrevious", Behavior::merged_with_previous},
                                                         {"Removed", Behavior::removed}});
  return named_row(kBehaviors, settings.get<std::string>("behavior", "Isolated"), "behavior", settings.where).behavior;
}

bool joins(Behavior behavior, bool last_is_delimiter, bool is_delimiter) {
  if (behavior == Behavior::contiguous) return last_is_delimiter == is_delimiter;
  if (behavior == Behavior::merged_with_previous) return is_delimiter && !last_is_delimiter;
  return behavior == Behavior::merged_with_next && last_is_delimiter && !is_delimiter;
}

/// The delimiters are the matches, or with `invert` what lies between them.
PreTokenizer split_at(Finder find, Behavior behavior, bool invert = false) {
  return [find = std::move(find), behavior, invert](Words& words, Words& spare) {
    thread_local std::vector<ByteRange> matches;
    std::vector<ByteRange>& parts = spare.ranges;
    parts.clear();
    for (const ByteRange word : words.ranges) {
      uint32_t done = word.first;
      std::optional<bool> last_is_delimiter;
      const auto add = [&](uint32_t end, bool is_delimiter) {
        if (last_is_delimiter && joins(behavior, *last_is_delimiter, is_delimiter)) {
          parts.back().end = end;
        } else if (behavior != Behavior::removed || !is_delimiter) {
          parts.push_back({done, end});
        }
        last_is_delimiter = is_delimiter;
        done = end;
      };
      find(word.in(words.text.text), matches);
      for (const ByteRange match : matches) {
        if (word.first + match.first > done) add(word.first + match.first, invert);
        add(word.first + match.end, !invert);
      }
      if (done < word.end) add(word.end, invert);
    }
    std::erase_if(parts, [](ByteRange part) { return part.first == part.end; });
    words.ranges.swap(parts);
  };
}

Finder matches_of(Pattern pattern) {
  return [pattern = std::move(pattern)](std::string_view text, std::vector<ByteRange>& matches) {
    pattern.find(text, matches);
  };
}

/// Each character that passes the test is a match of its own.
template <typename Test>
Finder characters_where(Test test) {
  std::array<bool, 128> ascii{};
  for (char32_t code = 0; code < ascii.size(); ++code) ascii[code] = test(code);
  return [test, ascii](std::string_view text, std::vector<ByteRange>& matches) {
    matches.clear();
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      size = character_size(text[at]);
      if (size == 1 ? ascii[static_cast<unsigned char>(text[at])] : test(first_character(text.substr(at)).code))
        matches.push_back(ByteRange::of(at, at + size));
    }
  };
}

PreTokenizer split_at_spaces() { return split_at(characters_where(is_white_space), Behavior::removed); }

PreTokenizer split_at_punctuation(Behavior behavior) {
  return split_at(characters_where([](char32_t code) { return kind_of(code) == CharacterKind::punctuation; }),
                  behavior);
}

/// `write(in, word, out)` appends the new form of one word.
template <typename Write>
PreTokenizer rewrite_words(Write write) {
  return [write = std::move(write)](Words& words, Words& spare) {
    spare.text.follow(words.text);
    for (ByteRange& word : words.ranges) {
      const size_t first = spare.text.size();
      write(words.text, word, spare.text);
      word = ByteRange::of(first, spare.text.size());
    }
    std::swap(words.text, spare.text);
  };
}

bool may_mark_start(const AlignedText& in, ByteRange word) { return !in.starts_in_word || word.first > 0; }

void add_prefix_space(const AlignedText& in, ByteRange word, AlignedText& out) {
  if (in.text[word.first] != ' ' && may_mark_start(in, word)) out.append(" ", in.origins[word.first]);
  out.copy(in, word.first, word.end);
}

void spell_bytes(Words& words, Words& spare) {
  const AlignedText& in = words.text;
  spare.text.follow(in);
  spare.text.resize(2 * in.size());
  char* const text = spare.text.text.data();
  int32_t* const origins = spare.text.origins.data();
  size_t size = 0;
  for (ByteRange& word : words.ranges) {
    const size_t first = size;
    for (size_t at = word.first; at < word.end; ++at) {
      const char16_t letter = kByteLetters[static_cast<unsigned char>(in.text[at])];
      origins[size] = origins[size + 1] = in.origins[at];
      if (letter >= 0x80) text[size++] = static_cast<char>(0xC0 | (letter >> 6));
      text[size++] = static_cast<char>(letter >= 0x80 ? 0x80 | (letter & 0x3F) : letter);
    }
    word = ByteRange::of(first, size);
  }
  spare.text.resize(size);
  std::swap(words.text, spare.text);
}

Steps read_byte_level(const Settings& settings) {
  Steps steps;
  if (settings.get("add_prefix_space", true)) steps.push_back(rewrite_words(add_prefix_space));
  if (settings.get("use_regex", true)) {
    const Pattern gpt2 =
        Pattern::built_in(R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
    steps.push_back(split_at(matches_of(gpt2), Behavior::isolated));
  }
  steps.emplace_back(spell_bytes);
  return steps;
}

Steps read_metaspace(const Settings& settings) {
  const std::string sign = settings.get("replacement", std::string(kMetaspace));
  if (count_characters(sign) != 1)
    reject("{}: the Metaspace's replacement is {}, where one character was expected", settings.where, quote(sign));
  Steps steps{rewrite_words(
      [sign, scheme = read_prepend_scheme(settings)](const AlignedText& in, ByteRange word, AlignedText& out) {
        const std::string_view text = word.in(in.text);
        const int32_t origin = in.origins[word.first];
        const bool wanted = scheme == PrependScheme::always || (scheme == PrependScheme::first && origin == 0);
        if (wanted && text[0] != ' ' && !text.starts_with(sign) && may_mark_start(in, word)) out.append(sign, origin);
        size_t done = 0;
        for (size_t space = 0; (space = text.find(' ', done)) != std::string_view::npos; done = space + 1) {
          out.copy(in, word.first + done, word.first + space);
          out.append(sign, in.origins[word.first + space]);
        }
        out.copy(in, word.first + done, word.end);
      })};
  if (settings.get("split", true))
    steps.push_back(split_at(matches_of(Pattern::literal(sign, settings.where)), Behavior::merged_with_next));
  return steps;
}

Steps read_digits(const Settings& settings) {
  const bool apart = settings.get("individual_digits", false);
  return {split_at(characters_where(is_number_character), apart ? Behavior::isolated : Behavior::contiguous)};
}

Steps read_split(const Settings& settings) {
  return {split_at(matches_of(Pattern::read(settings)), read_behavior(settings), settings.get("invert", false))};
}

Steps read_whitespace(const Settings& /*settings*/) {
  const Pattern runs = Pattern::built_in(R"([\w\u200C\u200D]+|[^\w\u200C\u200D\s]+)");
  return {split_at(matches_of(runs), Behavior::removed, true)};
}

struct PreTokenizerKind {
  std::string_view name;
  Steps (*read)(const Settings&);
};

constexpr auto kPreTokenizers = std::to_array<PreTokenizerKind>({
    {"BertPreTokenizer",
     [](const Settings&) { return Steps{split_at_spaces(), split_at_punctuation(Behavior::isolated)}; }},
    {"ByteLevel", read_byte_level},
    {"Digits", read_digits},
    {"Metaspace", read_metaspace},
    {"Punctuation", [](const Settings& settings) { return Steps{split_at_punctuation(read_behavior(settings))}; }},
    {"Split", read_split},
    {"Whitespace", read_whitespace},
    {"WhitespaceSplit", [](const Settings&) { return Steps{split_at_spaces()}; }},
});

}  // namespace

PrependScheme read_prepend_scheme(const Settings& metaspace) {
  struct Row {
    std::string_view name;
    PrependScheme scheme;
  };
  static constexpr auto kSchemes = std::to_array<Row>(
      {{"always", PrependScheme::always}, {"first", PrependScheme::first}, {"never", PrependScheme::never}});
  if (!metaspace.get("add_prefix_space", true)) return PrependScheme::never;  // As older files say it.
  return named_row(kSchemes, metaspace.get<std::string>("prepend_scheme", "always"), "prepend_scheme", metaspace.where)
      .scheme;
}

std::vector<PreTokenizer> read_pre_tokenizers(const Settings& stages) {
  Steps steps;
  for (const Settings& each : stages.components("pre_tokenizer", "pretokenizers")) {
    std::ranges::move(named_row(kPreTokenizers, each.text("type"), "pre-tokenizer", each.where).read(each),
                      std::back_inserter(steps));
  }
  return steps;
}

}  // namespace lockstep
