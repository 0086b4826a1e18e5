#include "collective/group.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "collective/communicator.h"
#include "collective/reducer.h"
#include "collective/silence.h"

namespace lockstep {
namespace {

int64_t total_of(std::span<const int64_t> counts) { return std::accumulate(counts.begin(), counts.end(), int64_t{0}); }

/// Tells each rank how many bytes `outgoing` has for it, and returns how many each has for this member.
std::vector<int64_t> exchange_sizes(const Communicator& communicator, const Communicator::Outgoing& outgoing) {
  std::vector<int64_t> sending(communicator.size());
  std::vector<int64_t> coming(communicator.size());
  Communicator::Outgoing out;
  Communicator::Incoming in;
  for (int peer = 0; peer < communicator.size(); ++peer) {
    sending[peer] = std::ssize(outgoing[peer]);
    out.push_back(std::as_bytes(std::span(&sending[peer], 1)));
    in.push_back(std::as_writable_bytes(std::span(&coming[peer], 1)));
  }
  communicator.exchange(out, in);
  return coming;
}

/// An exchange in which no member knows how much is coming.
template <typename T>
Gathered<T> exchange_values(const Communicator& communicator, const Communicator::Outgoing& outgoing) {
  Gathered<T> gathered{.counts = exchange_sizes(communicator, outgoing)};
  for (int64_t& count : gathered.counts) count /= int64_t{sizeof(T)};
  gathered.values.resize(total_of(gathered.counts));
  Communicator::Incoming incoming;
  for (std::span<T> room = gathered.values; const int64_t count : gathered.counts) {
    incoming.push_back(std::as_writable_bytes(room.first(count)));
    room = room.subspan(count);
  }
  communicator.exchange(outgoing, incoming);
  return gathered;
}

std::future<void> already_done() {
  std::promise<void> done;
  done.set_value();
  return done.get_future();
}

}  // namespace

struct Group::Members {
  explicit Members(Communicator connected) : communicator(std::move(connected)), background(communicator.duplicate()) {}

  Communicator communicator;
  Reducer reducer{communicator};
  BackgroundReducer background;
  Seconds waited_for_background{};
};

Group::Group() = default;

Group::Group(Communicator communicator) : spans_job_(communicator.spans_job()) {
  if (communicator.size() > 1) members_ = std::make_shared<Members>(std::move(communicator));
}

int Group::rank() const { return members_ ? members_->communicator.rank() : 0; }

int Group::size() const { return members_ ? members_->communicator.size() : 1; }

void Group::barrier() const {
  if (members_) members_->communicator.barrier();
}

template <typename T>
void Group::all_reduce(std::span<T> values, Reduction reduction) const {
  if (members_) members_->reducer.all_reduce(values, reduction);
}

std::future<void> Group::start_reduce_scatter(std::span<float> values, bool compress) const {
  if (!members_) return already_done();
  return members_->background.start(
      [=](Reducer& reducer, const std::stop_token& stop) { reducer.reduce_scatter(values, compress, stop); });
}

std::future<void> Group::start_reduce_scatter(std::span<double> values) const {
  if (!members_) return already_done();
  return members_->background.start(
      [=](Reducer& reducer, const std::stop_token& stop) { reducer.reduce_scatter(values, false, stop); });
}

std::future<void> Group::start_all_gather(std::span<char> bytes) const {
  if (!members_) return already_done();
  return members_->background.start(
      [=](Reducer& reducer, const std::stop_token& stop) { reducer.all_gather(bytes, stop); });
}

void Group::wait_for(std::future<void> done) const {
  const auto started = std::chrono::steady_clock::now();
  done.get();
  if (members_) members_->waited_for_background += std::chrono::steady_clock::now() - started;
}

double Group::waited_seconds() const {
  return members_ ? Seconds(members_->communicator.waited() + members_->waited_for_background).count() : 0;
}

template <typename T>
Gathered<T> Group::all_gather(std::span<const T> values) const {
  if (!members_) return {{values.begin(), values.end()}, {std::ssize(values)}};
  return exchange_values<T>(members_->communicator, Communicator::Outgoing(size(), std::as_bytes(values)));
}

template <typename T>
Gathered<T> Group::all_to_all(std::span<const T> values, std::span<const int64_t> counts) const {
  if (std::ssize(counts) != size() || std::ranges::min(counts) < 0 || total_of(counts) != std::ssize(values)) {
    fail("all_to_all: {} counts that add up to {} do not divide {} values among {} members", counts.size(),
         total_of(counts), values.size(), size());
  }
  if (!members_) return all_gather(values);
  Communicator::Outgoing outgoing;
  for (const int64_t count : counts) {
    outgoing.push_back(std::as_bytes(values.first(count)));
    values = values.subspan(count);
  }
  return exchange_values<T>(members_->communicator, outgoing);
}

std::vector<std::string> Group::gather(std::string_view bytes) const {
  std::vector<int64_t> counts(size());
  counts[0] = std::ssize(bytes);
  const Gathered<char> gathered = all_to_all<char>(bytes, counts);
  if (!leads()) return {};
  std::vector<std::string> parts;
  for (auto next = gathered.values.begin(); const int64_t count : gathered.counts) {
    parts.emplace_back(next, next + count);
    next += count;
  }
  return parts;
}

std::string Group::broadcast(std::string bytes) const {
  if (!members_) return bytes;
  if (!leads()) bytes.clear();
  const Gathered<char> gathered = all_gather<char>(bytes);
  return {gathered.values.begin(), gathered.values.end()};
}

Group Group::split(int colour) const {
  if (!members_) return *this;
  // MPI takes no negative colour, so the first member of each part names it.
  const std::vector<int32_t> colours = all_gather<int32_t>({&colour, 1}).values;
  return Group(members_->communicator.split(static_cast<int>(std::ranges::find(colours, colour) - colours.begin())));
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define LOCKSTEP_COLLECTIVES(T)                                     \
  template void Group::all_reduce(std::span<T>, Reduction) const;   \
  template Gathered<T> Group::all_gather(std::span<const T>) const; \
  template Gathered<T> Group::all_to_all(std::span<const T>, std::span<const int64_t>) const;
// NOLINTEND(bugprone-macro-parentheses)
LOCKSTEP_COLLECTIVES(char)
LOCKSTEP_COLLECTIVES(int32_t)
LOCKSTEP_COLLECTIVES(int64_t)
LOCKSTEP_COLLECTIVES(float)
LOCKSTEP_COLLECTIVES(double)

}  // namespace lockstep
