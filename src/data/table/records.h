#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/accounting.h"
#include "data/input_options.h"
#include "io/json.h"

namespace lockstep {

/// What a task wants from each row.
enum class Shape {
  text,        ///< A text or a pair of texts. Any label or target is ignored.
  labelled,    ///< A text or a pair, and its labels.
  translated,  ///< A source text and a target text.
};

/// One row of a table, or one line of JSON Lines or plain text. All text is valid UTF-8.
struct Record {
  std::string text;
  std::optional<std::string> text_pair;
  std::vector<std::string> labels;  ///< Trimmed. Exactly one, unless the layout says `several_labels`.
  std::string target;
  int64_t line = 0;  ///< Where the row starts, from 1.
  Json kept;         ///< The cells that `keep_columns` names, as an object in the order of `Layout::kept`; else null.
};

/// A column of a table, or a key of JSON Lines.
struct Column {
  std::string name;  ///< Empty in a table with no header.
  int number = 0;    ///< From 1; 0 in JSON Lines.
};

/// Which columns hold what. A model's folder keeps those of its training file.
struct Columns {
  Column text;
  std::optional<Column> text_pair;
  std::optional<Column> label;
  std::optional<Column> target;
  int count = 0;  ///< Of all the table's columns; 0 in JSON Lines.
  /// Where each label has a column of 0 and 1, all of those; `label` is then the first.
  std::vector<Column> indicators;

  /// What flags said of the file. A later file is tried that way, but need not fit.
  std::optional<std::string> delimiter;
  std::optional<std::string> encoding;
  std::optional<std::string> labels;
  std::optional<std::string> missing_labels;
  char label_separator = ',';  ///< What `--multi-label` split at.
  bool text_named = false;
};

/// How a file was read.
struct Layout {
  Columns columns;
  bool several_labels = false;  ///< Labels came as lists.
  /// One line for the user: format, encoding, delimiter, header, columns, and any title or empty rows passed over.
  std::string description;
  Accounting accounting;          ///< Of a stream: as far as its start shows.
  std::vector<std::string> kept;  ///< The names in each `Record::kept`. A column with none is "column_3".
};

struct RecordFile {
  Layout layout;
  std::vector<Record> records;  ///< Never empty.
};

/// Reads a whole file ("-": standard input) or a folder of classes, detecting its form from all of it. `trained` is
/// what the training file had: it settles what `options` leave open, where this file fits it. Throws an InputError that
/// names file and line.
RecordFile read_records(const std::filesystem::path& path, Shape shape, const InputOptions& options,
                        const std::optional<Columns>& trained = std::nullopt);

/// Reads a file ("-": standard input) in bounded memory, detecting its form from its start.
class RecordStream {
 public:
  RecordStream(const std::filesystem::path& path, Shape shape, const InputOptions& options,
               const std::optional<Columns>& trained = std::nullopt);
  ~RecordStream();

  const Layout& layout() const;
  /// The next records, `most` at the most. Returns fewer rather than wait on a pipe, and none only at the end.
  std::vector<Record> next(size_t most);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep
