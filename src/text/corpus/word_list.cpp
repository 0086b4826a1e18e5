#include "text/corpus/word_list.h"

#include <algorithm>
#include <utility>

#include "base/digest.h"
#include "base/error.h"
#include "io/line_reader.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

std::string_view bytes_of(std::span<const int32_t> ids) {
  return {reinterpret_cast<const char*>(ids.data()), ids.size_bytes()};
}

}  // namespace

WordList::WordList(const std::filesystem::path& path, const Tokenizer& tokenizer) {
  std::vector<Lexicon::Entry> entries;
  std::vector<int32_t> ids;
  LineReader lines(path, Detect::from_whole_file);
  while (auto line = lines.next()) {
    line->remove_prefix(std::min(line->size(), line->find_first_not_of(" \t")));
    const std::string_view word = line->substr(0, line->find_first_of(" \t,"));
    ids.clear();
    if (std::ranges::any_of(code_points(word), is_chinese)) tokenizer.split(word, ids, nullptr, Place::in_word);
    // A word with an [UNK] would match any rare character in that place.
    if (ids.size() > 1 && std::ranges::count(ids, tokenizer.unknown_id()) == 0)
      entries.push_back({std::string(bytes_of(ids))});
  }
  if (entries.empty()) {
    reject(
        "{}: the word list has no Chinese word of two or more characters that the model's vocabulary can spell\n"
        "Expected a word at the start of each line. Other languages need only --whole-word.",
        path.string());
  }
  words_ = Lexicon(std::move(entries));
}

size_t WordList::first_word(std::span<const int32_t> ids) const {
  const Lexicon::Entry* word = words_.longest_prefix(bytes_of(ids));
  return word != nullptr ? word->text.size() / sizeof(int32_t) : 1;
}

uint64_t WordList::digest() const {
  Digest digest;
  for (const Lexicon::Entry& word : words_.entries()) digest.add(word.text);
  return digest.value();
}

}  // namespace lockstep
