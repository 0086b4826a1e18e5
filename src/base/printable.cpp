#include "base/printable.h"

#include <fmt/format.h>
#include <utf8proc.h>

namespace lockstep {
namespace {

/// Unicode's controls, its Bidi_Control characters, and its separators of lines and paragraphs.
bool steers_terminal(int32_t code) {
  if (code < 0xA0) return code >= 0x7F || (code < ' ' && code != '\n' && code != '\t');
  return code == 0x061C || code == 0x200E || code == 0x200F || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data() + at);
    int32_t code = bytes[0];
    const auto size = code < 0x80 ? 1 : utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size() - at), &code);
    const size_t next = at + (size > 0 ? size : 1);
    if (size <= 0 || steers_terminal(code)) {
      shown += text.substr(copied, at - copied);
      shown += size <= 0 || code < ' ' ? fmt::format("\\x{:02x}", bytes[0]) : fmt::format("\\u{:04x}", code);
      copied = next;
    }
    at = next;
  }
  shown += text.substr(copied);
  return shown;
}

}  // namespace lockstep
