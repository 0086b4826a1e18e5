#pragma once

#include <span>
#include <string>

#include "data/table/column_profile.h"
#include "data/table/kept_columns.h"
#include "data/table/record_source.h"

namespace lockstep {

/// Decides which columns hold what: by the user's flags, then the training file's names, then known names, then the
/// training file's positions, then the values. Where two readings remain, throws an InputError that names `file` and
/// the flag that settles it. Gives a layout with its columns and accounting.
Layout choose_columns(std::vector<ColumnProfile> profiles, std::span<const KeptColumn> kept,
                      const RecordRequest& request, const std::string& file);

/// Says what became of each column, and warns of unused ones that could have had a role. `answer` is the index of the
/// label or target, in a file of inputs that has one.
Accounting account_for_columns(std::span<const ColumnProfile> profiles, const Columns& columns,
                               std::optional<size_t> answer, const RecordRequest& request);

/// `text: "sentence", label: column 2`.
std::string describe_columns(const Columns& columns);

}  // namespace lockstep
