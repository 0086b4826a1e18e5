#include "io/charset.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace lockstep {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view bytes;
  std::string_view meaning;
};

constexpr auto kByteOrderMarks = std::to_array<Signature>({{"\xEF\xBB\xBF", kUtf8},
                                                           {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                           {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                           {"\xFF\xFE", "UTF-16LE"},
                                                           {"\xFE\xFF", "UTF-16BE"},
                                                           {"\x84\x31\x95\x33", kGb18030}});

constexpr auto kBinaryFiles = std::to_array<Signature>({{"PK\x03\x04", "a zip archive or an Excel workbook (.xlsx)"},
                                                        {"\xD0\xCF\x11\xE0", "an Excel workbook (.xls)"},
                                                        {"PAR1\x15", "a Parquet file"},
                                                        {"ARROW1\0"sv, "an Arrow file"},
                                                        {"\xFF\xFF\xFF\xFF", "an Arrow file"},
                                                        {"SQLite format 3\0"sv, "an SQLite database"},
                                                        {"%PDF-", "a PDF file"},
                                                        {"\x93NUMPY", "a NumPy array"},
                                                        {"\x80\x04\x95", "a Python pickle"},
                                                        {"\x80\x05\x95", "a Python pickle"},
                                                        {"BZh91AY&SY", "compressed with bzip2"},
                                                        {"\xFD\x37zXZ", "compressed with xz"},
                                                        {"\x28\xB5\x2F\xFD", "compressed with zstd"},
                                                        {"\x1F\x8B", "compressed twice"}});

/// How much of a file's start shows its kind.
constexpr size_t kSniffed = 4096;

/// 0 beyond either end.
unsigned byte_at(std::string_view bytes, size_t i) { return i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0; }

bool is_letter(unsigned byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

size_t skip_ascii(std::string_view bytes, size_t i) {
  for (uint64_t word = 0; i + sizeof word <= bytes.size(); i += sizeof word) {
    std::memcpy(&word, bytes.data() + i, sizeof word);
    if ((word & 0x8080808080808080) != 0) break;
  }
  while (i < bytes.size() && byte_at(bytes, i) < 0x80) ++i;
  return i;
}

/// The length of the UTF-8 character at `i`; 0 if there is none.
size_t utf8_length(std::string_view bytes, size_t i) {
  utf8proc_int32_t code = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data() + i),
                                       static_cast<utf8proc_ssize_t>(bytes.size() - i), &code);
  return length > 0 ? length : 0;
}

/// How strongly `start` looks like UTF-16 whose high byte is the first (0) or the second (1).
size_t utf16_score(std::string_view start, size_t high) {
  size_t line_ends = 0;
  size_t ascii = 0;
  for (size_t i = 0; i + 1 < start.size(); i += 2) {
    if (start[i + high] != 0) continue;
    const unsigned low = byte_at(start, i + 1 - high);
    if (low == '\n' || low == '\r') {
      ++line_ends;
    } else if (low < 0x20 && low != '\t') {
      return 0;
    }
    ascii += low < 0x80 ? 1 : 0;
  }
  if (ascii * 4 > start.size()) return ascii;
  // Chinese has few zero bytes but those of its line ends. The sample may end within a character.
  return find_invalid_utf8(start) < start.size() - std::min<size_t>(start.size(), 3) ? line_ends : 0;
}

}  // namespace

bool is_ascii(std::string_view bytes) { return skip_ascii(bytes, 0) == bytes.size(); }

size_t find_invalid_utf8(std::string_view bytes) {
  for (size_t i = skip_ascii(bytes, 0); i < bytes.size();) {
    const size_t length = utf8_length(bytes, i);
    if (length == 0) return i;
    i += length;
    if (byte_at(bytes, i) < 0x80) i = skip_ascii(bytes, i);
  }
  return std::string_view::npos;
}

std::optional<std::string_view> unicode_charset(std::string_view start) {
  for (const auto& [bytes, charset] : kByteOrderMarks) {
    if (start.starts_with(bytes)) return charset;
  }
  const size_t big = utf16_score(start.substr(0, kSniffed), 0);
  const size_t little = utf16_score(start.substr(0, kSniffed), 1);
  if (big == little) return std::nullopt;
  return big > little ? "UTF-16BE" : "UTF-16LE";
}

