#include "io/charset.h"

#include <iconv.h>
#include <unicode/ucsdet.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <span>

#include "base/error.h"

namespace lockstep {
namespace {

using namespace std::string_view_literals;
using Synonym = std::pair<std::string_view, std::string_view>;

constexpr auto kByteOrderMarks = std::to_array<Synonym>({{"\xEF\xBB\xBF", kUtf8},
                                                         {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                         {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                         {"\xFF\xFE", "UTF-16LE"},
                                                         {"\xFE\xFF", "UTF-16BE"},
                                                         {"\x84\x31\x95\x33", "GB18030"}});

/// Python's spellings, and the names of encodings that a larger one contains.
constexpr auto kSpellings = std::to_array<Synonym>({{"UTF8", kUtf8},
                                                    {"UTF-8-SIG", kUtf8},
                                                    {"GBK", "GB18030"},
                                                    {"GB2312", "GB18030"},
                                                    {"CP936", "GB18030"},
                                                    {"CP1252", "Windows-1252"},
                                                    {"WINDOWS-1252", "Windows-1252"},
                                                    {"LATIN-1", "Windows-1252"},
                                                    {"UTF16", "UTF-16LE"},
                                                    {"UTF-16", "UTF-16LE"},
                                                    {"UTF-16-LE", "UTF-16LE"},
                                                    {"UTF-16-BE", "UTF-16BE"}});

/// ICU names the standard where files hold what Windows added to it, and has some names that iconv lacks.
constexpr auto kIcuNames = std::to_array<Synonym>({{"ISO-8859-1", "Windows-1252"},
                                                   {"ISO-8859-9", "Windows-1254"},
                                                   {"ISO-8859-8-I", "Windows-1255"},
                                                   {"EUC-KR", "CP949"},
                                                   {"Shift_JIS", "CP932"},
                                                   {"Big5", "CP950"}});

std::string_view synonym(std::span<const Synonym> synonyms, std::string_view name) {
  const auto found = std::ranges::find(synonyms, name, &Synonym::first);
  return found != synonyms.end() ? found->second : name;
}

std::string converted(std::string_view bytes, const std::string& charset) {
  std::string text;
  Transcoder(charset).convert(bytes, false, text);
  return text;
}

}  // namespace

bool is_ascii(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](uint8_t byte) { return byte < 0x80; });
}

size_t find_invalid_utf8(std::string_view bytes) {
  for (size_t next = 0; next < bytes.size();) {
    const size_t start = next;
    UChar32 character = 0;
    U8_NEXT(bytes, next, bytes.size(), character);  // NOLINT(bugprone-inc-dec-in-conditions): ICU's macro.
    if (character < 0) return start;
  }
  return std::string_view::npos;
}

std::string charset_name(std::string_view given) {
  std::string name;
  for (const uint8_t letter : given) name += letter == '_' ? '-' : static_cast<char>(std::toupper(letter));
  return std::string(synonym(kSpellings, name));
}

std::optional<std::string_view> marked_charset(std::string_view start) {
  for (const auto& [mark, charset] : kByteOrderMarks) {
    if (start.starts_with(mark)) return charset;
  }
  return std::nullopt;
}

std::vector<std::string> detect_charset(std::string_view sample) {
  std::string text(sample);
  while (!text.empty() && text.size() < 512) text += sample;  // ICU does not judge a handful of characters.
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), text.data(), static_cast<int32_t>(text.size()), &status);
  int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);

  std::vector<std::string> charsets;
  const auto offer = [&](const std::string& charset) {
    const std::string reading = converted(sample, charset);
    const bool valid = reading.find('\xFF') == std::string::npos;
    if (charsets.empty() || (valid && reading != converted(sample, charsets.front()))) charsets.push_back(charset);
  };
  for (const UCharsetMatch* match : std::span(matches, count)) {
    const int best = ucsdet_getConfidence(matches[0], &status);  // Out of 100, and 10 for no evidence.
    if (ucsdet_getConfidence(match, &status) < (best == 100 ? best : std::max(11, best * 3 / 4))) break;
    const std::string_view name = ucsdet_getName(match, &status);
    if (!name.starts_with("IBM")) offer(charset_name(synonym(kIcuNames, name)));  // iconv has no EBCDIC.
    if (name == "ISO-8859-2") offer("WINDOWS-1250");  // ICU tells the two apart by a few letters only.
  }
  return charsets;
}

Transcoder::Transcoder(const std::string& charset) : converter_(iconv_open("UTF-8", charset.c_str())) {
  if (reinterpret_cast<intptr_t>(converter_) == -1) {
    reject(
        "--encoding: {} is not a known encoding\nTry utf-8, utf-16, gb18030, windows-1252, or another of `iconv -l`.",
        quote(charset));
  }
}

Transcoder::~Transcoder() { iconv_close(converter_); }

size_t Transcoder::convert(std::string_view bytes, bool last, std::string& text) {
  char* input = const_cast<char*>(bytes.data());  // iconv only reads it.
  size_t left = bytes.size();
  while (left > 0) {
    size_t room = (3 * left) + 16;
    text.resize(text.size() + room);
    char* output = text.data() + text.size() - room;
    const int fault = iconv(converter_, &input, &left, &output, &room) == static_cast<size_t>(-1) ? errno : 0;
    text.resize(text.size() - room);
    if (fault == EINVAL && !last) break;
    if (fault == EINVAL || fault == EILSEQ) {
      text += '\xFF';
      left = 0;
    }
  }
  return bytes.size() - left;
}

}  // namespace lockstep
