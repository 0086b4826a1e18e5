#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "data/input_options.h"
#include "data/table/records.h"
#include "io/line_reader.h"

namespace lockstep {

/// Part of a document, cut between words and short enough to tokenize in little memory.
struct Passage {
  std::string text;
  bool starts_document = false;
};

/// The documents of a corpus's files, in bounded memory. In plain text a blank line or the file's end ends a document.
/// In JSON Lines, or in a table whose text column is named, each record is one.
class CorpusReader {
 public:
  /// Looks at the start of every file, so that a bad one is refused before any work.
  CorpusReader(const std::vector<std::filesystem::path>& files, InputOptions options);

  /// About a megabyte of text; empty at the end.
  std::vector<Passage> next_block();

  /// For progress. The total is 0 where some file holds records, of which only the text is counted.
  int64_t bytes_read() const { return bytes_read_ + (lines_ ? lines_->bytes_read() : 0); }
  int64_t bytes_total() const { return bytes_total_; }
  /// Each way that the files so far were read, once.
  std::string description() const;
  /// Says what became of the columns or keys of each file of records so far.
  void report(const Log& log) const;

 private:
  enum class Form { empty, plain, records };
  struct File {
    std::filesystem::path path;
    Form form;
  };

  Form form_of(const std::filesystem::path& path) const;
  void open(const File& file);
  void read_line();
  void read_records();
  void add_text(std::string_view text);
  void describe(const std::string& form);

  InputOptions options_;
  std::vector<File> files_;
  size_t files_opened_ = 0;
  std::unique_ptr<LineReader> lines_;  ///< At most one of these two is open.
  std::unique_ptr<RecordStream> records_;
  std::vector<Passage> block_;
  size_t block_bytes_ = 0;
  bool at_document_start_ = true;
  int64_t bytes_read_ = 0;
  int64_t bytes_total_ = 0;
  std::vector<std::string> descriptions_;
  std::vector<std::pair<std::string, Accounting>> accounts_;  ///< By file, of those that differ.
};

}  // namespace lockstep
