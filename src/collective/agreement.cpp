// The members of Group by which workers fail together.

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "collective/exit_status.h"
#include "collective/group.h"
#include "collective/host.h"

namespace lockstep {
namespace {

using Facts = std::vector<std::pair<std::string, std::string>>;

struct KnownToAll {};

template <typename Kind>
struct Shared : Kind, KnownToAll {
  explicit Shared(const Kind& error) : Kind(error) {}
};

template <typename Kind>
[[noreturn]] void throw_as(const Kind& error, bool shared) {
  if (shared) throw Shared<Kind>(error);
  throw Kind(error);
}

/// The kind of error is told by its exit status.
[[noreturn]] void throw_error(int status, const std::string& message, bool shared) {
  if (status > kSignalStatus) throw_as(Interrupted(status - kSignalStatus, message), shared);
  if (status == kBadInputStatus) throw_as(InputError(message), shared);
  throw_as(Error(message), shared);
}

/// Each text as `<length>:<bytes>`.
std::string pack(const Facts& facts) {
  std::string bytes;
  for (const auto& [name, value] : facts) bytes += fmt::format("{}:{}{}:{}", name.size(), name, value.size(), value);
  return bytes;
}

Facts unpack(std::string_view bytes) {
  const auto take = [&] {
    size_t length = 0;
    const char* colon = std::from_chars(bytes.begin(), bytes.end(), length).ptr;
    std::string text(colon + 1, length);
    bytes = {colon + 1 + length, bytes.end()};
    return text;
  };
  Facts facts;
  while (!bytes.empty()) facts.push_back({take(), take()});
  return facts;
}

/// The fact in one list or the other at the first place where they part.
std::string first_difference(const Facts& ours, const Facts& theirs) {
  const auto [our, their] = std::ranges::mismatch(ours, theirs);
  if (our == ours.end()) return their->first;
  if (their == theirs.end()) return our->first;
  return std::ranges::count(theirs, *our) > 0 ? their->first : our->first;
}

std::string value_of(const Facts& facts, const std::string& name) {
  const auto fact = std::ranges::find(facts, name, &Facts::value_type::first);
  return fact == facts.end() ? "nothing" : quote(fact->second);
}

}  // namespace

bool known_to_all(const std::exception& error) { return dynamic_cast<const KnownToAll*>(&error) != nullptr; }

std::vector<std::string> Group::hosts() const {
  const Gathered<char> letters = all_gather<char>(host_name());
  std::vector<std::string> names;
  for (auto next = letters.values.begin(); const int64_t count : letters.counts) {
    names.emplace_back(next, next + count);
    next += count;
  }
  return names;
}

void Group::stop_together(const std::exception& error) const {
  throw_error(exit_status(error), error.what(), spans_job_);
}

void Group::together(const std::function<void()>& work) const {
  if (size() == 1) return work();
  std::string failure;  // The exit status in one byte, and then the message.
  try {
    work();
  } catch (const std::exception& error) {
    failure = static_cast<char>(exit_status(error)) + std::string(error.what());
  }
  const Gathered<char> failures = all_gather<char>(failure);
  const auto length = std::ranges::find_if(failures.counts, [](int64_t count) { return count > 0; });
  if (length == failures.counts.end()) return;
  const auto first = failures.values.begin();
  std::string message(first + 1, first + *length);
  // A file that is missing, or a disk that is full, may be so on one host only.
  const std::vector<std::string> names = hosts();
  const auto whose = static_cast<int>(length - failures.counts.begin());
  if (std::ranges::count(names, names[whose]) < size() && std::ranges::count(failures.counts, 0) > 0) {
    message += fmt::format("\n({})", name_worker(whose, size(), names[whose]));
  }
  throw_error(static_cast<unsigned char>(*first), message, spans_job_);
}

void Group::confirm_same(const Facts& facts) const {
  const std::vector<std::string> lists = gather(pack(facts));
  const std::vector<std::string> names = hosts();
  std::string message;
  for (size_t other = 1; other < lists.size() && message.empty(); ++other) {
    if (lists[other] == lists[0]) continue;
    const Facts theirs = unpack(lists[other]);
    const std::string name = first_difference(facts, theirs);
    message = fmt::format(
        "the workers differ in {}: worker 0 on {} has {}, but worker {} on {} has {}\n"
        "Give every worker the same program, options and files.",
        name, names[0], value_of(facts, name), other, names[other], value_of(theirs, name));
  }
  message = broadcast(message);
  if (!message.empty()) stop_together(InputError(message));
}

}  // namespace lockstep
