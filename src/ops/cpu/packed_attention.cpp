#include "ops/cpu/packed_attention.h"

#include <algorithm>

#include "ops/autograd.h"
#include "ops/cpu/binding.h"

namespace lockstep::cpu {
namespace {

QueryKeyValue split_heads_input(const Tensor& queries, const Tensor& packed) {
  const std::vector<Tensor> parts = packed.chunk(queries.defined() ? 2 : 3, 1);
  return {matrix(queries.defined() ? queries : parts[0]), matrix(parts[parts.size() - 2]), matrix(parts.back())};
}

Matrix fp32_table(const Tensor& table) {
  TORCH_CHECK(!table.defined() || table.scalar_type() == at::kFloat);
  return table.defined() ? matrix(table) : Matrix();
}

DistanceTables tables_of(const RelativeTables& relative) {
  return {fp32_table(relative.biases), fp32_table(relative.keys), fp32_table(relative.queries)};
}

Attention describe_attention(const Tensor& queries, const Tensor& packed, const AttentionLayout& layout,
                             const Dropout& dropout, bool portable) {
  Attention call{.inputs = split_heads_input(queries, packed),
                 .spans = layout.spans,
                 .positions = elements<int64_t>(layout.positions).data(),
                 .heads = layout.heads,
                 .dropout = rows_of(dropout, layout.positions),
                 .by_distance = fp32_table(layout.by_distance),
                 .portable = portable,
                 .window = layout.window};
  TORCH_CHECK(layout.window == 0 || !layout.by_distance.defined());
  call.scale = layout.scale_for(call.inputs.query.columns / layout.heads);
  if (const RelativeTables& relative = layout.relative; relative.defined()) {
    const int64_t reach = relative.buckets.numel() / 2;
    TORCH_CHECK(relative.origins.numel() == std::ssize(layout.spans));
    TORCH_CHECK(std::ranges::all_of(layout.spans, [&](const AttentionSpan& span) { return span.keys <= reach + 1; }));
    call.buckets = elements<int64_t>(relative.buckets).data() + reach;
    call.origins = elements<int64_t>(relative.origins).data();
    call.tables = tables_of(relative);
  }
  return call;
}

/// An uninitialised matrix, but for zeros from row `used` on.
Tensor empty_with_padding(int64_t rows, int64_t columns, int64_t used, const Tensor& like) {
  Tensor result = at::empty({rows, columns}, like.options());
  if (used < rows) result.slice(0, used).zero_();
  return result;
}

std::vector<Tensor> defined_among(std::vector<Tensor> tensors) {
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.defined(); });
  return tensors;
}

}  // namespace

Tensor packed_attention(const Tensor& queries, const Tensor& packed, const AttentionLayout& layout,
                        const Dropout& dropout, bool portable) {
  const Tensor own_queries = queries.defined() ? plain(queries) : Tensor();
  const Tensor own_packed = plain(packed);
  const Attention call = describe_attention(own_queries, own_packed, layout, dropout, portable);
  const Matrix query = call.inputs.query;
  const AttentionSpan last = layout.spans.empty() ? AttentionSpan() : layout.spans.back();
  const int64_t used_queries = last.first_query + last.queries;
  const int64_t used_keys = last.first_key + last.keys;
  TORCH_CHECK(used_queries <= query.rows && used_keys <= packed.size(0) && layout.positions.numel() == query.rows);

  Tensor output = empty_with_padding(query.rows, query.columns, used_queries, own_packed);
  attention(call, matrix(output));
  const auto backward = [=](const Tensor& gradient) {
    const Tensor for_packed = empty_with_padding(own_packed.size(0), own_packed.size(1), used_keys, gradient);
    const Tensor for_queries =
        own_queries.defined() ? empty_with_padding(query.rows, query.columns, used_queries, gradient) : Tensor();
    RelativeTables sums = layout.relative;
    for (Tensor* table : {&sums.biases, &sums.keys, &sums.queries}) {
      if (table->defined()) *table = at::zeros(table->sizes(), at::kFloat);
    }
    attention_backward(describe_attention(own_queries, own_packed, layout, dropout, portable), matrix(gradient),
                       split_heads_input(for_queries, for_packed), tables_of(sums));
    return defined_among({for_packed, for_queries, sums.biases, sums.keys, sums.queries});
  };
  const RelativeTables& relative = layout.relative;
  return with_backward(std::move(output),
                       defined_among({packed, queries, relative.biases, relative.keys, relative.queries}), backward);
}

}  // namespace lockstep::cpu
