#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

constexpr std::string_view kUtf8 = "UTF-8";

bool is_ascii(std::string_view bytes);

/// Where `bytes` stop being UTF-8; npos if they never do.
size_t find_invalid_utf8(std::string_view bytes);

/// iconv's name for the value of --encoding.
std::string charset_name(std::string_view given);

/// The encoding that a byte-order mark at the start of a file states.
std::optional<std::string_view> marked_charset(std::string_view start);

/// What ICU takes the encoding of `sample` to be, by iconv's name. More follow if ICU finds them about as likely and
/// they would give other text: then only the user can tell. Empty if ICU has no idea.
std::vector<std::string> detect_charset(std::string_view sample);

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
