#include "serve/counters.h"

#include <fmt/format.h>

#include <cctype>

namespace lockstep {

void Counters::Histogram::add(double value) {
  for (size_t i = 0; i < bounds.size(); ++i) counts[i] += value <= bounds[i] ? 1 : 0;
  ++count;
  sum += value;
}

std::string Counters::Histogram::text(std::string_view name) const {
  std::string lines = fmt::format("# TYPE {} histogram\n", name);
  for (size_t i = 0; i < bounds.size(); ++i)
    lines += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name, bounds[i], counts[i]);
  return lines + fmt::format("{0}_bucket{{le=\"+Inf\"}} {1}\n{0}_sum {2}\n{0}_count {1}\n", name, count, sum);
}

void Counters::count_success(double seconds) {
  const std::scoped_lock lock(mutex_);
  durations_.add(seconds);
}

void Counters::count_failure(std::string_view error_type) {
  std::string label(error_type);
  label[0] = static_cast<char>(std::tolower(label[0]));
  const std::scoped_lock lock(mutex_);
  ++failures_[label];
}

void Counters::count_batch(size_t inputs) {
  const std::scoped_lock lock(mutex_);
  batch_sizes_.add(static_cast<double>(inputs));
}

std::string Counters::text(int64_t queue_size) const {
  const std::scoped_lock lock(mutex_);
  std::string lines = "# TYPE te_request_failure counter\n";
  int64_t requests = durations_.count;
  for (const auto& [label, count] : failures_) {
    lines += fmt::format("te_request_failure{{err=\"{}\"}} {}\n", label, count);
    requests += count;
  }
  lines += fmt::format("# TYPE te_request_success counter\nte_request_success {}\n", durations_.count);
  lines += fmt::format("# TYPE te_request_count counter\nte_request_count {}\n", requests);
  lines += fmt::format("# TYPE te_queue_size gauge\nte_queue_size {}\n", queue_size);
  return lines + durations_.text("te_request_duration") + batch_sizes_.text("te_batch_next_size");
}

}  // namespace lockstep
