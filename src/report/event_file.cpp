#include "report/event_file.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>

#include "io/masked_crc.h"

// An event file is a run of TFRecords, each an Event of tensorboard/compat/proto/event.proto. We need eight fields of
// it, so they are encoded here and not by the protobuf library.

namespace lockstep {

namespace fs = std::filesystem;

namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kEventsPrefix = "events.out.tfevents.";
constexpr std::string_view kEventsSuffix = ".lockstep";
constexpr size_t kOpeningEvents = 2;

template <typename T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename T>
T value_at(std::string_view bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// A protocol buffer's field is its number and wire type, and then its value.
std::string integer_field(int number, uint64_t value) { return varint(number << 3) + varint(value); }
std::string double_field(int number, double value) { return varint((number << 3) | 1) + bytes_of(value); }
std::string float_field(int number, float value) { return varint((number << 3) | 5) + bytes_of(value); }
std::string bytes_field(int number, const std::string& bytes) {
  return varint((number << 3) | 2) + varint(bytes.size()) + bytes;
}

std::string event_record(double time, int64_t step, const std::string& content) {
  constexpr int kWallTime = 1;
  constexpr int kStep = 2;
  const std::string event = double_field(kWallTime, time) + integer_field(kStep, step) + content;
  const std::string length = bytes_of<uint64_t>(event.size());
  return length + bytes_of(masked_crc(length)) + event + bytes_of(masked_crc(event));
}

/// The version, and a start at step 0, at which a TensorBoard that is running forgets the file that this one replaces.
std::string opening_records(double time) {
  constexpr int kFileVersion = 3;
  constexpr int kSessionLog = 7;
  constexpr int kStatus = 1;
  constexpr int kStart = 1;
  return event_record(time, 0, bytes_field(kFileVersion, "brain.Event:2")) +
         event_record(time, 0, bytes_field(kSessionLog, integer_field(kStatus, kStart)));
}

std::string row_record(double time, const History::Row& row, const std::vector<std::string>& columns) {
  constexpr int kSummary = 5;
  constexpr int kValue = 1;
  constexpr int kTag = 1;
  constexpr int kSimpleValue = 2;
  std::string summary;
  for (size_t column = 0; column < columns.size(); ++column) {
    const std::optional<double> value = row.at(column);
    if (!value) continue;
    summary += bytes_field(kValue, bytes_field(kTag, row.event + '/' + columns[column]) +
                                       float_field(kSimpleValue, static_cast<float>(*value)));
  }
  return event_record(time, row.step, bytes_field(kSummary, summary));
}

/// The time of each whole event in a file of ours, where it is the first field.
std::vector<double> event_times(std::string_view file) {
  constexpr size_t kHead = 12;
  constexpr size_t kTail = 4;
  std::vector<double> times;
  while (file.size() >= kHead + kTail) {
    const auto length = value_at<uint64_t>(file, 0);
    if (length <= sizeof(double) || length > file.size() - kHead - kTail) break;
    if (masked_crc(file.substr(kHead, length)) != value_at<uint32_t>(file, kHead + length)) break;
    times.push_back(value_at<double>(file, kHead + 1));
    file.remove_prefix(kHead + length + kTail);
  }
  return times;
}

/// Oldest first.
std::vector<fs::path> our_event_files(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kEventsPrefix) && name.ends_with(kEventsSuffix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

EventFile::EventFile(const fs::path& folder, const History& history) {
  const std::vector<fs::path> earlier = our_event_files(folder);
  const double now = wall_time();
  std::vector<double> times = earlier.empty() ? std::vector<double>() : event_times(read_file(earlier.back()));
  times.resize(kOpeningEvents + history.rows().size(), now);

  std::string records = opening_records(times[0]);
  for (size_t i = 0; i < history.rows().size(); ++i) {
    records += row_record(times[kOpeningEvents + i], history.rows()[i], history.columns());
  }
  // A TensorBoard that is running never goes back in a file, but does go on to one whose name sorts later.
  const fs::path path = folder / fmt::format("{}{:.3f}{}", kEventsPrefix, now, kEventsSuffix);
  fs::create_directory(folder);
  file_ = GrowingFile(path, records);
  for (const fs::path& old : earlier) {
    if (old != path) fs::remove(old);
  }
}

void EventFile::append(const History& history) const {
  file_.append(row_record(wall_time(), history.rows().back(), history.columns()));
}

void EventFile::remove_all(const fs::path& folder) {
  for (const fs::path& path : our_event_files(folder)) fs::remove(path);
  std::error_code not_empty;
  if (fs::is_directory(fs::symlink_status(folder))) fs::remove(folder, not_empty);
}

}  // namespace lockstep
