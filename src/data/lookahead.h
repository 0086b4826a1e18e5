#pragma once

#include <deque>
#include <string>

#include "data/input_options.h"
#include "io/line_reader.h"

namespace lockstep {

/// How long a pipe may stay quiet before what has arrived is taken as all there is to go by.
constexpr std::chrono::milliseconds kPipePatience{200};

/// Lines that can be looked at before they are taken. It starts out holding a sample to detect a format from: the whole
/// file, or else its first megabyte, or as much of that as a pipe gives without a pause.
class Lookahead {
 public:
  struct NoSample {};

  /// Throws an InputError for a file with nothing but white space, besides those of LineReader.
  Lookahead(const std::filesystem::path& path, Detect detect, const InputOptions& options,
            const std::optional<std::string>& usual_encoding = {});
  Lookahead(const std::filesystem::path& path, Detect detect, const std::optional<std::string>& encoding,
            const std::optional<std::string>& usual_encoding = {})
      : Lookahead(path, detect, InputOptions{.encoding = encoding}, usual_encoding) {}
  /// Starts out holding nothing, for a reader that takes its own sample.
  Lookahead(const std::filesystem::path& path, Detect detect, const InputOptions& options, NoSample)
      : reader_(path, detect, {.encoding = options.encoding, .sheet = options.sheet}) {}
  Lookahead(const std::filesystem::path& path, Detect detect, const std::optional<std::string>& encoding, NoSample)
      : reader_(path, detect, {.encoding = encoding}) {}

  /// The lines that have been read and not yet dropped.
  const std::deque<std::string>& held() const { return held_; }
  /// Whether the file has no lines but those held.
  bool holds_rest() const { return ended_; }

  /// The line `ahead` lines after the first held one, waiting for it if need be; null beyond the end.
  const std::string* peek(size_t ahead = 0);
  /// Whether `peek(ahead)` would return at once, after waiting up to `patience` for a pipe.
  bool ready(size_t ahead = 0, std::chrono::milliseconds patience = {});
  void drop(size_t count = 1);
  /// Drops the next line and returns it, valid until the next call. Copies none that was not held.
  std::optional<std::string_view> take();
  /// Drops lines of white space, and returns whether another line follows; without `wait`, whether one has arrived.
  bool skip_blank(bool wait);

  /// Of `peek(0)`, from 1.
  int64_t line_number() const { return line_number_; }
  /// "name:line", for a message.
  std::string where(int64_t line) const;
  const std::string& name() const { return reader_.name(); }
  std::string description() const { return reader_.description(); }
  const LineReader& file() const { return reader_; }

 private:
  bool read_line();

  LineReader reader_;
  std::deque<std::string> held_;
  std::string taken_;
  int64_t line_number_ = 1;
  bool ended_ = false;
};

}  // namespace lockstep
