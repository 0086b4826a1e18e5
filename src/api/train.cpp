#include "lockstep/train.h"

#include <csignal>
#include <cstring>

#include "api/arguments.h"
#include "api/child.h"
#include "base/log.h"
#include "collective/exit_status.h"
#include "io/json.h"
#include "launch/job.h"
#include "tasks/tasks.h"

namespace lockstep {
namespace {

constexpr std::string_view kErrorPrefix = "error: ";

/// Turns what the program prints back into calls, a result or an exception.
class ChildRun {
 public:
  ChildRun(const std::vector<std::string>& arguments, const Callbacks& callbacks)
      : child_(arguments), callbacks_(callbacks) {}

  Json finish() {
    try {
      follow();
    } catch (...) {
      stopping_ = true;
      child_.ask_to_stop();
      follow();
      child_.wait();
      throw;
    }
    const int status = child_.wait();
    if (status == 0 && result_.is_null() && Job::launched()) return Json::object();  // Only the leader has one.
    if (status != 0 || result_.is_null()) throw_failure(status);
    return result_;
  }

 private:
  void follow() {
    using namespace std::chrono_literals;
    while (child_.is_talking()) {
      const std::optional<Child::Line> line = child_.next(100ms);
      if (line) line->is_result ? take_result(line->text) : take_note(line->text);
      if (callbacks_.on_tick) callbacks_.on_tick();
    }
  }

  void take_result(const std::string& text) {
    Json object = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!object.is_object()) return pass_on(text);  // Such as what oneDNN prints when asked to be verbose.
    if (!object.contains("event")) {
      result_ = std::move(object);
    } else if (callbacks_.on_metrics && !stopping_) {
      callbacks_.on_metrics(object);
    }
  }

  /// An error is held back for the exception, unless the run goes on after it.
  void take_note(const std::string& text) {
    if (!error_.empty() && text.starts_with(std::string(kErrorPrefix.size(), ' '))) return error_.push_back(text);
    for (const std::string& line : error_) pass_on(line);
    if (!error_.empty()) message_ = error_message();
    error_.clear();
    text.starts_with(kErrorPrefix) ? error_.push_back(text) : pass_on(text);
  }

  void pass_on(std::string_view line) const {
    callbacks_.on_note ? callbacks_.on_note(line) : Log(Log::Style::plain).write("", line);
  }

  /// Of the last error that was printed.
  std::string error_message() const {
    std::string message;
    for (const std::string& line : error_) message += (message.empty() ? "" : "\n") + line.substr(kErrorPrefix.size());
    return error_.empty() ? message_ : message;
  }

  [[noreturn]] void throw_failure(int status) const {
    const int signal = status - kSignalStatus;
    if (signal == SIGINT || signal == SIGTERM || signal == SIGUSR1) {
      throw Interrupted(signal, fmt::format("the run was stopped by signal {} ({})", signal, strsignal(signal)));
    }
    if (signal > 0) {
      fail("the run was ended by signal {} ({}){}", signal, strsignal(signal),
           signal == SIGKILL ? "\nIf the system ran out of memory, try a smaller batch." : "");
    }
    const std::string message = error_message();
    if (status == kBadInputStatus) throw InputError(message);
    throw Error(message.empty() ? fmt::format("the run ended with status {}; its notes say why", status) : message);
  }

  Child child_;
  const Callbacks& callbacks_;
  bool stopping_ = false;
  Json result_;
  std::vector<std::string> error_;  ///< The lines held back.
  std::string message_;             ///< Of the last error that was passed on.
};

Json run_in_child(const Command& command, const Options& options, const Callbacks& callbacks) {
  std::vector<std::string> arguments = as_flags(command, options);
  if (!command.task.empty()) arguments.insert(arguments.begin(), command.task);
  arguments.insert(arguments.begin(), command.name);
  return ChildRun(arguments, callbacks).finish();
}

}  // namespace

Json train(const std::string& task, const Options& options, const Callbacks& callbacks) {
  return run_in_child({"train", std::string(task_named(task).name)}, options, callbacks);
}

Json evaluate(const Options& options, const Callbacks& callbacks) {
  if (options.contains("output") && !options.at("output").is_null()) {
    reject("--output: here the metrics are returned, not written to a file\nLeave it out.");
  }
  return run_in_child({"evaluate"}, options, callbacks);
}

}  // namespace lockstep
