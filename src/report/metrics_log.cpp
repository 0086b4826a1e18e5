#include "report/metrics_log.h"

#include <ranges>

#include "report/metrics_csv.h"

namespace lockstep {
namespace {

constexpr std::string_view kLinesFile = "metrics.jsonl";
constexpr std::string_view kTableFile = "metrics.csv";
constexpr std::string_view kReportFile = "report.html";

}  // namespace

MetricsLog::MetricsLog(std::filesystem::path folder, int64_t step) : folder_(std::move(folder)) {
  const std::filesystem::path path = folder_ / kLinesFile;
  const std::string earlier = std::filesystem::exists(path) ? read_file(path) : "";
  std::string kept;
  for (const auto part : std::views::split(earlier, '\n')) {
    const std::string_view line(part.begin(), part.end());
    const Json event = try_parse_json(line);  // A killed run may have torn the last.
    if (!event.is_object() || json_field(event, "step", step + 1, path.string()) > step) continue;
    kept.append(line) += '\n';
    history_.add(event);
  }
  lines_ = GrowingFile(path, kept);
  table_ = GrowingFile(folder_ / kTableFile, csv_table(history_));
  events_ = EventFile(folder_ / kEventsFolder, history_);
}

void MetricsLog::write(const Json& line) {
  const std::string text = json_line(line);
  lines_.append(text + '\n');

  const size_t columns = history_.columns().size();
  const History::Row& row = history_.add(try_parse_json(text));  // Rounded, as a resumed run will read it.
  if (history_.columns().size() == columns) {
    table_.append(csv_row(row, columns));
  } else {
    table_ = GrowingFile(folder_ / kTableFile, csv_table(history_));
  }
  events_.append(history_);
}

void MetricsLog::write_report(const RunSummary& run) const {
  write_file(folder_ / kReportFile, report_page(run, history_));
}

void MetricsLog::print_verdict(const RunSummary& run, const Log& log) const {
  const Verdict verdict = judge_run(run, history_);
  if (!verdict.baseline.empty()) log.note("baseline: {}", verdict.baseline);
  for (const std::string& warning : verdict.warnings) log.warn("{}", warning);
}

void MetricsLog::remove_all(const std::filesystem::path& folder) {
  for (const std::string_view name : {kLinesFile, kTableFile, kReportFile}) std::filesystem::remove(folder / name);
  EventFile::remove_all(folder / kEventsFolder);
}

}  // namespace lockstep
