#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "base/random.h"
#include "ops/attention_span.h"

/// Vector kernels on plain memory, each parallel over the OpenMP pool. They compute in fp32.
namespace lockstep::cpu {

/// A row-major matrix of fp32 or bf16. All matrices in one call have the same type. `data` is null for one left out.
struct Matrix {
  void* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;  ///< Elements from one row to the next.
  bool bf16 = false;

  template <typename T>
  T* row(int64_t index) const {
    return static_cast<T*>(data) + (index * stride);
  }
};

struct DropoutRows {
  float rate = 0;
  Random key;
  const int64_t* identities = nullptr;  ///< [rows]
};

const char* instruction_set();

/// output = gelu(x + bias). With `keep_slope`, x is overwritten with the derivative.
void bias_gelu(Matrix x, const float* bias, Matrix output, bool keep_slope);

/// Multiplies `slope` by `gradient` in place, and adds the columns of that product to `sums`. With no slope, it adds
/// the columns of `gradient`.
void bias_backward(Matrix gradient, Matrix slope, float* sums);

/// A GEMM's operand, row-major or transposed: one of its steps is 1.
struct Strided {
  const void* data = nullptr;
  int64_t row_step = 0;
  int64_t column_step = 0;

  template <typename T>
  const T* at(int64_t row, int64_t column) const {
    return static_cast<const T*>(data) + (row * row_step) + (column * column_step);
  }
};

struct Gemm {
  Strided left;   ///< [out.rows, depth]
  Strided right;  ///< [depth, out.columns]
  int64_t depth = 0;
  bool bf16 = false;            ///< The type of both factors.
  Matrix out;                   ///< Of their type, or fp32.
  const float* bias = nullptr;  ///< [out.columns]; optional, and unused with `add`
  bool add = false;
};

/// out = left × right + bias, or out += left × right. An element's bits depend on neither the other rows nor the
/// threads. Returns false, having done nothing, where the processor lacks the instructions, where `out` is narrow or
/// too small to share among the threads, and for a few uncommon bf16 shapes.
bool multiply_with_avx512(const Gemm& gemm);

void dropout(Matrix x, const DropoutRows& dropout, Matrix output);

/// Rotates the first `columns` columns by the fp32 `sin_cos`, or back if `direction` is -1, and copies the rest.
void rotary_embedding(Matrix x, Matrix sin_cos, int64_t columns, float direction, Matrix output);

struct AddNorm {
  Matrix x;  ///< Overwritten with the normalised sum, which the backward pass overwrites with x's gradient.
  DropoutRows dropout;
  const float* scale = nullptr;
  float* inverse_deviations = nullptr;  ///< [rows]
};

/// output = norm(dropout(x + bias) + residual).
void add_norm(const AddNorm& call, const float* bias, Matrix residual, const float* shift, float epsilon,
              Matrix output);

/// Writes the residual's gradient, and adds to the other three.
void add_norm_backward(const AddNorm& call, Matrix gradient, Matrix residual_gradient, float* bias_gradient,
                       float* scale_gradient, float* shift_gradient);

struct QueryKeyValue {
  Matrix query;
  Matrix key;
  Matrix value;
};

struct Attention {
  QueryKeyValue inputs;
  std::span<const AttentionSpan> spans;
  const int64_t* positions = nullptr;  ///< [query rows]
  int64_t heads = 1;
  DropoutRows dropout;
  Matrix by_distance;  ///< Always fp32; optional.
};

/// These two write only the rows that the spans cover. The backward pass computes the weights again.
void attention(const Attention& call, Matrix output);
void attention_backward(const Attention& call, Matrix gradient, const QueryKeyValue& gradients);

/// The state of a row's online softmax, over the slices of the vocabulary seen so far.
struct RunningSoftmax {
  float highest = std::numeric_limits<float>::lowest();
  float total = 0;  ///< The sum of e^(logit - highest).
  float target_logit = 0;
  int64_t likeliest = 0;
};

/// The logits of some consecutive tokens.
struct VocabularySlice {
  Matrix logits;                     ///< Always fp32.
  int64_t first_token = 0;           ///< The token of column 0.
  const int64_t* targets = nullptr;  ///< [rows]; negative for padding
};

void add_to_softmax(const VocabularySlice& slice, RunningSoftmax* rows);

/// gradient = scale * (softmax - one-hot target), and zero for padding. `rows` have seen the whole vocabulary.
void cross_entropy_backward(const VocabularySlice& slice, const RunningSoftmax* rows, float scale, Matrix gradient);

/// The same bits on any number of threads, so that workers agree on it.
double squared_norm(std::span<const float> values);

struct AdamUpdate {
  float* value = nullptr;  ///< [size], as are the next three
  float* first = nullptr;
  float* second = nullptr;
  void* bf16_copy = nullptr;  ///< bf16; optional
  int64_t size = 0;
  float* gradient = nullptr;      ///< Cleared. [size], or for a table a row for each of `ids`.
  std::span<const int64_t> ids;   ///< Ascending.
  std::span<const bool> touched;  ///< [rows], only for a table. A row that is false has moments of zero.

  float gradient_scale = 1;
  float first_gain = 0;   ///< 1 - beta1
  float second_gain = 0;  ///< 1 - beta2
  float shrink = 1;       ///< 1 - rate * decay
  float step_size = 0;    ///< rate / (1 - beta1^t)
  float root_scale = 1;   ///< 1 / sqrt(1 - beta2^t)
  float epsilon = 0;
};

void adamw(const AdamUpdate& update);

}  // namespace lockstep::cpu
