#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// What `/metrics` reports, under text-embeddings-inference's names. Any thread may call any function.
class Counters {
 public:
  void count_success(double seconds);
  void count_failure(std::string_view error_type);
  void count_batch(size_t inputs);

  /// In Prometheus's text format.
  std::string text(int64_t queue_size) const;

 private:
  struct Histogram {
    std::vector<double> bounds;
    std::vector<int64_t> counts = std::vector<int64_t>(bounds.size());  ///< Of the values up to each bound.
    int64_t count = 0;
    double sum = 0;

    void add(double value);
    std::string text(std::string_view name) const;
  };

  mutable std::mutex mutex_;
  std::map<std::string, int64_t> failures_;
  Histogram durations_{{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}};
  Histogram batch_sizes_{{1, 2, 4, 8, 16, 32, 64, 128, 256, 512}};
};

}  // namespace lockstep
