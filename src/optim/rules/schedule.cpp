#include "optim/rules/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "base/error.h"
#include "base/numbers.h"

namespace lockstep {
namespace {

int64_t warmup_steps(double warmup, int64_t steps) {
  if (warmup >= 1 && warmup != std::floor(warmup)) {
    reject("--warmup: found {}, expected a whole number of steps or a fraction below 1", warmup);
  }
  return static_cast<int64_t>(warmup >= 1 ? warmup : std::ceil(warmup * static_cast<double>(steps)));
}

}  // namespace

Schedule::Schedule(const ScheduleOptions& options, int64_t steps)
    : cosine_(options.lr_schedule == "cosine"), steps_(steps) {
  const bool constant = options.lr_schedule == "constant";
  if (!cosine_ && !constant && options.lr_schedule != "linear") {
    warmup_ = options.warmup;
    knots_ = parse_knots(options.lr_schedule);
    if (options.warmup > 0)
      reject("--warmup does not go with the knots in --lr-schedule\nThe first knot ends the warm-up.");
    return;
  }
  warmup_ = options.warmup.value_or(constant ? 0 : 0.1);
  // A default warm-up must not leave a run of one step with no update at all.
  const int64_t warmup = std::min(warmup_steps(*warmup_, steps), *warmup_ < 1 ? steps - 1 : INT64_MAX);
  if (warmup > 0) knots_.push_back({0, 0});
  knots_.push_back({warmup, 1});
  if (!constant && steps > warmup) knots_.push_back({steps, 0});
}

std::vector<Schedule::Knot> Schedule::parse_knots(std::string text) {
  const std::string given = quote(text);
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '{' || letter == '}'; });  // A Python dict.
  std::vector<Knot> knots;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view knot(part.begin(), part.end());
    const size_t colon = knot.find(':');
    const auto update = parse_integer(knot.substr(0, colon));
    const auto factor = colon == std::string_view::npos ? std::nullopt : parse_number(knot.substr(colon + 1));
    if (!update || !factor || *update < 0 || *factor < 0) {
      knots.clear();
      break;
    }
    knots.push_back({*update, *factor});
  }
  if (knots.empty()) {
    reject("--lr-schedule: found {}, expected linear, cosine, constant, or step:factor knots such as 1000:1,2000:0.1",
           given);
  }
  std::ranges::sort(knots, {}, &Knot::update);
  if (const auto twice = std::ranges::adjacent_find(knots, {}, &Knot::update); twice != knots.end()) {
    reject("--lr-schedule: step {} has two knots", twice->update);
  }
  if (knots.front().update > 0) knots.insert(knots.begin(), {0, 0});
  return knots;
}

double Schedule::factor(int64_t update) const {
  const auto next = std::ranges::upper_bound(knots_, update, {}, &Knot::update);
  const Knot& last = *std::prev(next);
  if (next == knots_.end()) return last.factor;
  double along = static_cast<double>(update - last.update) / static_cast<double>(next->update - last.update);
  if (cosine_ && next->factor < last.factor) along = (1 - std::cos(std::numbers::pi * along)) / 2;
  return std::lerp(last.factor, next->factor, along);
}

void Schedule::describe(double rate, const Log& log) const {
  std::vector<std::string> points;
  points.reserve(knots_.size());
  for (const Knot& knot : knots_) points.push_back(fmt::format("{:.3g} at step {}", rate * knot.factor, knot.update));
  const char* ending = knots_.back().update < steps_ ? ", then constant" : "";
  log.note("learning rate: {}{} ({} between)", list_names(points), ending, cosine_ ? "cosine" : "linear");

  const Knot& peak = *std::ranges::max_element(knots_, {}, &Knot::factor);
  if (peak.update >= steps_) {
    log.warn(
        "the warm-up takes {}, and the run only {}: the rate never passes {:.3g}\n"
        "Shorten --warmup or the knots of --lr-schedule, or train for longer.",
        count_of(peak.update, "step"), steps_, rate * factor(steps_ - 1));
  }
}

}  // namespace lockstep
