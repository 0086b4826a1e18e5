#include "base/events.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <atomic>

#include "base/printable.h"

namespace lockstep {
namespace {

std::atomic<std::FILE*> events = nullptr;

}  // namespace

void send_events_to(std::FILE* stream) { events = stream; }

std::FILE* event_stream() { return events; }

bool send_event(std::string_view key, std::string_view json) {
  if (events == nullptr) return false;
  // A reader that has gone is no reason to fail: the run is about to be told to save and stop.
  std::fputs(fmt::format("{}{{\"{}\": {}}}\n", kEventMark, key, json).c_str(), events);
  std::fflush(events);
  return true;
}

bool send_message(std::string_view key, std::string_view message) {
  return events != nullptr && send_event(key, nlohmann::json(printable(message)).dump());
}

}  // namespace lockstep
