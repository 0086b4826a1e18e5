#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/input_options.h"
#include "data/table/records.h"
#include "data/tagged/tag.h"

namespace lockstep {

/// Either words with a tag each, or a text with spans. text/tagging/alignment.h brings both into one form. All text is
/// valid UTF-8.
struct TaggedSentence {
  bool split = false;              ///< Whether it came as `words` and `tags`, rather than as `text` and `entities`.
  std::vector<std::string> words;  ///< A word may be empty or white space.
  std::vector<Tag> tags;
  std::string text;
  /// In code points: sorted, distinct, within the text, with no white space at either end. They may overlap.
  std::vector<Entity> entities;
  int64_t line = 0;                ///< Where the sentence starts, from 1.
  std::vector<int64_t> tag_lines;  ///< The line of each tag, where each word has a line.
  std::string file;                ///< Only where that is not the path that was read, as in BRAT.
  Json kept;                       ///< As in a Record. A column that has a cell for each word gives a list.
};

struct TaggedFile {
  std::string description;                ///< One line for the user: format, encoding and columns.
  std::vector<TaggedSentence> sentences;  ///< At least one, and none of them empty.
  /// Only what the options said of them, of the encoding and of the tags' names, and any choice among columns of tags.
  std::optional<Columns> columns;
  Accounting accounting;
};

/// The most bytes in a text, or in a line of columns. Time and memory grow with a text, since none is truncated.
constexpr size_t kLongestTaggedText = size_t{4} << 20;

/// Throws an InputError that starts with `where`, if `bytes` are more than that.
void check_text_size(size_t bytes, const std::string& where);

/// Reads a whole file ("-": standard input) or a folder of BRAT, in any form that docs/tagged-files.md lists. Throws an
/// InputError that names file and line.
/// The columns that a model was `trained` on are the default in CoNLL of as many columns, and in JSON with such keys.
TaggedFile read_tagged(const std::filesystem::path& path, const InputOptions& options,
                       const std::optional<Columns>& trained = std::nullopt);

/// Reads sentences to predict in bounded memory: the same forms with or without tags, plain text, or a table.
/// `tags` and `entities` are left empty, and a sentence may be empty.
class TaggedStream {
 public:
  TaggedStream(const std::filesystem::path& path, const InputOptions& options,
               const std::optional<Columns>& trained = std::nullopt);
  ~TaggedStream();

  /// Its `description`, `accounting` and `kept`, as far as the start of the file shows.
  const Layout& layout() const;
  /// The next sentences, `most` at the most. Returns fewer rather than wait on a pipe, and none only at the end.
  std::vector<TaggedSentence> next(size_t most);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep
