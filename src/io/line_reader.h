#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "io/byte_source.h"
#include "io/charset.h"
#include "io/tabular/tabular_file.h"

namespace lockstep {

constexpr size_t kLongestLine = size_t{64} << 20;  ///< In bytes.

/// How much of a file is looked at to detect its form.
enum class Detect {
  /// All of it, however long a pipe takes.
  from_whole_file,
  /// Its start, in bounded memory. A later line that contradicts the start is an error.
  from_start,
};

/// What the user said of a file's bytes.
struct LineOptions {
  std::optional<std::string> encoding;        ///< A byte-order mark overrules it.
  std::optional<std::string> usual_encoding;  ///< For a file that is no kind of Unicode.
  std::optional<std::string> sheet;           ///< For a workbook.
};

/// The lines of a text file, a pipe or standard input ("-"), as valid UTF-8 with no line ends or byte-order marks.
/// Undoes gzip, and has ICU detect any encoding but UTF-8. Lines end in LF or CRLF, or in a lone CR where that is the
/// file's habit. A workbook gives CSV, and a Parquet file JSON Lines, a line for each row. Every fault is an InputError
/// that names the file, and the line where there is one.
class LineReader {
 public:
  /// Refuses any other binary file.
  LineReader(const std::filesystem::path& path, Detect detect, const LineOptions& options = {});

  /// The next line, valid until the next call of `next` or `ready`; nothing at the end.
  std::optional<std::string_view> next();
  /// Whether `next` would return at once, after waiting up to `patience` for a pipe.
  bool ready(std::chrono::milliseconds patience = {});

  /// Of the line last returned, from 1.
  int64_t line_number() const { return line_number_; }
  /// The path, or "standard input".
  const std::string& name() const { return source_.name(); }
  /// "name:line", for a message.
  std::string where() const;
  /// "UTF-8" or "GB18030, gzip", as far as the lines so far show.
  std::string description() const;
  /// Whether the lines are a workbook's rows: CSV, whatever they look like, in which a quoted cell may hold a line
  /// break.
  bool is_sheet() const { return rows_ && rows_->is_sheet(); }
  /// For progress, in bytes as stored. The total of a pipe is 0.
  int64_t bytes_read() const;
  int64_t bytes_total() const { return source_.size(); }

 private:
  enum class LineEnds { unknown, feeds, returns_too };

  std::optional<std::string_view> next_row();
  void fill();
  void choose_line_ends();
  size_t find_line_end();
  void settle_charset();
  std::string_view decode(std::string_view line);

  Detect detect_;
  std::optional<std::string> usual_encoding_;
  ByteSource source_;
  std::unique_ptr<TabularFile> rows_;        ///< Null for text.
  std::string charset_;                      ///< Empty while every line has been ASCII, which fits all that remain.
  std::optional<Transcoder> chunk_decoder_;  ///< For an encoding known from the start.
  std::optional<Transcoder> line_decoder_;   ///< For one detected on the way.
  std::string first_fault_;                  ///< Where and why the file is not UTF-8, for a message.
  std::string undecoded_;
  std::string decoded_line_;
  std::string buffer_;
  size_t start_ = 0;     ///< Of the next line in `buffer_`.
  size_t searched_ = 0;  ///< How many bytes from `start_` hold no line end.
  LineEnds line_ends_ = LineEnds::unknown;
  bool ended_ = false;
  int64_t line_number_ = 0;
};

}  // namespace lockstep
