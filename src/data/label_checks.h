#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// How often each label occurs, as the file spells it.
using LabelCounts = std::map<std::string, int64_t>;

/// The marks of `--missing-labels`.
class MissingLabels {
 public:
  explicit MissingLabels(const std::optional<std::string>& given);

  /// `label` is trimmed. "-1" also stands for "-1.0", and an empty mark, as in "NA," or "", for an empty cell.
  bool contains(std::string_view label) const;
  bool empty() const { return marks_.empty(); }

 private:
  std::vector<std::string> marks_;
};

/// A label such as "a#b", with a part that is a label too.
struct JoinedLabel {
  std::string label;
  char separator = ',';
  bool evident = false;  ///< Other labels are like it, or more of its parts are labels.
};

std::optional<JoinedLabel> find_joined_label(const LabelCounts& counts);

/// What a flag or the format has already said, and so needs no warning.
struct SettledLabels {
  bool whole = false;    ///< Each is one label.
  bool classes = false;  ///< They are no quantities.
};

/// Warnings, each naming a flag, for classes that look like something else: marks of a missing label, quantities,
/// texts, or several labels joined. Not for the values of a regression.
std::vector<std::string> doubts_about_classes(const LabelCounts& counts, SettledLabels settled = {});

}  // namespace lockstep
