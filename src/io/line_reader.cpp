#include "io/line_reader.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep {
namespace {

constexpr size_t kCharsetSample = size_t{1} << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

CharsetEvidence survey_file(const std::filesystem::path& path) {
  CharsetEvidence evidence;
  ByteSource source(path);
  std::string bytes;
  while (source.read(bytes)) {
    const size_t whole = bytes.size() > kCharsetSample ? bytes.size() : bytes.find_last_of("\r\n") + 1;
    evidence.add(std::string_view(bytes).substr(0, whole));
    bytes.erase(0, whole);
  }
  evidence.add(bytes);
  return evidence;
}

}  // namespace

LineReader::LineReader(const std::filesystem::path& path, Detect detect, const std::optional<std::string>& encoding,
                       const std::optional<std::string>& usual_encoding)
    : path_(path), detect_(detect), usual_encoding_(usual_encoding), source_(path) {
  while (buffer_.size() < 4 && buffer_.find('\n') == std::string_view::npos && !ended_) fill();
  if (const auto kind = binary_kind(buffer_)) {
    reject(
        "{}: this is {}, not text\nUnpack it, or save it as CSV, TSV, JSON Lines or plain text. Gzip is read as it is.",
        name(), *kind);
  }
  if (encoding) {
    charset_ = charset_name(*encoding);
    const Transcoder known(charset_);  // Refuses a misspelt name even where a byte-order mark overrules it.
  }
  if (const auto revealed = unicode_charset(buffer_)) charset_ = *revealed;
  if (charset_.empty() || charset_ == kUtf8) return;
  chunk_decoder_.emplace(charset_);
  undecoded_ = std::exchange(buffer_, {});
  undecoded_.erase(0, chunk_decoder_->convert(undecoded_, ended_, buffer_));
}

std::optional<std::string_view> LineReader::next() {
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

std::string LineReader::description() const {
  return fmt::format("{}{}", charset_.empty() ? kUtf8 : charset_, source_.compressed() ? ", gzip" : "");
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
  CharsetEvidence evidence;
  if (detect_ == Detect::from_whole_file && source_.repeatable()) {
    evidence = survey_file(path_);
  } else {
    const auto wants_more = [&] { return buffer_.size() - start_ < kCharsetSample && source_.ready({}); };
    while (!ended_ && (detect_ == Detect::from_whole_file || wants_more())) fill();
    const std::string_view rest = std::string_view(buffer_).substr(start_);
    evidence.add(ended_ ? rest : rest.substr(0, rest.find_last_of("\r\n")));
  }
  const std::string usual = usual_encoding_ ? charset_name(*usual_encoding_) : std::string(kUtf8);
  charset_ = evidence.is_mostly_utf8() || usual.starts_with("UTF") ? std::string(evidence.verdict()) : usual;
  if (charset_ != kUtf8) line_decoder_.emplace(charset_);
}

std::string_view LineReader::decode(std::string_view line) {
  if (line_decoder_) {
    if (CharsetEvidence::contradicts(line, charset_)) {
      reject("{}: this line is UTF-8, but others are {}\nSave the file in one encoding, or name it with --encoding.",
             where(), charset_);
    }
    decoded_line_.clear();
    line_decoder_->convert(line, true, decoded_line_);
    line = decoded_line_;
  }
  if (const size_t fault = find_invalid_utf8(line); fault != std::string_view::npos) {
    size_t from = fault - std::min<size_t>(fault, 30);
    while (from < fault && (line[from] & 0xC0) == 0x80) ++from;
    reject("{}: the bytes {} are not valid {}\nRepair this line, or name the file's encoding with --encoding.", where(),
           fault == 0 ? "at the start of the line" : "after " + quote(line.substr(from, fault - from)), charset_);
  }
  // Files joined with `cat` have marks beyond their first line.
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

}  // namespace lockstep
