// Attention over packed sequences. One thread takes one head of one sequence, copies it to fp32 panels that stay in
// cache, and goes through its queries a block at a time, so the weights of a whole sequence are never held.
#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/numbers.h"
#include "ops/cpu/kernels/dispatch.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/kernels/attention.cpp"
#include <hwy/foreach_target.h>

// Highway needs these after foreach_target.h.
#include "ops/cpu/kernels/learned_terms-inl.h"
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
  LearnedTerms learned;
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
        scale_(call.scale),
        is_relative_(call.by_distance.data != nullptr && span_.queries > 0),
        is_learned_(call.buckets != nullptr && span_.queries > 0),
        panels_(panels) {
    read(call.inputs.key, span_.first_key, span_.keys, panels_.key);
    read(call.inputs.value, span_.first_key, span_.keys, panels_.value);
    transpose(panels_.key, span_.keys, width_, panels_.key_transposed);
    panels_.weights.reshape(kQueryBlock, span_.keys);
    panels_.result.reshape(kQueryBlock, width_);
    if (is_relative_)
      panels_.relative.prepare(call.by_distance, positions_of(span_.first_query, span_.queries), span_.keys);
    if (is_learned_) panels_.learned.prepare(call, item / call.heads, head_, panels_.key);
  }

  void forward(Matrix output) {
    for_blocks([&](const QueryBlock& block) HWY_ATTR {
      for (int64_t row = 0; call_.dropout.rate > 0 && row < block.queries; ++row) {
        const DropoutMask mask = mask_of(block, row);
        float* weights = panels_.weights.row(row);
        for (int64_t at = 0; at < block.keys; at += kLanes) store(mask.apply(load(weights + at), at), weights + at);
      }
      mix(panels_.weights, panels_.value, block);
      write(panels_.result, output, block.first, block.queries);
    });
  }

  void backward(Matrix gradient, const QueryKeyValue& gradients, const DistanceTables& table_gradients) {
    transpose(panels_.value, span_.keys, width_, panels_.value_transposed);
    panels_.score_gradient.reshape(kQueryBlock, span_.keys);
    for (Panel* sums : {&panels_.key_gradient, &panels_.value_gradient}) {
      sums->reshape(span_.keys, width_);
      sums->clear();
    }
    if (is_learned_) panels_.learned.start_backward();
    for_blocks([&](const QueryBlock& block) HWY_ATTR {
      read(gradient, block.first, block.queries, panels_.output_gradient);
      compare(panels_.output_gradient, panels_.value_transposed, block, panels_.score_gradient);
      for (int64_t row = 0; row < block.queries; ++row) {
        softmax_backward(mask_of(block, row), block.keys, panels_.weights.row(row), panels_.score_gradient.row(row));
      }
      const Extent onto_keys = {block.keys, block.queries, width_};
      multiply(transposed(panels_.weights), panels_.output_gradient, onto_keys,
               {panels_.value_gradient, block.first_key}, true);
      multiply(transposed(panels_.score_gradient), panels_.query, onto_keys, {panels_.key_gradient, block.first_key},
               true);
      mix(panels_.score_gradient, panels_.key, block);
      if (is_learned_) panels_.learned.backward(block, panels_.score_gradient, panels_.query, panels_.result);
      write(panels_.result, gradients.query, block.first, block.queries, scale_);
    });
    if (is_learned_) panels_.learned.finish_backward(panels_.key, panels_.key_gradient, table_gradients);
    write(panels_.key_gradient, gradients.key, span_.first_key, span_.keys);
    write(panels_.value_gradient, gradients.value, span_.first_key, span_.keys);
  }

 private:
  /// Fills in the scaled queries and the weights of each block, and calls `body(block)`.
  template <typename Body>
  void for_blocks(const Body& body) {
    constexpr int64_t kKeyUnit = 16;  // So that a key has the same lane in a sum, whatever the block and the vectors.
    const int64_t end = span_.first_query + span_.queries;
    for (int64_t first = span_.first_query; first < end; first += kQueryBlock) {
      const std::span<const int64_t> positions = positions_of(first, std::min(kQueryBlock, end - first));
      const auto [earliest, latest] = std::ranges::minmax(positions);
      const int64_t first_key = first_seen(earliest) / kKeyUnit * kKeyUnit;
      const QueryBlock block = {first, std::ssize(positions), positions.data(), first_key,
                                end_seen(latest) - first_key};
      read(call_.inputs.query, first, block.queries, panels_.query, scale_);
      compare(panels_.query, panels_.key_transposed, block, panels_.weights);
      if (is_learned_) panels_.learned.add_to_scores(block, panels_.query, panels_.weights);
      for (int64_t row = 0; row < block.queries; ++row) {
        float* scores = panels_.weights.row(row);
        std::fill_n(scores, first_seen(positions[row]) - first_key, -std::numeric_limits<float>::infinity());
        softmax(scores, end_seen(positions[row]) - first_key, block.keys, call_.portable);
      }
      body(block);
    }
  }

  /// The query at `position` sees the keys [first_seen, end_seen).
  int64_t first_seen(int64_t position) const {
    return call_.window > 0 ? std::max<int64_t>(position - call_.window, 0) : 0;
  }
  int64_t end_seen(int64_t position) const {
    const int64_t end = span_.visible(position);
    return call_.window > 0 ? std::min(end, position + call_.window + 1) : end;
  }

  /// Each query's vector times each key or value.
  void compare(Panel& vectors, Panel& others_transposed, const QueryBlock& block, Panel& scores) {
    multiply(plain(vectors), {others_transposed, 0, block.first_key}, {block.queries, width_, block.keys}, scores);
    if (is_relative_)
      panels_.relative.add_to_scores(vectors, positions_of(block.first, block.queries), block.keys, scores);
  }

  /// Each query's weighted sum of the keys or values, as the result.
  void mix(Panel& weights, Panel& others, const QueryBlock& block) {
    multiply(plain(weights), {others, block.first_key}, {block.queries, block.keys, width_}, panels_.result);
    if (!is_relative_) return;
    panels_.relative.add_to_sums(weights, positions_of(block.first, block.queries), block.keys, call_.portable,
                                 panels_.result);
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

  HWY_INLINE DropoutMask mask_of(const QueryBlock& block, int64_t row) const {
    return {call_.dropout, block.first + row,
            static_cast<uint32_t>((head_ * dropout_hash::kHeadStride) + block.first_key)};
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
  bool is_learned_;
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
void attend_backward(const Attention& call, int64_t item, Matrix gradient, const QueryKeyValue& gradients,
                     const DistanceTables& table_gradients) {
  Head<T>(call, item, thread_workspace()).backward(gradient, gradients, table_gradients);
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

/// One thread takes a head of all the sequences that add to the same rows of the tables' gradients, in their order.
void for_heads_by_origin(const Attention& call, const std::function<void(int64_t)>& body) {
  std::vector<int64_t> starts;
  for (int64_t span = 0; span < std::ssize(call.spans); ++span) {
    if (span == 0 || call.origins[span] != call.origins[span - 1]) starts.push_back(span);
  }
  starts.push_back(std::ssize(call.spans));
  parallel_items((std::ssize(starts) - 1) * call.heads, [&](int64_t turn) {
    const int64_t group = turn / call.heads;
    for (int64_t span = starts[group]; span < starts[group + 1]; ++span)
      body((span * call.heads) + (turn % call.heads));
  });
}

}  // namespace

void attention(const Attention& call, Matrix output) {
  LOCKSTEP_CHOOSE_KERNEL(attend, output);
  for_heads(call, [&](int64_t item) { kernel(call, item, output); });
}

void attention_backward(const Attention& call, Matrix gradient, const QueryKeyValue& gradients,
                        const DistanceTables& table_gradients) {
  LOCKSTEP_CHOOSE_KERNEL(attend_backward, gradient);
  const auto body = [&](int64_t item) { kernel(call, item, gradient, gradients, table_gradients); };
  call.buckets != nullptr ? for_heads_by_origin(call, body) : for_heads(call, body);
}

}  // namespace lockstep::cpu
#endif
