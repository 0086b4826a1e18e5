#pragma once

#include <sys/types.h>

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files.h"

namespace lockstep {

/// The first argument of a `lockstep` program that the library started. Its leader also prints each line of metrics.
constexpr std::string_view kChildArgument = "--for-library";

/// Makes this process save and stop if the library's process goes, rather than run on, or die writing to it.
void act_as_child();

/// The `lockstep` program that lies beside this library, running, with its output piped here.
class Child {
 public:
  struct Line {
    bool is_result = false;  ///< From standard output rather than standard error.
    std::string text;
  };

  explicit Child(const std::vector<std::string>& arguments);
  /// Kills it, if it has not been waited for.
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  /// Whether lines may still come.
  bool is_talking() const;
  /// The next line, unless none comes within `patience` or a signal arrives.
  std::optional<Line> next(std::chrono::milliseconds patience);
  /// Has training stop at the end of its step, with a checkpoint.
  void ask_to_stop() const;
  /// Its exit status, or 128 plus the signal that ended it.
  int wait();

 private:
  struct Stream {
    Descriptor pipe;
    std::string rest;  ///< The start of a line.
  };

  void read_from(Stream& stream);

  Stream results_;
  Stream notes_;
  std::deque<Line> lines_;
  pid_t process_ = 0;
};

}  // namespace lockstep
