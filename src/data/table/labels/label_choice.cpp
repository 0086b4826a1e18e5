#include "data/table/labels/label_choice.h"

#include <algorithm>

#include "base/error.h"
#include "data/cells.h"

namespace lockstep {
namespace {

/// Of two columns of 0 and 1, one may well be the label and the other a fact about the row.
constexpr size_t kFewestIndicators = 3;

/// One column is an ordinary label.
void settle_indicators(ColumnPool& pool) {
  if (!pool.roles.indicators.empty()) pool.roles.label = pool.roles.indicators.front();
  if (pool.roles.indicators.size() == 1) pool.roles.indicators.clear();
}

Indices bit_columns(const ColumnPool& pool) {
  return pool.free_columns([&](const ColumnProfile& each) {
    return each.bits && !each.name.empty() && !pool.is_id(each) && !is_metadata_name(each.name);
  });
}

}  // namespace

void follow_label_flag(ColumnPool& pool, const std::string& given) {
  std::vector<std::string> names = split_at_commas(given);
  if (names.empty() || !pool.named(given).empty()) names = {given};
  for (const std::string& name : names) pool.roles.indicators.push_back(*pool.resolve(name, "--label-column", true));
  settle_indicators(pool);
}

void follow_trained_indicators(ColumnPool& pool, const Columns& trained, bool needed) {
  std::vector<std::string> lacking;
  for (const Column& before : trained.indicators) {
    const bool in_place = before.name.empty() && std::ssize(pool.profiles()) == trained.count && before.number >= 1 &&
                          before.number <= trained.count && !pool.taken(before.number - 1);
    const Slot found = in_place ? Slot(before.number - 1)
                                : pool.at_most_one(pool.named(before.name), quote(before.name), "--label-column");
    if (found) pool.roles.indicators.push_back(*found);
    if (!found) lacking.push_back(column_title(before.name, before.number));
  }
  if (needed && !pool.roles.indicators.empty() && !lacking.empty()) {
    reject(
        "{}: the training file has the label columns {}, and this file does not\nAdd them, or name those to read "
        "with --label-column.",
        pool.file(), list_names(lacking));
  }
  settle_indicators(pool);
}

void name_label(ColumnPool& pool) {
  Indices found = pool.named("label");
  if (found.empty()) found = pool.named("labels");
  if (found.empty()) found = pool.named(Role::label);
  // Beside other columns of 0 and 1, such as "shipping" and "price", these words name one aspect among several.
  const auto is_aspect = [&](size_t i) {
    const std::string name = fold_name(pool.profiles()[i].name);
    return pool.profiles()[i].bits &&
           (name == "quality" || name == "rating" || name == "score" || name == "similarity");
  };
  if (!found.empty() && std::ranges::all_of(found, is_aspect) && bit_columns(pool).size() >= kFewestIndicators) {
    pool.roles.indicators = bit_columns(pool);
    return settle_indicators(pool);
  }
  pool.roles.label = pool.at_most_one(found, "the label", "--label-column");
}

void infer_label(ColumnPool& pool) {
  Indices found = pool.holding({Values::classes, Values::numbers});
  if (found.empty() && pool.profiles().front().rows < kFewRows) found = pool.holding({Values::words, Values::ids});
  if (found.empty()) found = pool.holding({Values::constant});
  const Indices bits = bit_columns(pool);
  const auto is_bit = [&](size_t i) { return std::ranges::count(bits, i) > 0; };
  if (found.size() >= kFewestIndicators && std::ranges::all_of(found, is_bit)) {
    pool.roles.indicators = bits;
    return settle_indicators(pool);
  }
  if (found.size() > 1 && bits.size() > 1) {
    reject(
        "{}: more than one column could hold the label: {}\n"
        "Choose with --label-column, by name or by number. It takes several columns of 0 and 1, parted by commas.",
        pool.file(), pool.list(found));
  }
  if (found.size() != 1) pool.ask(found, "the label", "--label-column");
  pool.roles.label = found.front();
  if (is_metadata_name(pool.profiles()[*pool.roles.label].name)) {
    pool.doubts.push_back(fmt::format(
        "column {} is read as the label, for want of another\nConfirm it with --label-column.", pool.list(found)));
  }
}

}  // namespace lockstep
