// What learned relative positions add to attention. Highway includes this once for each instruction set.
#if defined(LOCKSTEP_OPS_CPU_LEARNED_TERMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_LEARNED_TERMS_INL_H
#undef LOCKSTEP_OPS_CPU_LEARNED_TERMS_INL_H
#else
#define LOCKSTEP_OPS_CPU_LEARNED_TERMS_INL_H
#endif

#include <algorithm>
#include <span>
#include <vector>

#include "ops/cpu/kernels/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// For one head of one sequence: T5's bias by distance, and the content-to-position and position-to-content terms of
/// DeBERTa's disentangled attention. Each of those is a matmul with the buckets' rows, from which a score picks one.
class LearnedTerms {
 public:
  /// `key` holds the sequence's keys.
  void prepare(const Attention& call, int64_t span, int64_t head, Panel& key) {
    tables_ = call.tables;
    head_ = head;
    width_ = call.inputs.query.columns / call.heads;
    keys_ = call.spans[span].keys;
    scale_ = call.scale;
    const std::span<const int64_t> buckets(call.buckets - (keys_ - 1), (2 * keys_) - 1);
    const auto [lowest, highest] = std::ranges::minmax(buckets);
    first_row_ = call.origins[span] + lowest;
    count_ = highest + 1 - lowest;
    columns_.clear();
    for (const int64_t bucket : buckets) columns_.push_back(static_cast<int32_t>(bucket - lowest));

    if (has(tables_.biases)) {
      biases_.clear();
      for (const int32_t column : columns_) biases_.push_back(tables_.biases.row<float>(first_row_ + column)[head_]);
    }
    if (has(tables_.keys)) {
      read(tables_.keys, 1, position_keys_);
      transpose(position_keys_, count_, width_, position_keys_transposed_);
      by_query_.reshape(kQueryBlock, count_);
    }
    if (has(tables_.queries)) {
      read(tables_.queries, scale_, position_queries_);
      transpose(position_queries_, count_, width_, position_queries_transposed_);
      by_key_.reshape(keys_, count_);
      multiply(plain(key), position_queries_transposed_, {keys_, width_, count_}, by_key_);
    }
  }

  /// `query` holds the block's scaled queries.
  void add_to_scores(const QueryBlock& block, Panel& query, Panel& scores) {
    if (has(tables_.keys))
      multiply(plain(query), position_keys_transposed_, {block.queries, width_, count_}, by_query_);
    for (int64_t row = 0; row < block.queries; ++row) {
      float* out = scores.row(row);
      const int64_t first = first_distance(block, row);
      const int32_t* columns = &columns_[first];
      if (has(tables_.biases)) add(&biases_[first], block.keys, out);
      if (has(tables_.keys)) {
        const float* terms = by_query_.row(row);
        for (int64_t key = 0; key < block.keys; ++key) out[key] += terms[columns[key]];
      }
      if (has(tables_.queries)) {
        const float* terms = by_key_.row(block.first_key);
        for (int64_t key = 0; key < block.keys; ++key, terms += by_key_.stride()) out[key] += terms[columns[key]];
      }
    }
  }

  void start_backward() {
    if (has(tables_.biases)) bias_gradients_.assign(columns_.size(), 0);
    if (has(tables_.keys)) {
      table_gradient_.reshape(count_, width_);
      table_gradient_.clear();
    }
    if (has(tables_.queries)) {
      by_key_gradient_.reshape(keys_, count_);
      by_key_gradient_.clear();
    }
  }

  /// Takes in the gradient of a block's scores, and adds to that of its scaled queries.
  void backward(const QueryBlock& block, Panel& score_gradient, Panel& query, Panel& query_gradient) {
    if (has(tables_.keys)) by_query_.clear();
    for (int64_t row = 0; row < block.queries; ++row) {
      const float* in = score_gradient.row(row);
      const int64_t first = first_distance(block, row);
      const int32_t* columns = &columns_[first];
      if (has(tables_.biases)) add(in, block.keys, &bias_gradients_[first]);
      if (has(tables_.keys)) {
        float* sums = by_query_.row(row);
        for (int64_t key = 0; key < block.keys; ++key) sums[columns[key]] += in[key];
      }
      if (has(tables_.queries)) {
        float* sums = by_key_gradient_.row(block.first_key);
        for (int64_t key = 0; key < block.keys; ++key, sums += by_key_gradient_.stride()) sums[columns[key]] += in[key];
      }
    }
    if (!has(tables_.keys)) return;
    multiply(plain(by_query_), position_keys_, {block.queries, count_, width_}, query_gradient, true);
    multiply(transposed(by_query_), query, {count_, block.queries, width_}, table_gradient_, true);
  }

  /// After the last block: adds to the gradients of the sequence's keys and of the tables.
  void finish_backward(Panel& key, Panel& key_gradient, const DistanceTables& gradients) {
    for (size_t i = 0; has(tables_.biases) && i < columns_.size(); ++i)
      gradients.biases.row<float>(first_row_ + columns_[i])[head_] += bias_gradients_[i];
    if (has(tables_.keys)) add_table_gradient(1, gradients.keys);
    if (!has(tables_.queries)) return;
    multiply(plain(by_key_gradient_), position_queries_, {keys_, count_, width_}, key_gradient, true);
    table_gradient_.reshape(count_, width_);
    multiply(transposed(by_key_gradient_), key, {count_, keys_, width_}, table_gradient_);
    add_table_gradient(scale_, gradients.queries);
  }

 private:
  static bool has(const Matrix& table) { return table.data != nullptr; }

  /// The index by distance of a query's first key in the block.
  int64_t first_distance(const QueryBlock& block, int64_t row) const {
    return keys_ - 1 + block.first_key - block.positions[row];
  }

  static void add(const float* terms, int64_t size, float* sums, float factor = 1) {
    for_lanes(size, [&](int64_t at, auto count) HWY_ATTR {
      store(hn::MulAdd(load(terms + at, count), splat(factor), load(sums + at, count)), sums + at, count);
    });
  }

  void read(Matrix table, float factor, Panel& to) const {
    to.reshape(count_, width_);
    for (int64_t row = 0; row < count_; ++row) {
      const float* in = table.row<float>(first_row_ + row) + (head_ * width_);
      for_lanes(width_, [&](int64_t at, auto count)
                            HWY_ATTR { store(hn::Mul(load(in + at, count), splat(factor)), to.row(row) + at); });
    }
  }

  void add_table_gradient(float factor, Matrix to) {
    for (int64_t row = 0; row < count_; ++row)
      add(table_gradient_.row(row), width_, to.row<float>(first_row_ + row) + (head_ * width_), factor);
  }

  DistanceTables tables_;
  int64_t head_ = 0;
  int64_t width_ = 0;
  int64_t keys_ = 0;
  float scale_ = 1;
  int64_t first_row_ = 0;  ///< The sequence reads `count_` rows of the tables, from this one.
  int64_t count_ = 0;
  std::vector<int32_t> columns_;  ///< Which of those, for each distance from 1 - keys on. The next two are alike.
  std::vector<float> biases_;
  std::vector<float> bias_gradients_;
  Panel position_keys_, position_keys_transposed_, position_queries_, position_queries_transposed_;
  Panel by_query_;  ///< [block's queries, count]: their products with the position keys, and later the gradient
  Panel by_key_;    ///< [keys, count]: their products with the position queries
  Panel by_key_gradient_, table_gradient_;
};

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
