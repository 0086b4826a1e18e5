// Attention over packed sequences. One thread takes one head of one sequence, copies it to fp32 panels that stay in
// cache, and goes through its queries a block at a time, so the weights of a whole sequence are never held.
#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/numbers.h"
#include "ops/cpu/kernels/dispatch.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/kernels/attention.cpp"
#include <hwy/foreach_target.h>

// Highway needs these after foreach_target.h.
#include "ops/cpu/kernels/panel-inl.h"
#include "ops/cpu/kernels/relative_terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// Softmax over the first `visible` scores, in place. The rest, up to `width`, become zero.
void softmax(float* scores, int64_t visible, int64_t width, bool portable) {
  const int64_t padded = round_up(visible, kLanes);
  const Vector lowest = splat(-std::numeric_limits<float>::infinity());
  float* last = scores + padded - kLanes;
  store(hn::IfThenElse(hn::FirstN(Floats(), visible + kLanes - padded), load(last), lowest), last);

  Vector highest = lowest;
  for (int64_t at = 0; at < padded; at += kLanes) highest = hn::Max(highest, load(scores + at));
  highest = hn::MaxOfLanes(Floats(), highest);
  LaneSum total(portable);
  for (int64_t at = 0; at < padded; at += kLanes) {
    const Vector weight = exp_of_negative(hn::Sub(load(scores + at), highest));
    store(weight, scores + at);
    total.add(weight);
  }
  const Vector inverse = splat(1 / total.total());
  for (int64_t at = 0; at < padded; at += kLanes) store(hn::Mul(load(scores + at), inverse), scores + at);
  for (int64_t at = padded; at < width; at += kLanes) store(splat(0), scores + at);
}

/// A thread's panels, kept from call to call.
struct Workspace {
  Panel query, key, value, key_transposed, value_transposed, weights, result;
  Panel output_gradient, score_gradient, key_gradient, value_gradient;
  RelativeTerms relative;
};

/// One head of one sequence.
template <typename T>
class Head {
 public:
  Head(const Attention& call, int64_t item, Workspace& panels)
      : call_(call),
        span_(call.spans[item / call.heads]),
        head_(item % call.heads),
        width_(call.inputs.query.columns / call.heads),
        scale_(1 / std::sqrt(static_cast<float>(width_))),
        is_relative_(call.by_distance.data != nullptr && span_.queries > 0),
        panels_(panels) {
    read(call.inputs.key, span_.first_key, span_.keys, panels_.key);
    read(call.inputs.value, span_.first_key, span_.keys, panels_.value);
    transpose(panels_.key, span_.keys, width_, panels_.key_transposed);
    panels_.weights.reshape(kQueryBlock, span_.keys);
    panels_.result.reshape(kQueryBlock, width_);
    if (is_relative_)
      panels_.relative.prepare(call.by_distance, positions_of(span_.first_query, span_.queries), span_.keys);
  }

  void forward(Matrix output) {
    for_blocks([&](int64_t first, int64_t queries, int64_t keys) HWY_ATTR {
      for (int64_t row = 0; call_.dropout.rate > 0 && row < queries; ++row) {
        const DropoutMask mask = mask_of(first + row);
        float* weights = panels_.weights.row(row);
        for (int64_t at = 0; at < keys; at += kLanes) store(mask.apply(load(weights + at), at), weights + at);
      }
      mix(panels_.weights, panels_.value, first, queries, keys);
      write(panels_.result, output, first, queries);
    });
  }

  void backward(Matrix gradient, const QueryKeyValue& gradients) {
    transpose(panels_.value, span_.keys, width_, panels_.value_transposed);
    panels_.score_gradient.reshape(kQueryBlock, span_.keys);
    for (Panel* sums : {&panels_.key_gradient, &panels_.value_gradient}) {
      sums->reshape(span_.keys, width_);
      sums->clear();
    }
    for_blocks([&](int64_t first, int64_t queries, int64_t keys) HWY_ATTR {
      read(gradient, first, queries, panels_.output_gradient);
      compare(panels_.output_gradient, panels_.value_transposed, first, queries, keys, panels_.score_gradient);
      for (int64_t row = 0; row < queries; ++row) {
        softmax_backward(mask_of(first + row), keys, panels_.weights.row(row), panels_.score_gradient.row(row));
      }
      const Extent onto_keys = {keys, queries, width_};
      multiply(transposed(panels_.weights), panels_.output_gradient, onto_keys, panels_.value_gradient, true);
      multiply(transposed(panels_.score_gradient), panels_.query, onto_keys, panels_.key_gradient, true);
      mix(panels_.score_gradient, panels_.key, first, queries, keys);
      write(panels_.result, gradients.query, first, queries, scale_);
    });
    write(panels_.key_gradient, gradients.key, span_.first_key, span_.keys);
    write(panels_.value_gradient, gradients.value, span_.first_key, span_.keys);
  }

