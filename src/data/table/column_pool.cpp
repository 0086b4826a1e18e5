#include "data/table/column_pool.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace lockstep {

std::optional<Column> ColumnPool::column(Slot slot) const {
  if (!slot) return std::nullopt;
  return Column{.name = profiles_[*slot].name, .number = static_cast<int>(*slot) + 1};
}

bool ColumnPool::taken(size_t i) const {
  return roles.text == i || roles.pair == i || roles.label == i || roles.target == i ||
         std::ranges::count(roles.indicators, i) > 0;
}

Indices ColumnPool::named(std::string_view name) const {
  if (name.empty()) return {};
  Indices exact = free_columns([&](const ColumnProfile& each) { return each.name == name; });
  if (!exact.empty()) return exact;
  return free_columns([&](const ColumnProfile& each) { return fold_name(each.name) == fold_name(name); });
}

Indices ColumnPool::named(Role role) const {
  return free_columns([&](const ColumnProfile& each) { return has_role(each.name, role) && !each.bookkeeping; });
}

/// pandas writes its index first, and gives it no name.
bool ColumnPool::is_id(const ColumnProfile& each) const {
  const bool index = &each == &profiles_.front() && each.name.empty() && !profiles_.back().name.empty();
  return has_role(each.name, Role::id) || each.bookkeeping || (index && each.numeric);
}

Indices ColumnPool::holding(std::initializer_list<Values> kinds, bool numeric_too) const {
  return free_columns([&](const ColumnProfile& each) {
    return std::ranges::count(kinds, each.values) > 0 && (numeric_too || !each.numeric) && !is_id(each);
  });
}

std::string ColumnPool::list(const Indices& indices) const {
  std::vector<std::string> items;
  for (const size_t i : indices) {
    const ColumnProfile& each = profiles_[i];
    items.push_back(each.name.empty() ? fmt::format("{} (such as {})", i + 1, quote(each.example))
                                      : fmt::format("{} ({})", i + 1, quote(each.name)));
  }
  return list_names(items, 12);
}

std::string ColumnPool::list_all() const {
  Indices all;
  for (size_t i = 0; i < profiles_.size(); ++i) all.push_back(i);
  return list(all);
}

void ColumnPool::ask(const Indices& candidates, std::string_view what, std::string_view flag) const {
  if (candidates.empty()) {
    reject("{}: found no column for {}; the columns are {}\nName it with {}.", file_, what, list_all(), flag);
  }
  reject("{}: more than one column could hold {}: {}\nChoose with {}, by name or by number.", file_, what,
         list(candidates), flag);
}

Slot ColumnPool::at_most_one(const Indices& candidates, std::string_view what, std::string_view flag) const {
  if (candidates.size() > 1) ask(candidates, what, flag);
  return candidates.empty() ? Slot() : candidates.front();
}

Slot ColumnPool::resolve(const std::optional<std::string>& given, std::string_view flag, bool needed) const {
  if (!given) return std::nullopt;
  size_t number = 0;
  const char* end = given->data() + given->size();
  if (std::from_chars(given->data(), end, number).ptr != end) number = 0;
  if (number >= 1 && number <= profiles_.size() && !taken(number - 1)) return number - 1;
  const Slot found = at_most_one(named(*given), quote(*given), flag);
  if (found || !needed) return found;
  const bool used = (number >= 1 && number <= profiles_.size()) ||
                    std::ranges::any_of(profiles_, [&](const ColumnProfile& each) { return each.name == *given; });
  if (used) reject("{}: column {} of {} is given twice\nChoose another of {}.", flag, quote(*given), file_, list_all());
  reject("{}: {} has no column {}; its columns are {}\nGive a name from the header, or a number from 1.", flag, file_,
         quote(*given), list_all());
}

}  // namespace lockstep
