#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

constexpr std::string_view kUtf8 = "UTF-8";
constexpr std::string_view kGb18030 = "GB18030";
constexpr std::string_view kWindows1252 = "Windows-1252";

bool is_ascii(std::string_view bytes);

/// Where `bytes` stop being UTF-8; npos if they never do.
size_t find_invalid_utf8(std::string_view bytes);

/// The encoding that a byte-order mark or the zero bytes of UTF-16 reveal at the start of a file.
std::optional<std::string_view> unicode_charset(std::string_view start);

/// What a file that starts so is, if it is not text: "a Parquet file".
std::optional<std::string_view> binary_kind(std::string_view start);

/// iconv's name for the value of --encoding.
std::string charset_name(std::string_view given);

/// Tells UTF-8, GB18030 and Windows-1252 apart by the bytes beyond ASCII.
class CharsetEvidence {
 public:
  /// Takes whole lines.
  void add(std::string_view lines);
  /// UTF-8 also where the bytes fit none of the three, so that the first bad line gets reported.
  std::string_view verdict() const;
  bool is_mostly_utf8() const { return utf8_characters_ >= utf8_faults_; }
  /// Whether a line is too plainly UTF-8 to belong in a file of the older `charset`.
  static bool contradicts(std::string_view line, std::string_view charset);

 private:
  void count_utf8(std::string_view bytes);
  void count_double_bytes(std::string_view bytes);
  void count_runs(std::string_view bytes);

  int64_t utf8_characters_ = 0;
  int64_t utf8_faults_ = 0;
  int64_t common_hanzi_ = 0;  ///< Byte pairs in GB2312, the everyday part of GB18030.
  int64_t other_pairs_ = 0;
  int64_t accents_ = 0;    ///< Bytes that stand alone or within a Latin word.
  int64_t clustered_ = 0;  ///< Bytes that make up words of their own.
};

/// Converts to UTF-8.
class Transcoder {
 public:
  /// Throws an InputError that names --encoding, if there is no such encoding.
  explicit Transcoder(const std::string& charset);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  /// Appends to `text`, and returns how many bytes it took: all but an unfinished character, unless they are the
  /// `last`. What is invalid becomes the byte 0xFF, which UTF-8 never has.
  size_t convert(std::string_view bytes, bool last, std::string& text);

 private:
  void* converter_;
};

}  // namespace lockstep