 private:
  /// Fills in the scaled queries and the weights of each block, and calls `body(first row, queries, keys seen)`.
  template <typename Body>
  void for_blocks(const Body& body) {
    const int64_t end = span_.first_query + span_.queries;
    for (int64_t first = span_.first_query; first < end; first += kQueryBlock) {
      const int64_t queries = std::min(kQueryBlock, end - first);
      const int64_t* positions = call_.positions + first;
      const int64_t keys = span_.visible(*std::max_element(positions, positions + queries));
      read(call_.inputs.query, first, queries, panels_.query, scale_);
      compare(panels_.query, panels_.key_transposed, first, queries, keys, panels_.weights);
      for (int64_t row = 0; row < queries; ++row)
        softmax(panels_.weights.row(row), span_.visible(positions[row]), keys, call_.portable);
      body(first, queries, keys);
    }
  }

  /// Each query's vector times each key or value.
  void compare(Panel& vectors, Panel& others_transposed, int64_t first, int64_t queries, int64_t keys, Panel& scores) {
    multiply(plain(vectors), others_transposed, {queries, width_, keys}, scores);
    if (is_relative_) panels_.relative.add_to_scores(vectors, positions_of(first, queries), keys, scores);
  }

  /// Each query's weighted sum of the keys or values, as the result.
  void mix(Panel& weights, Panel& others, int64_t first, int64_t queries, int64_t keys) {
    multiply(plain(weights), others, {queries, keys, width_}, panels_.result);
    if (is_relative_)
      panels_.relative.add_to_sums(weights, positions_of(first, queries), keys, call_.portable, panels_.result);
  }

  std::span<const int64_t> positions_of(int64_t first, int64_t queries) const {
    return {call_.positions + first, static_cast<size_t>(queries)};
  }

  /// Applies dropout to `weights`, and turns `gradient` from that of the dropped weights into that of the scores.
  void softmax_backward(const DropoutMask& mask, int64_t keys, float* weights, float* gradient) const {
    LaneSum sum(call_.portable);
    for (int64_t at = 0; at < keys; at += kLanes) {
      const Vector known = hn::IfThenElseZero(hn::FirstN(Floats(), std::min(kLanes, keys - at)), load(gradient + at));
      const Vector product = hn::Mul(mask.apply(load(weights + at), at), known);
      store(product, gradient + at);
      sum.add(product);
    }
    const Vector along = splat(sum.total());
    for (int64_t at = 0; at < keys; at += kLanes) {
      const Vector weight = load(weights + at);
      store(hn::NegMulAdd(weight, along, load(gradient + at)), gradient + at);
      store(mask.apply(weight, at), weights + at);
    }
  }

  HWY_INLINE DropoutMask mask_of(int64_t row) const {
    return {call_.dropout, row, static_cast<uint32_t>(head_) * dropout_hash::kHeadStride};
  }

  void read(Matrix from, int64_t first, int64_t rows, Panel& to, float factor = 1) const {
    to.reshape(rows, width_);
    for (int64_t row = 0; row < rows; ++row) {
      const T* in = from.row<T>(first + row) + (head_ * width_);
      float* out = to.row(row);
      for_lanes(width_, [&](int64_t at, auto count) HWY_ATTR {
        // Prefetch the next head's columns: rows are too far apart for the hardware prefetcher.
        hwy::Prefetch(in + width_ + at);
        store(hn::Mul(load(in + at, count), splat(factor)), out + at);
      });
    }
  }

  void write(Panel& from, Matrix to, int64_t first, int64_t rows, float factor = 1) const {
    for (int64_t row = 0; row < rows; ++row) {
      const float* in = from.row(row);
      T* out = to.row<T>(first + row) + (head_ * width_);
      for_lanes(width_, [&](int64_t at, auto count)
                            HWY_ATTR { store(hn::Mul(load(in + at), splat(factor)), out + at, count); });
    }
  }

  const Attention& call_;
  AttentionSpan span_;
  int64_t head_;
  int64_t width_;
  float scale_;
  bool is_relative_;
  Workspace& panels_;
};

Workspace& thread_workspace() {
  thread_local Workspace workspace;
  return workspace;
}

template <typename T>
void attend(const Attention& call, int64_t item, Matrix output) {
  Head<T>(call, item, thread_workspace()).forward(output);
}

template <typename T>
void attend_backward(const Attention& call, int64_t item, Matrix gradient, const QueryKeyValue& gradients) {
  Head<T>(call, item, thread_workspace()).backward(gradient, gradients);
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

namespace {

/// A work item is several consecutive heads of a sequence, for locality, as long as each thread gets about 8 items.
void for_heads(const Attention& call, const std::function<void(int64_t)>& body) {
  const int64_t items = std::ssize(call.spans) * call.heads;
  const int64_t run = std::clamp<int64_t>(items / (8 * thread_count()), 1, call.heads);
  parallel_items(divide_up(items, run), [&](int64_t turn) {
    for (int64_t item = turn * run; item < std::min(items, (turn + 1) * run); ++item) body(item);
  });
}

}  // namespace

void attention(const Attention& call, Matrix output) {
  LOCKSTEP_CHOOSE_KERNEL(attend, output);
  for_heads(call, [&](int64_t item) { kernel(call, item, output); });
}

void attention_backward(const Attention& call, Matrix gradient, const QueryKeyValue& gradients) {
  LOCKSTEP_CHOOSE_KERNEL(attend_backward, gradient);
  for_heads(call, [&](int64_t item) { kernel(call, item, gradient, gradients); });
}

}  // namespace lockstep::cpu
#endif
