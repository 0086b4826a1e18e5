#pragma once

#include <filesystem>

#include "base/files.h"
#include "formats/json.h"

namespace lockstep {

/// `metrics.jsonl`, which only the leader opens.
class MetricsLog {
 public:
  static constexpr std::string_view kFile = "metrics.jsonl";

  /// Keeps the whole lines up to `step`, where the run goes on from, so that each step stands once.
  MetricsLog(const std::filesystem::path& folder, int64_t step);

  void write(const Json& line) const;

 private:
  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace lockstep
