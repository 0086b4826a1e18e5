#include "cluster/watchdog.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <mutex>

#include "base/log.h"
#include "cluster/host.h"

namespace lockstep {
namespace {

constexpr Seconds kWatchInterval{0.1};
constexpr Seconds kLongestPingInterval{0.5};
constexpr Seconds kSpeakersTurn{2};
/// The share of a core below which a process is idle. Polling in a collective takes tens of times as much.
constexpr double kLeastLoad = 0.001;

// Processor time belongs to the whole process, and so does the expectation of it.
std::atomic<int> computing_scopes = 0;

Seconds processor_time(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

Seconds other_threads_time() {
  return processor_time(CLOCK_PROCESS_CPUTIME_ID) - processor_time(CLOCK_THREAD_CPUTIME_ID);
}

/// False if `stop` cut it short.
bool sleep_unless(const std::stop_token& stop, Seconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

Computing::Computing() { ++computing_scopes; }

Computing::~Computing() { --computing_scopes; }

Watchdog::Watchdog(const Link& link, std::vector<std::string> hosts, Calls calls)
    : link_(link),
      hosts_(std::move(hosts)),
      calls_(std::move(calls)),
      silences_(link.size()),
      thread_([this](const std::stop_token& stop) { keep_watch(stop); }) {}

void Watchdog::keep_watch(const std::stop_token& stop) {
  ListeningClock clock;
  Seconds since_ping = kLongestPingInterval;
  Seconds used = other_threads_time();
  while (sleep_unless(stop, kWatchInterval)) {
    const Seconds timeout(timeout_.load());
    const Seconds elapsed = clock.lap();
    for (Seconds& silence : silences_) silence += elapsed;
    for (const int peer : link_.take_pings()) silences_[peer] = {};

    since_ping += elapsed;
    if (since_ping >= std::min(timeout / 20, kLongestPingInterval)) {
      link_.ping_all();
      calls_.on_ping();
      const Seconds before = std::exchange(used, other_threads_time());
      if (computing_scopes == 0 || used - before > kLeastLoad * since_ping) silences_[link_.rank()] = {};
      since_ping = {};
    }
    if (const std::string message = verdict(timeout); !message.empty()) return calls_.on_freeze(message);
  }
}

std::string Watchdog::verdict(Seconds timeout) const {
  const Seconds limit = timeout - time_to_end(timeout);
  const auto name = [&](int64_t rank) { return name_worker(static_cast<int>(rank), link_.size(), hosts_[rank]); };
  if (const Seconds idle = silences_[link_.rank()]; idle >= limit) {
    return fmt::format("{}, has done no work for {:.0f} s, in the middle of a step\n{}", name(link_.rank()),
                       idle.count(), "It may be waiting for a file system that has gone.");
  }

  // The lowest rank that still answers speaks for the rest, who give it time to end them.
  const auto is_silent = [&](Seconds silence) { return silence > limit / 2; };
  const bool speaks = std::all_of(silences_.begin(), silences_.begin() + link_.rank(), is_silent);
  const Seconds longest = std::ranges::max(silences_);
  if (longest < (speaks ? limit : timeout + kSpeakersTurn)) return "";
  const int64_t others = std::ranges::count_if(silences_, is_silent) - 1;
  return fmt::format("{}, {}not answered for {:.0f} s\nIt is frozen, or the link to it is down. --timeout is {:g} s.",
                     name(std::ranges::find_if(silences_, is_silent) - silences_.begin()),
                     others == 0 ? "has " : fmt::format("and {} have ", count_of(others, "other")), longest.count(),
                     timeout.count());
}

}  // namespace lockstep
