#pragma once

#include <filesystem>

#include "report/growing_file.h"
#include "report/history.h"

namespace lockstep {

/// A run's scalars for TensorBoard, one event for each row of its history, tagged as in `train/loss` and `eval/f1`.
class EventFile {
 public:
  EventFile() = default;
  /// Replaces our files in `folder` with one that holds `history`. Rows that they had keep their times.
  EventFile(const std::filesystem::path& folder, const History& history);

  /// Adds the last row of `history`.
  void append(const History& history) const;

  /// Removes our files, and `folder` too if that leaves it empty.
  static void remove_all(const std::filesystem::path& folder);

 private:
  GrowingFile file_;
};

}  // namespace lockstep
