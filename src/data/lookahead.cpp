#include "data/lookahead.h"

#include "base/error.h"
#include "data/cells.h"

namespace lockstep {

Lookahead::Lookahead(const std::filesystem::path& path, Detect detect, const InputOptions& options,
                     const std::optional<std::string>& usual_encoding)
    : reader_(path, detect, {.encoding = options.encoding, .usual_encoding = usual_encoding, .sheet = options.sheet}) {
  constexpr size_t kSampleBytes = size_t{1} << 20;
  constexpr size_t kFewestLines = 16;
  if (!skip_blank(true)) reject("{}: the file is empty\nExpected one example a row.", name());
  // A pipe that trickles must not hold up the first answer for long.
  const auto deadline = std::chrono::steady_clock::now() + (10 * kPipePatience);
  size_t bytes = 0;
  const auto wants_more = [&] {
    if (bytes >= kSampleBytes && held_.size() >= kFewestLines) return false;
    return reader_.ready() || (std::chrono::steady_clock::now() < deadline && reader_.ready(kPipePatience));
  };
  while ((detect == Detect::from_whole_file || wants_more()) && read_line()) bytes += held_.back().size() + 1;
}

const std::string* Lookahead::peek(size_t ahead) {
  while (held_.size() <= ahead) {
    if (!read_line()) return nullptr;
  }
  return &held_[ahead];
}

bool Lookahead::ready(size_t ahead, std::chrono::milliseconds patience) {
  while (held_.size() <= ahead && !ended_) {
    if (!reader_.ready(patience)) return false;
    read_line();
  }
  return true;
}

void Lookahead::drop(size_t count) {
  for (; count > 0; --count, ++line_number_) held_.pop_front();
}

std::optional<std::string_view> Lookahead::take() {
  ++line_number_;
  if (held_.empty()) return reader_.next();
  taken_ = std::move(held_.front());
  held_.pop_front();
  return taken_;
}

bool Lookahead::skip_blank(bool wait) {
  for (; (wait || ready()) && peek() != nullptr; drop()) {
    if (!is_blank(held_.front())) return true;
  }
  return false;
}

std::string Lookahead::where(int64_t line) const { return fmt::format("{}:{}", name(), line); }

bool Lookahead::read_line() {
  const auto line = reader_.next();
  if (line) held_.emplace_back(*line);
  ended_ = !line;
  return !ended_;
}

}  // namespace lockstep
