#include "tasks/classify/documents.h"

#include <algorithm>

#include "base/numbers.h"

namespace lockstep {

std::vector<Encoding> document_windows(const Encoding& whole, const Tokenizer& tokenizer, int max_length) {
  if (std::ssize(whole.ids) <= max_length) return {whole};
  const Frame& frame = tokenizer.frame(whole.is_pair());
  const int64_t text_room = frame.room(max_length, 1);

  std::array texts = frame.texts_of(whole);
  const size_t longer = texts[1].size() > texts[0].size() ? 1 : 0;
  const std::span<const int32_t> document = texts[longer];
  texts[1 - longer] = texts[1 - longer].first(std::min(std::ssize(texts[1 - longer]), text_room / 2));
  const int64_t room = std::min(text_room - std::ssize(texts[1 - longer]), std::ssize(document));
  const int64_t last_start = std::ssize(document) - room;
  const int64_t strides = divide_up(last_start, room - (room / 8));

  std::vector<Encoding> windows(strides + 1);
  for (int64_t i = 0; i <= strides; ++i) {
    texts[longer] = document.subspan(i == 0 ? 0 : last_start * i / strides, room);
    windows[i] = frame.around(texts[0], texts[1]);
  }
  return windows;
}

void Documents::start(int64_t place) {
  windows_.push_back(0);
  place_ = place;
  tokens_so_far_ = 0;
}

void Documents::add_window(std::span<const int32_t> ids, int32_t first_segment) {
  if (++windows_.back() > 1 && passes_.back().packed.rows() >= Pass::kFullRows) passes_.emplace_back();
  auto& [packed, rows] = passes_.back();
  rows.push_back(packed.rows());
  packed.append_window(ids, first_segment, place_, tokens_so_far_);
  tokens_so_far_ += std::ssize(ids);
}

Tensor Documents::average(const std::function<Tensor(const Pass&)>& head) const {
  return average(run_passes(std::array{passes()}, head)[0]);
}

Tensor Documents::average(const Tensor& by_window) const {
  if (std::ranges::max(windows_) == 1) return by_window;
  std::vector<Tensor> parts = by_window.split_with_sizes(windows_);
  for (Tensor& part : parts) part = part.mean(0);
  return at::stack(parts);
}

int64_t Documents::tokens() const {
  int64_t count = 0;
  for (const Pass& pass : passes_) count += pass.packed.rows();
  return count;
}

}  // namespace lockstep
