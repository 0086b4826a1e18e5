#include "train/profile/waits.h"

#include <algorithm>
#include <numeric>

#include "collective/host.h"

namespace lockstep {
namespace {

// A stretch is long enough for chance to even out: shares differ a little from step to step, and so do machines.
constexpr int kLeastStretchSteps = 20;
constexpr double kLeastStretchSeconds = 3;
constexpr double kNearlyAlways = 0.8;
constexpr double kLeastLostShare = 0.1;

}  // namespace

std::optional<LateWorkerSearch::Finding> LateWorkerSearch::add_step(double seconds, std::span<const double> waits) {
  if (waits.size() < 2) return std::nullopt;
  ++times_last_[std::ranges::min_element(waits) - waits.begin()];
  const double total = std::reduce(waits.begin(), waits.end());
  for (size_t worker = 0; worker < waits.size(); ++worker) {
    cost_[worker] += ((total - waits[worker]) / static_cast<double>(waits.size() - 1)) - waits[worker];
  }
  seconds_ += seconds;
  if (++steps_ < kLeastStretchSteps || seconds_ < kLeastStretchSeconds) return std::nullopt;

  const auto worker = static_cast<int>(std::ranges::max_element(times_last_) - times_last_.begin());
  const Finding finding{worker, cost_[worker] / seconds_};
  const bool late = times_last_[worker] >= kNearlyAlways * steps_ && finding.lost_share >= kLeastLostShare;
  const int before = last_found_;
  *this = LateWorkerSearch(static_cast<int>(waits.size()));
  last_found_ = late ? worker : before;
  return last_found_ != before ? std::optional(finding) : std::nullopt;
}

Waits::Waits(Group group, int workers, Log log)
    : group_(std::move(group)), workers_(workers), log_(log), hosts_(group_.hosts()), search_(workers) {}

void Waits::add_step(double seconds, double waited) {
  seconds_.push_back(seconds);
  waited_.push_back(waited);
}

double Waits::settle() {
  const size_t steps = seconds_.size();
  const std::vector<double> all = group_.all_gather<double>(waited_).values;  // [process, step]
  double total = 0;
  std::vector<double> waits(workers_);
  for (size_t step = 0; step < steps; ++step) {
    for (int worker = 0; worker < workers_; ++worker) total += waits[worker] = all[(worker * steps) + step];
    if (const auto late = search_.add_step(seconds_[step], waits)) {
      log_.warn("{}, is last in nearly every step, and the others wait {:.0f}% of the time for it\n{}",
                name_worker(late->worker, group_.size(), hosts_[late->worker]), 100 * late->lost_share,
                "Look there for other programs, a slower device or disk, or fewer cores.");
    }
  }
  seconds_.clear();
  waited_.clear();
  return total / workers_;
}

}  // namespace lockstep
