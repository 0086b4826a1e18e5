#pragma once

#include <gmock/gmock.h>

#include "data/label_checks.h"
#include "data/table/records.h"
#include "support/files.h"
#include "support/memory_file.h"

namespace lockstep::test {

using Lines = std::vector<std::string>;

/// "text|pair=label+label" or "text>target".
inline Lines shown(const std::vector<Record>& records) {
  Lines lines;
  for (const Record& record : records) {
    std::string line = record.text + (record.text_pair ? "|" + *record.text_pair : "");
    for (size_t i = 0; i < record.labels.size(); ++i) line += (i == 0 ? "=" : "+") + record.labels[i];
    lines.push_back(line + (record.target.empty() ? "" : ">" + record.target));
  }
  return lines;
}

inline std::vector<Record> drain(RecordStream& stream) {
  std::vector<Record> records;
  for (auto some = stream.next(100); !some.empty(); some = stream.next(100)) {
    records.insert(records.end(), some.begin(), some.end());
  }
  return records;
}

inline RecordFile file_of(std::string_view bytes, Shape shape = Shape::labelled, const InputOptions& options = {},
                          const std::optional<Columns>& trained = {}) {
  return read_records(MemoryFile(bytes).path(), shape, options, trained);
}

inline Lines labelled(std::string_view bytes, const InputOptions& options = {},
                      const std::optional<Columns>& trained = {}) {
  return shown(file_of(bytes, Shape::labelled, options, trained).records);
}

inline Lines translated(std::string_view bytes) { return shown(file_of(bytes, Shape::translated).records); }

inline Lines texts(std::string_view bytes, const std::optional<Columns>& trained = {},
                   const InputOptions& options = {}) {
  RecordStream stream(MemoryFile(bytes).path(), Shape::text, options, trained);
  return shown(drain(stream));
}

inline std::string error_of(std::string_view bytes, const InputOptions& options = {}) {
  return input_error([&] { labelled(bytes, options); });
}

inline const Columns kNamed{.text = {"text", 1}, .label = Column{"label", 2}, .count = 2};
inline const Columns kUnnamed{.text = {"", 1}, .label = Column{"", 2}, .count = 2};
inline const Columns kPairs{.text = {"a", 2}, .text_pair = Column{"b", 3}, .label = Column{"y", 1}, .count = 3};

inline RecordFile read_case(const std::string& name, Shape shape = Shape::labelled, const InputOptions& options = {}) {
  return read_records(test_data("cases/" + name), shape, options);
}

inline LabelCounts count_labels(const RecordFile& file) {
  LabelCounts counts;
  for (const Record& record : file.records) {
    for (const std::string& label : record.labels) ++counts[label];
  }
  return counts;
}

inline Lines warnings_of(std::string_view bytes, Shape shape = Shape::labelled, const InputOptions& options = {},
                         const std::optional<Columns>& trained = {}) {
  return file_of(bytes, shape, options, trained).layout.accounting.warnings;
}

/// `header` and then `rows`, so often that values are seen to repeat. Each `@` becomes the number of the copy.
inline std::string repeated(std::string header, std::string_view rows) {
  for (char copy = '0'; copy <= '9'; ++copy) {
    for (const char letter : rows) header += letter == '@' ? copy : letter;
  }
  return header;
}

}  // namespace lockstep::test
