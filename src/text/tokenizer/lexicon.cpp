#include "text/tokenizer/lexicon.h"

#include <algorithm>
#include <utility>

namespace lockstep {

Lexicon::Lexicon(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::erase_if(entries_, [](const Entry& entry) { return entry.text.empty(); });
  std::ranges::stable_sort(entries_, {}, &Entry::text);
  entries_.erase(std::ranges::unique(entries_, {}, &Entry::text).begin(), entries_.end());
  for (const Entry& entry : entries_) {
    first_bytes_.set(static_cast<unsigned char>(entry.text[0]));
    longest_ = std::max(longest_, entry.text.size());
  }
}

const Lexicon::Entry* Lexicon::longest_prefix(std::string_view text) const {
  // Take the last entry that sorts no later than the text. Either it is a prefix, and so the longest; or the answer is
  // no longer than the start that the two share, so cut the text to that and search again.
  auto end = entries_.end();
  while (true) {
    end = std::upper_bound(entries_.begin(), end, text, [](std::string_view a, const Entry& b) { return a < b.text; });
    if (end == entries_.begin()) return nullptr;
    const Entry& before = *std::prev(end);
    if (text.starts_with(before.text)) return &before;
    text = text.substr(0, std::ranges::mismatch(text, before.text).in1 - text.begin());
  }
}

const Lexicon::Entry* Lexicon::find(std::string_view text, size_t& at) const {
  if (entries_.empty()) return nullptr;
  for (; at < text.size(); ++at) {
    if (!first_bytes_[static_cast<unsigned char>(text[at])]) continue;
    if (const Entry* entry = longest_prefix(text.substr(at))) return entry;
  }
  return nullptr;
}

bool Lexicon::touches(std::string_view text, size_t first, size_t end) const {
  text = text.substr(0, end + longest_);
  for (size_t at = first - std::min(first, longest_); const Entry* match = find(text, at); ++at) {
    if (at <= end && at + match->text.size() >= first) return true;
  }
  return false;
}

}  // namespace lockstep
