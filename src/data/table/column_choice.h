#pragma once

#include <span>
#include <string>

#include "data/table/column_profile.h"
#include "data/table/record_source.h"

namespace lockstep {

/// Decides which columns hold what: by the user's flags, then the training file's names, then known names, then the
/// training file's positions, then the values. Where two readings remain, throws an InputError that names `file` and
/// the flag that settles it.
Columns choose_columns(std::span<const ColumnProfile> profiles, const RecordRequest& request, const std::string& file);

/// `text: "sentence", label: column 2`.
std::string describe_columns(const Columns& columns);

}  // namespace lockstep
