#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "io/files.h"

namespace lockstep {

/// The bytes of a file, a pipe or standard input ("-"), with gzip undone.
class ByteSource {
 public:
  /// Throws as open_to_read does. Waits for the first bytes of a pipe.
  explicit ByteSource(const std::filesystem::path& path);
  ~ByteSource();

  /// Appends at least one byte and at most 256 KiB, waiting if need be. Returns false at the end. Throws an InputError
  /// for gzip data that is damaged or cut short.
  bool read(std::string& bytes);
  /// Whether `read` has something to return, or has within `patience`.
  bool ready(std::chrono::milliseconds patience) const;

  /// The path, or "standard input".
  const std::string& name() const { return name_; }
  bool compressed() const { return inflater_ != nullptr; }
  /// Whether opening the path again gives the same bytes.
  bool repeatable() const { return repeatable_; }
  /// Of the bytes as stored. The size of a pipe is 0.
  int64_t position() const { return position_; }
  int64_t size() const { return size_; }

 private:
  class Inflater;
  bool read_stored(std::string& bytes);

  std::string name_;
  Descriptor file_;
  std::string stored_;  ///< Read from the file, and not yet passed on.
  std::unique_ptr<Inflater> inflater_;
  int64_t position_ = 0;
  int64_t size_ = 0;
  bool repeatable_ = false;
  bool ended_ = false;
};

}  // namespace lockstep
