#include "io/line_reader.h"

#include <algorithm>

#include "base/error.h"
#include "io/binary_files.h"

namespace lockstep {
namespace {

constexpr size_t kCharsetSample = size_t{64} << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool is_wide(std::string_view charset) { return charset.starts_with("UTF-16") || charset.starts_with("UTF-32"); }

/// Whether a line holds UTF-8 that text in `charset` would not form by chance, as short Chinese or Russian words do.
bool holds_utf8(std::string_view line, std::string_view charset) {
  const std::string_view valid = line.substr(0, find_invalid_utf8(line));
  const bool latin = charset == "Windows-1252" || charset == "WINDOWS-1250" || charset == "ISO-8859-2";
  if (valid.size() < line.size()) return latin && valid.find_first_of("\xC3\xE2") != std::string_view::npos;
  if (latin) return true;
  return std::ranges::count_if(line, [](uint8_t byte) { return byte >= 0xC0; }) >= 10 ||
         std::ranges::count_if(line, [](uint8_t byte) { return byte >= 0xE0; }) >= 4;
}

/// What is wrong with a line that is not valid UTF-8, as it stands or as it was converted from `charset`.
std::string describe_fault(std::string_view line, std::string_view charset) {
  const size_t fault = find_invalid_utf8(line);
  size_t from = fault - std::min<size_t>(fault, 30);
  while (from < fault && (line[from] & 0xC0) == 0x80) ++from;
  return fmt::format("the bytes {} are not valid {}",
                     fault == 0 ? "at the start of the line" : "after " + quote(line.substr(from, fault - from)),
                     charset);
}

}  // namespace

LineReader::LineReader(const std::filesystem::path& path, Detect detect, const LineOptions& options)
    : detect_(detect), usual_encoding_(options.usual_encoding), source_(path) {
  while (buffer_.size() < 6 && buffer_.find('\n') == std::string_view::npos && !ended_) fill();
  if (is_tabular(buffer_)) {
    rows_ = open_tabular(source_, std::exchange(buffer_, {}), options.sheet);
    charset_ = kUtf8;
    ended_ = true;
    return;
  }
  if (options.encoding) {
    charset_ = charset_name(*options.encoding);
    const Transcoder known(charset_);  // Refuses a misspelt name even where a byte-order mark overrules it.
  }
  const std::string_view start = std::string_view(buffer_).substr(0, 4096);
  if (const auto marked = marked_charset(start)) {
    charset_ = *marked;
  } else if (start.find('\0') != std::string_view::npos) {
    // UTF-16 must be known before its lines can be found.
    const std::vector<std::string> detected = detect_charset(start);
    if (detected.size() == 1 && detected.front().starts_with("UTF-16")) charset_ = detected.front();
  }
  refuse_binary(name(), start, is_wide(charset_));
  if (charset_.empty() || charset_ == kUtf8) return;
  chunk_decoder_.emplace(charset_);
  undecoded_ = std::exchange(buffer_, {});
  undecoded_.erase(0, chunk_decoder_->convert(undecoded_, ended_, buffer_));
}

std::optional<std::string_view> LineReader::next() {
  if (rows_) return next_row();
  size_t length = 0;
  while ((length = find_line_end()) == std::string_view::npos && !ended_) fill();
  if (length == std::string_view::npos) {
    if (buffer_.ends_with('\x1A') && start_ < buffer_.size()) buffer_.pop_back();  // DOS marks the end of a file so.
    if (start_ == buffer_.size()) return std::nullopt;
    length = buffer_.size() - start_;
  }
  const bool ascii = is_ascii(std::string_view(buffer_).substr(start_, length));
  if (!ascii && charset_.empty()) settle_charset();

  std::string_view line = std::string_view(buffer_).substr(start_, length);
  start_ = std::min(start_ + length + 1, buffer_.size());
  searched_ = 0;
  ++line_number_;
  while (line.ends_with('\r')) line.remove_suffix(1);
  return ascii ? line : decode(line);
}

bool LineReader::ready(std::chrono::milliseconds patience) {
  while (!ended_ && find_line_end() == std::string_view::npos) {
    if (!source_.ready(patience)) return false;
    fill();
  }
  return true;
}

std::string LineReader::where() const { return fmt::format("{}:{}", name(), line_number_); }

int64_t LineReader::bytes_read() const {
  if (!rows_) return source_.position();
  const double share =
      static_cast<double>(line_number_) / static_cast<double>(std::max<int64_t>(rows_->row_count(), 1));
  return static_cast<int64_t>(share * static_cast<double>(bytes_total()));
}

std::string LineReader::description() const {
  if (rows_) return rows_->description();
  return fmt::format("{}{}", charset_.empty() ? kUtf8 : charset_, source_.compressed() ? ", gzip" : "");
}

std::optional<std::string_view> LineReader::next_row() {
  const std::optional<std::string_view> row = rows_->next();
  if (!row) return std::nullopt;
  ++line_number_;
  if (row->size() > kLongestLine) reject("{}: the row is longer than the limit of {} MiB", where(), kLongestLine >> 20);
  return decode(*row);
}

void LineReader::fill() {
  buffer_.erase(0, std::exchange(start_, 0));
  ended_ = !source_.read(chunk_decoder_ ? undecoded_ : buffer_);
  if (chunk_decoder_) undecoded_.erase(0, chunk_decoder_->convert(undecoded_, ended_, buffer_));
}

/// A stray CR among lines that end in LF is text: splitting there would put predictions out of step with their inputs.
void LineReader::choose_line_ends() {
  size_t feeds = 0;
  size_t lone_returns = 0;
  for (size_t i = searched_; i < buffer_.size(); ++i) {
    if (buffer_[i] == '\n') ++feeds;
    const bool followed = i + 1 < buffer_.size() ? buffer_[i + 1] != '\n' && buffer_[i + 1] != '\r' : ended_;
    if (buffer_[i] == '\r' && followed) ++lone_returns;
  }
  if (feeds + lone_returns > 0) line_ends_ = lone_returns > feeds ? LineEnds::returns_too : LineEnds::feeds;
}

/// The length of the next line, if its end has arrived.
size_t LineReader::find_line_end() {
  if (line_ends_ == LineEnds::unknown) choose_line_ends();
  const std::string_view rest = std::string_view(buffer_).substr(start_);
  size_t end = line_ends_ == LineEnds::returns_too ? rest.find_first_of("\r\n", searched_) : rest.find('\n', searched_);
  if (end != std::string_view::npos && rest[end] == '\r') {
    if (end + 1 == rest.size() && !ended_) {
      end = std::string_view::npos;  // An LF may follow.
    } else if (rest.substr(end).starts_with("\r\n")) {
      ++end;
    }
  }
  if (std::min(end, rest.size()) > kLongestLine) {
    reject("{}:{}: the line is longer than the limit of {} MiB\nPut each example on a line of its own.", name(),
           line_number_ + 1, kLongestLine >> 20);
  }
  if (end == std::string_view::npos && !rest.empty()) searched_ = rest.size() - 1;
  return end;
}

void LineReader::settle_charset() {
  const auto will_come = [&] { return detect_ == Detect::from_whole_file || source_.ready({}); };
  while (!ended_ && buffer_.size() - start_ < kCharsetSample && will_come()) fill();
  // Whole lines, from a little before the first that goes beyond ASCII.
  const size_t lead = std::min<size_t>(start_, 1024);
  std::string_view sample = std::string_view(buffer_).substr(start_ - lead);
  const size_t end = sample.find_first_of("\r\n", lead + kCharsetSample);
  if (end != std::string_view::npos || !ended_) sample = sample.substr(0, std::min(end, sample.find_last_of("\r\n")));

  charset_ = kUtf8;
  const size_t fault = find_invalid_utf8(sample);
  if (fault == std::string_view::npos) return;
  const std::string_view before = sample.substr(lead, fault - lead);
  const auto lines_before = std::ranges::count(before, line_ends_ == LineEnds::returns_too ? '\r' : '\n');
  first_fault_ = fmt::format("{}:{}: {}", name(), line_number_ + 1 + lines_before,
                             describe_fault(sample.substr(lead + before.find_last_of("\r\n") + 1), kUtf8));

  const bool usual = usual_encoding_ && !charset_name(*usual_encoding_).starts_with("UTF");
  const std::vector<std::string> charsets =
      usual ? std::vector{charset_name(*usual_encoding_)} : detect_charset(sample);
  if (charsets.size() != 1 || is_wide(charsets.front()) || sample.find('\0') != std::string_view::npos) {
    reject("{}\nRepair this line, or name the file's encoding with --encoding.{}", first_fault_,
           charsets.size() > 1 ? fmt::format(" It could be any of {}.", list_names(charsets)) : "");
  }
  charset_ = charsets.front();
  if (charset_ != kUtf8) line_decoder_.emplace(charset_);
}

std::string_view LineReader::decode(std::string_view line) {
  if (line_decoder_) {
    if (holds_utf8(line, charset_)) {
      reject("{}\n{}: this line is UTF-8, though\nSave the file in one encoding, or name it with --encoding.",
             first_fault_, where());
    }
    decoded_line_.clear();
    line_decoder_->convert(line, true, decoded_line_);
    line = decoded_line_;
  }
  if (find_invalid_utf8(line) != std::string_view::npos) {
    reject("{}: {}\nRepair this line, or name the file's encoding with --encoding.", where(),
           describe_fault(line, charset_));
  }
  // Files joined with `cat` have marks beyond their first line.
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

}  // namespace lockstep
