#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "io/byte_source.h"

namespace lockstep {

/// Whether a file starts as TFRecords do, under gzip too. A pipe never does, since looking would empty it.
bool is_tfrecord(const std::filesystem::path& path);

/// The `tf.train.Example`s of a TFRecord file, one at a time.
class TfRecords {
 public:
  /// By name. One that is no list of integers is empty.
  using Features = std::map<std::string, std::vector<int64_t>>;

  explicit TfRecords(const std::filesystem::path& path) : source_(path) {}

  /// Moves to the next record; false at the end. Throws an InputError for one that is cut short or fails a checksum.
  bool next();
  const Features& features() const { return features_; }
  /// "name: record N", for a message.
  const std::string& where() const { return where_; }
  const ByteSource& source() const { return source_; }

 private:
  /// What has been read and not yet used: at least `size` bytes, unless the file ends first.
  std::string_view ahead(size_t size);

  ByteSource source_;
  std::string buffer_;
  size_t used_ = 0;
  int64_t count_ = 0;
  std::string where_;
  Features features_;
};

}  // namespace lockstep
