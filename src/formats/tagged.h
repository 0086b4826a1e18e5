#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/input_options.h"
#include "formats/tag.h"

namespace lockstep {

/// Either words with a tag each, or a text with spans. text/alignment.h brings both into one form. All text is valid
/// UTF-8.
struct TaggedSentence {
  bool split = false;              ///< Whether it came as `words` and `tags`, rather than as `text` and `entities`.
  std::vector<std::string> words;  ///< A word may be empty or white space.
  std::vector<Tag> tags;
  std::string text;
  /// In code points: sorted, distinct, within the text, with no white space at either end. They may overlap.
  std::vector<Entity> entities;
  int64_t line = 0;  ///< Where the sentence starts, from 1.
};

struct TaggedFile {
  std::string description;                ///< One line for the user: format, encoding and columns.
  std::vector<TaggedSentence> sentences;  ///< At least one, and none of them empty.
};

/// Reads a whole file ("-": standard input) of CoNLL or JSON Lines. Throws an InputError that names file and line.
TaggedFile read_tagged(const std::filesystem::path& path, const InputOptions& options);

/// Reads sentences to predict in bounded memory: CoNLL or JSON Lines with or without tags, plain text, or a table.
/// `tags` and `entities` are left empty, and a sentence may be empty.
class TaggedStream {
 public:
  TaggedStream(const std::filesystem::path& path, const InputOptions& options);
  ~TaggedStream();

  const std::string& description() const;
  /// The next sentences, `most` at the most. Returns fewer rather than wait on a pipe, and none only at the end.
  std::vector<TaggedSentence> next(size_t most);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep
