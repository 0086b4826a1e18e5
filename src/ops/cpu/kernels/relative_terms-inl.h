// NEZHA's part of attention. Highway includes this once for each instruction set.
#if defined(LOCKSTEP_OPS_CPU_RELATIVE_TERMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_RELATIVE_TERMS_INL_H
#undef LOCKSTEP_OPS_CPU_RELATIVE_TERMS_INL_H
#else
#define LOCKSTEP_OPS_CPU_RELATIVE_TERMS_INL_H
#endif

#include <algorithm>
#include <span>

#include "ops/cpu/kernels/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// The terms that relative positions add to attention's matmuls. A query meets few distinct distances, so each term is
/// one matmul with the table of distances, and a shift between columns indexed by distance and columns indexed by key.
class RelativeTerms {
 public:
  /// Keeps the rows of `table` that queries at `positions` need for `keys` keys.
  void prepare(Matrix table, std::span<const int64_t> positions, int64_t keys) {
    const auto [earliest, latest] = std::ranges::minmax(positions);
    reach_ = table.rows / 2;
    width_ = table.columns;
    lowest_ = std::max(-reach_, -latest);
    count_ = std::min(reach_, keys - 1 - earliest) + 1 - lowest_;
    table_.reshape(count_, width_);
    for (int64_t row = 0; row < count_; ++row)
      std::copy_n(table.row<float>(reach_ + lowest_ + row), width_, table_.row(row));
    transpose(table_, count_, width_, table_transposed_);
    by_distance_.reshape(kQueryBlock, count_);
  }

  /// scores[query][key] += vectors[query] · table[distance]
  void add_to_scores(Panel& vectors, std::span<const int64_t> positions, int64_t keys, Panel& scores) {
    multiply(plain(vectors), table_transposed_, {std::ssize(positions), width_, count_}, by_distance_);
    for (int64_t row = 0; row < std::ssize(positions); ++row) {
      const auto [first, end, column] = within_reach(positions[row], keys);
      const float* terms = by_distance_.row(row);
      float* out = scores.row(row);
      add(out, first, [&](int64_t /*at*/, auto /*count*/) HWY_ATTR { return splat(terms[0]); });
      add(out + first, end - first,
          [&, near = terms + column](int64_t at, auto count) HWY_ATTR { return load(near + at, count); });
      add(out + end, keys - end, [&](int64_t /*at*/, auto /*count*/) HWY_ATTR { return splat(terms[count_ - 1]); });
    }
  }

  /// sums[query] += Σ weights[query][key] table[distance]
  void add_to_sums(Panel& weights, std::span<const int64_t> positions, int64_t keys, bool portable, Panel& sums) {
    by_distance_.clear();
    for (int64_t row = 0; row < std::ssize(positions); ++row) {
      const auto [first, end, column] = within_reach(positions[row], keys);
      const float* in = weights.row(row);
      float* out = by_distance_.row(row);
      std::copy(in + first, in + end, out + column);
      out[0] += total(in, first, portable);
      out[count_ - 1] += total(in + end, keys - end, portable);
    }
    multiply(plain(by_distance_), table_, {std::ssize(positions), count_, width_}, sums, true);
  }

 private:
  /// The keys whose distance is not clipped, and the column by distance of the first of them.
  struct Window {
    int64_t first;
    int64_t end;
    int64_t column;
  };

  Window within_reach(int64_t position, int64_t keys) const {
    const int64_t first = std::max<int64_t>(position - reach_, 0);
    return {first, std::min(position + reach_ + 1, keys), first - position - lowest_};
  }

  template <typename Term>
  static HWY_INLINE void add(float* values, int64_t size, const Term& term) {
    for_lanes(size, [&](int64_t at, auto count)
                        HWY_ATTR { store(hn::Add(load(values + at, count), term(at, count)), values + at, count); });
  }

  static float total(const float* values, int64_t size, bool portable) {
    LaneSum sum(portable);
    for_lanes(size, [&](int64_t at, auto count) HWY_ATTR { sum.add(load(values + at, count)); });
    return sum.total();
  }

  Panel table_, table_transposed_, by_distance_;
  int64_t reach_ = 0;
  int64_t width_ = 0;
  int64_t lowest_ = 0;  ///< The distance of row 0 of `table_`.
  int64_t count_ = 0;
};

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
