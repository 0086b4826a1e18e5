#pragma once

#include "data/table/column_pool.h"

// The steps that find the label's column, or a column of 0 and 1 for each label. Each throws an InputError that names
// --label-column where two readings remain.

namespace lockstep {

/// `given` is the flag's value: one column, or several parted by commas.
void follow_label_flag(ColumnPool& pool, const std::string& given);
/// If the label is `needed`, a file that has one of the training file's label columns must have them all.
void follow_trained_indicators(ColumnPool& pool, const Columns& trained, bool needed);
/// By known names. May find none.
void name_label(ColumnPool& pool);
/// By the values.
void infer_label(ColumnPool& pool);

}  // namespace lockstep