std::optional<std::string_view> binary_kind(std::string_view start) {
  for (const auto& [bytes, kind] : kBinaryFiles) {
    if (start.starts_with(bytes)) return kind;
  }
  start = start.substr(0, kSniffed);
  if (start.size() > 263 && start.substr(257, 5) == "ustar" && start[99] == 0) return "a tar archive";
  const size_t controls = std::ranges::count_if(start, [](uint8_t byte) { return byte < '\t'; });
  if (controls > 8 && controls * 50 > start.size() && !unicode_charset(start)) return "a binary file";
  return std::nullopt;
}

std::string charset_name(std::string_view given) {
  std::string name;
  for (const uint8_t letter : given) name += letter == '_' ? '-' : static_cast<char>(std::toupper(letter));
  // Python's spellings, and the names of encodings that these three contain.
  if (name == "UTF8" || name == "UTF-8-SIG") return std::string(kUtf8);
  if (name == "GBK" || name == "GB2312" || name == "CP936") return std::string(kGb18030);
  if (name == "CP1252" || name == "WINDOWS-1252" || name == "LATIN-1") return std::string(kWindows1252);
  if (name == "UTF16" || name == "UTF-16" || name == "UTF-16-LE") return "UTF-16LE";
  if (name == "UTF-16-BE") return "UTF-16BE";
  return name;
}

void CharsetEvidence::add(std::string_view lines) {
  const int64_t faults = utf8_faults_;
  count_utf8(lines);
  if (utf8_faults_ == faults) return;
  count_double_bytes(lines);
  count_runs(lines);
}

void CharsetEvidence::count_utf8(std::string_view bytes) {
  for (size_t i = 0; (i = skip_ascii(bytes, i)) < bytes.size();) {
    const size_t length = utf8_length(bytes, i);
    ++(length > 0 ? utf8_characters_ : utf8_faults_);
    i += std::max<size_t>(length, 1);
  }
}

void CharsetEvidence::count_double_bytes(std::string_view bytes) {
  for (size_t i = 0; (i = skip_ascii(bytes, i)) < bytes.size(); i = std::min(i + 2, bytes.size())) {
    const unsigned lead = byte_at(bytes, i);
    const bool common_row = (lead >= 0xA1 && lead <= 0xA3) || (lead >= 0xB0 && lead <= 0xF7);
    ++(common_row && byte_at(bytes, i + 1) >= 0xA1 ? common_hanzi_ : other_pairs_);
  }
}

void CharsetEvidence::count_runs(std::string_view bytes) {
  for (size_t end = 0, start = 0; (start = end = skip_ascii(bytes, end)) < bytes.size();) {
    while (byte_at(bytes, end) >= 0x80) ++end;
    const auto length = static_cast<int64_t>(end - start);
    const bool in_word = is_letter(byte_at(bytes, start - 1)) || is_letter(byte_at(bytes, end));
    if (byte_at(bytes, start) >= 0xFE && !is_letter(byte_at(bytes, start - 1))) continue;  // More often damage than þ.
    const bool punctuation = byte_at(bytes, start) < 0xA1;
    (length == 1 || (length < 4 && (in_word || punctuation)) ? accents_ : clustered_) += length;
  }
}

std::string_view CharsetEvidence::verdict() const {
  if (is_mostly_utf8()) return kUtf8;
  // Big5, Shift-JIS and Cyrillic text cluster too, but few of their pairs are everyday Chinese.
  if (clustered_ > accents_) return common_hanzi_ > 2 * other_pairs_ ? kGb18030 : kUtf8;
  // Western text forms a UTF-8 character by chance next to never.
  return accents_ > 0 && utf8_characters_ * 20 < utf8_faults_ ? kWindows1252 : kUtf8;
}

bool CharsetEvidence::contradicts(std::string_view line, std::string_view charset) {
  if (find_invalid_utf8(line) != std::string_view::npos) return false;
  const auto long_characters = std::ranges::count_if(line, [](uint8_t byte) { return byte >= 0xE0; });
  if (charset == kGb18030) return long_characters >= 4;
  return long_characters > 0 || line.find_first_of("\xC2\xC3") != std::string_view::npos;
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
