#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/column_names.h"
#include "data/table/column_profile.h"
#include "data/table/record_source.h"

namespace lockstep {

using Indices = std::vector<size_t>;
using Slot = std::optional<size_t>;

/// Below this many rows, labels may well be all distinct.
constexpr size_t kFewRows = 20;

/// A file's columns while they are given their roles. Every search is among those that have none yet.
class ColumnPool {
 public:
  ColumnPool(std::span<const ColumnProfile> profiles, const std::string& file) : profiles_(profiles), file_(file) {}

  struct Roles {
    Slot text;
    Slot pair;
    Slot label;
    Slot target;
    Indices indicators;  ///< With these, `label` is the first of them.
  };
  Roles roles;
  std::vector<std::string> doubts;  ///< Warnings about the choices made.

  std::span<const ColumnProfile> profiles() const { return profiles_; }
  const std::string& file() const { return file_; }
  std::optional<Column> column(Slot slot) const;
  bool taken(size_t i) const;
  bool is_id(const ColumnProfile& each) const;

  template <typename Test>
  Indices free_columns(Test test) const {
    Indices found;
    for (size_t i = 0; i < profiles_.size(); ++i) {
      if (!taken(i) && test(profiles_[i])) found.push_back(i);
    }
    return found;
  }
  Indices named(std::string_view name) const;
  Indices named(Role role) const;
  /// Ids are left out.
  Indices holding(std::initializer_list<Values> kinds, bool numeric_too = true) const;
  /// The column that `flag` gives, by name or number. Throws an InputError if it is `needed` and is not there.
  Slot resolve(const std::optional<std::string>& given, std::string_view flag, bool needed) const;

  /// For a message.
  std::string list(const Indices& indices) const;
  std::string list_all() const;
  /// Throws an InputError: no column, or several, could hold `what`, and `flag` settles it.
  [[noreturn]] void ask(const Indices& candidates, std::string_view what, std::string_view flag) const;
  Slot at_most_one(const Indices& candidates, std::string_view what, std::string_view flag) const;

 protected:
  std::span<const ColumnProfile> profiles_;
  const std::string& file_;
};

}  // namespace lockstep
