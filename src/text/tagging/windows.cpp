#include "text/tagging/windows.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep {
namespace {

/// The end of the longest run of units from `first` that fits; it has one unit at the least.
int32_t end_of_fit(const AlignedSentence& sentence, int32_t first, int32_t room) {
  const auto beyond = std::ranges::upper_bound(sentence.offsets, int64_t{sentence.offsets[first]} + room);
  return std::max(first + 1, static_cast<int32_t>(beyond - sentence.offsets.begin()) - 1);
}

AlignedSentence part_of(const AlignedSentence& sentence, int32_t first, int32_t end) {
  const std::vector<int32_t>& offsets = sentence.offsets;
  AlignedSentence part{.ids = {sentence.ids.begin() + offsets[first], sentence.ids.begin() + offsets[end]},
                       .spans = {sentence.spans.begin() + first, sentence.spans.begin() + end}};
  for (int32_t unit = first; unit < end; ++unit) part.offsets.push_back(offsets[unit + 1] - offsets[first]);
  auto entity = std::ranges::lower_bound(sentence.entities, first, {}, &Entity::start);
  for (; entity != sentence.entities.end() && entity->start < end; ++entity) {
    part.entities.push_back({entity->start - first, entity->end - first, entity->type});
  }
  return part;
}

}  // namespace

int32_t window_room(int max_length) {
  if (max_length < 3) reject("--max-length: {} leaves no room for text\nGive at least 3.", max_length);
  return max_length - 2;
}

Windows cut_into_windows(const AlignedSentence& sentence, const Tokenizer& tokenizer, int max_length) {
  const int32_t room = window_room(max_length);
  const std::vector<int32_t>& offsets = sentence.offsets;
  Windows windows{.rows = std::vector<int32_t>(sentence.size())};
  std::vector<int32_t> best_context(sentence.size(), -1);
  int32_t rows_before = 0;
  for (int32_t first = 0, end = 0; end < sentence.size();) {
    end = end_of_fit(sentence, first, room);
    const int32_t from = offsets[first];
    const int32_t length = std::min(offsets[end] - from, room);
    std::vector<int32_t>& ids = windows.ids.emplace_back(1, tokenizer.cls_id());
    ids.insert(ids.end(), sentence.ids.begin() + from, sentence.ids.begin() + from + length);
    ids.push_back(tokenizer.sep_id());
    for (int32_t unit = first; unit < end; ++unit) {
      const int32_t context = std::min(offsets[unit] - from, offsets[end] - offsets[unit + 1]);
      if (context <= best_context[unit]) continue;
      best_context[unit] = context;
      windows.rows[unit] = rows_before + 1 + offsets[unit] - from;
    }
    rows_before += length + 2;
    // Step back by a quarter, as far as the next unit still fits.
    for (first = end; end < sentence.size() && offsets[end] - offsets[first - 1] <= room / 4 &&
                      offsets[end + 1] - offsets[first - 1] <= room;) {
      --first;
    }
  }
  return windows;
}

std::vector<AlignedSentence> divide_for_training(const AlignedSentence& sentence, int max_length) {
  const int32_t room = window_room(max_length);
  std::vector<bool> within_entity(sentence.size() + 1);
  for (const Entity& entity : sentence.entities) {
    std::fill(within_entity.begin() + entity.start + 1, within_entity.begin() + entity.end, true);
  }
  std::vector<AlignedSentence> parts;
  for (int32_t first = 0, end = 0; first < sentence.size(); first = end) {
    // Parts of even length, so that the last is not too short to have context.
    const int32_t left = sentence.offsets.back() - sentence.offsets[first];
    const int32_t shares = 1 + ((left - 1) / room);
    end = end_of_fit(sentence, first, 1 + ((left - 1) / shares));
    while (end > first + 1 && within_entity[end]) --end;
    while (within_entity[end]) ++end;
    parts.push_back(part_of(sentence, first, end));
  }
  return parts;
}

}  // namespace lockstep
