#include "base/error.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/printable.h"

namespace lockstep {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

/// For a name or a value within a line of a message.
std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char byte : printable(text)) line += byte == '\n' ? "\\n" : byte == '\t' ? "\\t" : std::string(1, byte);
  return line;
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr size_t kMostBytes = 60;
  size_t end = std::min(text.size(), kMostBytes);
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;  // Keep whole UTF-8 characters.
  return '"' + on_one_line(text.substr(0, end)) + (end < text.size() ? "...\"" : "\"");
}

std::string list_names(std::span<const std::string> names, size_t most) {
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), most); ++i) list += (i == 0 ? "" : ", ") + on_one_line(names[i]);
  if (names.size() > most) list += fmt::format(" and {} more", names.size() - most);
  return list;
}

std::string nearest_name(std::string_view word, std::span<const std::string> names) {
  std::string nearest;
  size_t least = std::max<size_t>(2, word.size() / 3) + 1;
  for (const std::string& name : names) {
    size_t distance = edit_distance(word, name);
    if (word.size() >= 4 && name.find(word) != std::string::npos) distance = std::min<size_t>(distance, 2);
    if (distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest;
}

}  // namespace lockstep
