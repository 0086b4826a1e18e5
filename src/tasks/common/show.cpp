#include "tasks/common/show.h"

#include <fmt/ranges.h>

namespace lockstep {

std::string show_tokens(std::span<const int64_t> ids, const Tokenizer& tokenizer) {
  std::vector<std::string> tokens;
  for (const int64_t id : ids) tokens.emplace_back(tokenizer.token(static_cast<int32_t>(id)));
  return abridge(tokens);
}

std::string abridge(std::span<const std::string> parts) {
  constexpr size_t kStart = 36;
  constexpr size_t kEnd = 12;
  if (parts.size() <= kStart + kEnd) return fmt::to_string(fmt::join(parts, " "));
  return fmt::format("{} ... {}", fmt::join(parts.first(kStart), " "), fmt::join(parts.last(kEnd), " "));
}

}  // namespace lockstep
