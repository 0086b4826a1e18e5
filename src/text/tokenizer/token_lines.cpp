#include "text/tokenizer/token_lines.h"

#include <fmt/compile.h>

#include "io/json.h"

namespace lockstep {

TokenLines::TokenLines(const Tokenizer& tokenizer) {
  quoted_.reserve(tokenizer.size());
  for (int32_t id = 0; id < tokenizer.size(); ++id) quoted_.push_back(json_line(tokenizer.token(id)));
}

void TokenLines::append(const Encoding& encoding, std::string& lines) const {
  constexpr size_t kMostForKeys = 64;
  constexpr size_t kMostForNumbers = 48;  // Of one token: three numbers of ten digits, and punctuation.
  size_t most = kMostForKeys;
  for (const int32_t id : encoding.ids) most += quoted_[id].size() + kMostForNumbers;
  const size_t start = lines.size();
  lines.resize(start + most);

  char* out = &lines[start];
  const auto put = [&](std::string_view text) { out += text.copy(out, text.size()); };
  const auto list = [&](std::string_view opening, const auto& item) {
    put(opening);
    for (int32_t i = 0; i < std::ssize(encoding.ids); ++i) {
      if (i > 0) put(", ");
      item(i);
    }
  };
  list(R"({"tokens": [)", [&](int32_t i) { put(quoted_[encoding.ids[i]]); });
  list(R"(], "ids": [)", [&](int32_t i) { out = fmt::format_to(out, FMT_COMPILE("{}"), encoding.ids[i]); });
  list(R"(], "segments": [)", [&](int32_t i) { *out++ = i < encoding.first_segment ? '0' : '1'; });
  list(R"(], "offsets": [)", [&](int32_t i) {
    out = fmt::format_to(out, FMT_COMPILE("[{}, {}]"), encoding.offsets[i].start, encoding.offsets[i].end);
  });
  put("]}\n");
  lines.resize(out - lines.data());
}

}  // namespace lockstep
