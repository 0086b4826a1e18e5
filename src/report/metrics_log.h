#pragma once

#include <filesystem>

#include "base/log.h"
#include "report/event_file.h"
#include "report/html/page.h"

namespace lockstep {

/// All that a run writes for people to watch. `metrics.jsonl` is the record, and `metrics.csv`, the event file in
/// `runs/` and `report.html` follow from it. Only the leader opens one.
class MetricsLog {
 public:
  static constexpr std::string_view kEventsFolder = "runs";

  /// Keeps the whole lines up to `step`, where the run goes on from, so that each step stands once in every file.
  MetricsLog(std::filesystem::path folder, int64_t step);

  /// `line` has an `event` and a `step`.
  void write(const Json& line);
  void write_report(const RunSummary& run) const;
  /// Prints what the report says of the kept model's worth.
  void print_verdict(const RunSummary& run, const Log& log) const;

  /// Removes what one has written in `folder`, and nothing else.
  static void remove_all(const std::filesystem::path& folder);

 private:
  std::filesystem::path folder_;
  History history_;
  GrowingFile lines_;
  GrowingFile table_;
  EventFile events_;
};

}  // namespace lockstep
