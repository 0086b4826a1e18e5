#include "train/metrics_log.h"

#include <fcntl.h>

#include <ranges>

namespace lockstep {

MetricsLog::MetricsLog(const std::filesystem::path& folder, int64_t step) : path_(folder / kFile) {
  const std::string earlier = std::filesystem::exists(path_) ? read_file(path_) : "";
  std::string kept;
  for (const auto part : std::views::split(earlier, '\n')) {
    const std::string_view line(part.begin(), part.end());
    const Json event = Json::parse(line, nullptr, /*allow_exceptions=*/false);  // A killed run may have torn the last.
    if (event.is_object() && json_field(event, "step", step + 1, path_.string()) <= step) kept.append(line) += '\n';
  }
  write_file(path_, kept);
  file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
}

void MetricsLog::write(const Json& line) const { write_all(file_, json_line(line) + '\n', path_); }

}  // namespace lockstep
