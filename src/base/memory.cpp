#include "base/memory.h"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <new>
#include <string_view>

namespace lockstep {

void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

int64_t process_memory_limit() {
  rlim_t least = std::numeric_limits<int64_t>::max();
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) least = std::min(least, limit.rlim_cur);
  }
  return static_cast<int64_t>(least);
}

std::string describe_memory_limit() {
  const int64_t limit = process_memory_limit();
  if (limit < std::numeric_limits<int64_t>::max())
    return fmt::format("`ulimit` gives a process {}.", show_bytes(limit));
  return fmt::format("This host has {}.", show_bytes(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)));
}

std::optional<Shortage> shortage_in(const std::exception& error) {
  constexpr std::string_view kTensorWords = "can't allocate memory: you tried to allocate ";
  const std::string_view message = error.what();
  if (message.starts_with(std::bad_alloc().what())) return Shortage();
  const size_t at = message.find(kTensorWords);
  if (at == std::string_view::npos) return std::nullopt;
  int64_t bytes = 0;
  std::from_chars(message.begin() + at + kTensorWords.size(), message.end(), bytes);
  return Shortage{bytes};
}

std::string show_bytes(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1e6) return fmt::format("{:.1f} kB", size / 1e3);
  return size < 1e9 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.1f} GB", size / 1e9);
}

}  // namespace lockstep
