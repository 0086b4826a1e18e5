#include <algorithm>

#include "data/column_names.h"
#include "data/table/column_choice.h"

namespace lockstep {
namespace {

class Accountant {
 public:
  Accountant(std::span<const ColumnProfile> profiles, const Columns& columns, const RecordRequest& request)
      : profiles_(profiles), columns_(columns), request_(request) {}

  Accounting account(std::optional<size_t> answer) {
    for (size_t i = 0; i < profiles_.size(); ++i) {
      const ColumnProfile& each = profiles_[i];
      const std::string title = column_title(each.name, i + 1);
      if (const std::string_view role = role_of(static_cast<int>(i) + 1); !role.empty()) {
        accounting_.used(title, role);
      } else if (each.kept) {
        accounting_.used(title, "kept");
      } else if (answer == i || is_harmless(each)) {
        accounting_.harmless(title);
      } else {
        accounting_.unused(title);
        sort_unused(each, title);
      }
    }
    warn_of_unused();
    // The layout's description names these already.
    const size_t described = 1 + (columns_.text_pair ? 1 : 0) + (columns_.label || columns_.target ? 1 : 0);
    if (profiles_.size() == described) accounting_.columns.clear();
    return std::move(accounting_);
  }

 private:
  std::string_view role_of(int number) const {
    const auto is = [&](const std::optional<Column>& column) { return column && column->number == number; };
    if (is(columns_.text)) return "text";
    if (is(columns_.text_pair)) return "second text";
    if (is(columns_.target)) return "target";
    return is(columns_.label) || std::ranges::any_of(columns_.indicators, is) ? "label" : "";
  }

  bool is_harmless(const ColumnProfile& each) const {
    if (each.bookkeeping || each.values == Values::none || has_role(each.name, Role::id)) return true;
    if (each.values == Values::constant) return each.words < 1.5;
    if (is_id_name(each.name) && each.words < 1.5 && each.values != Values::classes && each.values != Values::numbers) {
      return true;
    }
    if (request_.shape == Shape::text && has_role(each.name, Role::label)) return true;
    return each.values == Values::ids && !is_known_name(each.name);
  }

  static bool holds_text(const ColumnProfile& each) {
    if (each.numeric || fold_name(each.name).starts_with("label")) return false;
    if (has_role(each.name, Role::text) || has_role(each.name, Role::first_text) ||
        has_role(each.name, Role::second_text) || is_context_name(each.name)) {
      return true;
    }
    if (each.proper_names || (is_metadata_name(each.name) && each.words < kWordsOfASentence)) return false;
    return each.values == Values::prose || each.words >= 2.5;
  }

  bool could_be_label(const ColumnProfile& each) const {
    const std::string name = fold_name(each.name);
    const std::string chosen = fold_name(columns_.label->name);
    if (has_role(name, Role::label) || name == "tags" || name == "tag" || each.lists) return true;
    // "label_text" beside "label" spells out the same classes. Beside any other name, the choice is less sure.
    if (chosen == "label" || chosen == "labels" || columns_.text_pair || is_metadata_name(each.name)) return false;
    return each.values == Values::classes || each.bits;
  }

  void sort_unused(const ColumnProfile& each, const std::string& title) {
    if (columns_.target && has_role(each.name, Role::target)) targets_.push_back(title);
    if (holds_text(each)) {
      texts_.push_back(title);
    } else if (columns_.label && could_be_label(each)) {
      labels_.push_back(title);
    }
  }

  /// A choice that a flag made needs no warning, nor one that had its warning in the training file.
  void warn_of_unused() {
    const InputOptions& options = request_.options;
    const auto& trained = request_.trained;
    const bool as_trained =
        trained && trained->text.name == columns_.text.name && (request_.shape != Shape::text || trained->text_named);
    if (!texts_.empty() && !options.text_column && !as_trained) {
      const bool could_pair = !columns_.text_pair && !columns_.target && !trained;
      accounting_.warn("the text in {} is not used; the model gets only {}{}\nChoose with --text-column{}.",
                       list_names(texts_), title_of(columns_.text),
                       columns_.text_pair ? " and " + title_of(*columns_.text_pair) : "",
                       could_pair ? ", and --text-pair-column for a second text" : ", or join the texts in one column");
    }
    if (!labels_.empty() && !options.label_column && !as_trained) {
      accounting_.warn("{} could hold the label too; {} is used\nChoose with --label-column{}.", list_names(labels_),
                       title_of(*columns_.label),
                       profiles_[columns_.label->number - 1].bits ? ", which takes several columns of 0 and 1" : "");
    }
    if (!targets_.empty() && !options.target_column && !as_trained) {
      accounting_.warn("{} could hold the target too; {} is used\nChoose with --target-column.", list_names(targets_),
                       title_of(*columns_.target));
    }
  }

  static std::string title_of(const Column& column) { return column_title(column.name, column.number); }

  std::span<const ColumnProfile> profiles_;
  const Columns& columns_;
  const RecordRequest& request_;
  Accounting accounting_;
  std::vector<std::string> texts_;  ///< The unused columns that could have had each role.
  std::vector<std::string> labels_;
  std::vector<std::string> targets_;
};

}  // namespace

Accounting account_for_columns(std::span<const ColumnProfile> profiles, const Columns& columns,
                               std::optional<size_t> answer, const RecordRequest& request) {
  return Accountant(profiles, columns, request).account(answer);
}

}  // namespace lockstep
