#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/byte_source.h"
#include "io/tabular/tabular_file.h"

namespace lockstep {

/// Whether a file that starts so is a workbook or Parquet.
bool is_tabular(std::string_view start);

/// Opens such a file, of which `start` has been read from `source`. One from a pipe or under gzip is held in memory, up
/// to 1 GiB.
std::unique_ptr<TabularFile> open_tabular(ByteSource& source, std::string start,
                                          const std::optional<std::string>& sheet);

/// Throws an InputError if a file that starts so is not text. `wide` text, as UTF-16 is, has zero bytes of its own.
void refuse_binary(const std::string& name, std::string_view start, bool wide);

}  // namespace lockstep
