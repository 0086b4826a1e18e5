#include "models/transformer/encoder.h"

#include <algorithm>

#include "ops/autograd.h"
#include "ops/sinusoids.h"
#include "ops/sparse/rows.h"

namespace lockstep {
namespace {

Dropout dropout_at(std::string_view site, int64_t depth, float rate, const Tensor& identities,
                   const std::optional<Random>& dropout_rng) {
  if (!dropout_rng) return {};
  return {rate, (*dropout_rng)("dropout")(depth)(site), identities};
}

/// Nothing attends to a padding row and no head reads one, so it changes no output and gets a gradient of zero.
std::vector<int64_t> filled(std::vector<int64_t> values) {
  values.resize(round_rows(std::ssize(values)));
  return values;
}

}  // namespace

Encoder::Encoder(EncoderConfig config, Weights& weights, bool recompute)
    : config_(std::move(config)), compute_(weights.compute()), recompute_(recompute) {
  const Family& family = *config_.family;
  const int64_t width = config_.embedding_width();
  const Initializer initial = normal_values(config_.initial_deviation);
  const auto table = [&](std::string_view name, int64_t rows) {
    return &weights.add({fmt::format("bert.embeddings.{}.weight", name)}, {rows, width}, initial, IfMissing::refuse);
  };

  words_ = table("word_embeddings", config_.vocabulary);
  words_->by_rows = true;
  weights.prepare_for_matmul(*words_);
  if (family.positions == PositionScheme::learned) positions_ = table("position_embeddings", config_.positions);
  segments_ = table("token_type_embeddings", config_.segments);
  embedding_norm_ = weights.norm("bert.embeddings.LayerNorm", width, config_.norm_epsilon, IfMissing::refuse);
  if (config_.projected_from)
    projection_ = weights.linear({"bert.embeddings_project"}, width, config_.width, initial, IfMissing::refuse);
  const int64_t distinct = family.shares_layers ? 1 : config_.layers;
  layers_.reserve(distinct);
  for (int64_t depth = 0; depth < distinct; ++depth) layers_.push_back(make_layer(depth, weights));
  if (family.positions == PositionScheme::relative)
    by_distance_ = sinusoids(at::arange((2 * config_.reach) + 1, compute_.device), config_.head_width());
}

Encoder::Layer Encoder::make_layer(int64_t depth, Weights& weights) const {
  const auto linear = [&](const std::vector<std::string>& names, int64_t inputs, int64_t outputs) {
    return weights.linear(names, inputs, outputs, normal_values(config_.initial_deviation), IfMissing::refuse);
  };
  const int64_t width = config_.width;
  const auto norm = [&](const std::string& name) {
    return weights.norm(name + ".LayerNorm", width, config_.norm_epsilon, IfMissing::refuse);
  };
  const std::string layer = fmt::format("bert.encoder.layer.{}.", depth);
  const std::string self = layer + "attention.self.";
  return {.query_key_value = linear({self + "query", self + "key", self + "value"}, width, width),
          .attention_output = linear({layer + "attention.output.dense"}, width, width),
          .attention_norm = norm(layer + "attention.output"),
          .inner = linear({layer + "intermediate.dense"}, width, config_.inner_width),
          .output = linear({layer + "output.dense"}, config_.inner_width, width),
          .output_norm = norm(layer + "output")};
}

Encoded Encoder::forward(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const {
  const Queries all = all_queries(tokens);
  return run(tokens, dropout_rng, all, all, tokens.rows());
}

Encoded Encoder::forward(const PackedTokens& tokens, const std::optional<Random>& dropout_rng,
                         const std::vector<int64_t>& rows) const {
  const Queries all = all_queries(tokens);
  return run(tokens, dropout_rng, all, some_queries(tokens, all, rows), std::ssize(rows));
}

Tensor Encoder::extend(const PackedTokens& tokens, KeyValueCache& cache) const {
  const PackedTokens placed = cache.admit(tokens);
  const Queries all = all_queries(placed);
  const Queries last = some_queries(placed, all, placed.last_rows());
  Tensor x = embed(placed, all, std::nullopt);
  for (int64_t depth = 0; depth < config_.layers; ++depth) {
    x = run_layer(depth, x, depth + 1 < config_.layers ? all : last, std::nullopt, &cache);
  }
  return x.narrow(0, 0, std::ssize(placed.sequences));
}

Encoded Encoder::run(const PackedTokens& tokens, const std::optional<Random>& dropout_rng, const Queries& all,
                     const Queries& last, int64_t count) const {
  Tensor x = embed(tokens, all, dropout_rng);
  for (int64_t depth = 0; depth < config_.layers; ++depth) {
    const Queries& queries = depth + 1 < config_.layers ? all : last;
    if (recompute_) {
      x = recomputed(x, layer_at(depth).values(), [this, depth, queries, dropout_rng](const Tensor& input) {
        return run_layer(depth, input, queries, dropout_rng);
      });
    } else {
      x = run_layer(depth, x, queries, dropout_rng);
    }
  }
  return {x.narrow(0, 0, count),
          dropout_at("head", 0, config_.head_dropout, last.identities.narrow(0, 0, count), dropout_rng), last.chunks};
}

Tensor Encoder::embed(const PackedTokens& tokens, const Queries& all, const std::optional<Random>& dropout_rng) const {
  Tensor sum = lookup(*words_, filled(tokens.ids)) + lookup(*segments_, filled(tokens.segments));
  if (positions_ != nullptr) sum = sum + learned_positions(filled(tokens.positions));
  const Tensor normal = compute_.operations->layer_norm(sum, embedding_norm_, all.chunks);
  const Tensor dropped = compute_.operations->dropout(
      normal.to(compute_.precision), dropout_at("embedding", 0, config_.hidden_dropout, all.identities, dropout_rng));
  return projection_ ? compute_.operations->linear(dropped, projection_->over(all.chunks)) : dropped;
}

/// With a table p of n rows and the weight w, position t gets p[t % n] + w / (1 - w) (p[t / n] - p[0]). Within the
/// table that is exactly p[t].
Tensor Encoder::learned_positions(const std::vector<int64_t>& positions) const {
  if (!config_.hierarchical_weight) return lookup(*positions_, positions);
  const double weight = *config_.hierarchical_weight;
  std::vector<int64_t> quotients = positions;
  std::vector<int64_t> remainders = positions;
  for (int64_t& position : quotients) position /= config_.positions;
  for (int64_t& position : remainders) position %= config_.positions;
  // ATen's sum over a broadcast row, and its scaled addition, depend on how many rows there are.
  const std::vector<int64_t> zeros(compute_.exact() ? positions.size() : 1);
  const Tensor coarse = lookup(*positions_, std::move(quotients)) - lookup(*positions_, zeros);
  const Tensor fine = lookup(*positions_, std::move(remainders));
  const double factor = weight / (1 - weight);
  return compute_.exact() ? fine + (coarse * factor) : fine.add(coarse, factor);
}

Tensor Encoder::run_layer(int64_t depth, const Tensor& x, const Queries& queries,
                          const std::optional<Random>& dropout_rng, KeyValueCache* cache) const {
  Operations& operations = *compute_.operations;
  const Layer& layer = layer_at(depth);
  const auto dropout = [&](std::string_view site, float rate) {
    return dropout_at(site, depth, rate, queries.identities, dropout_rng);
  };

  const Tensor input = queries.rows.defined() ? x.index_select(0, queries.rows) : x;
  const Tensor context = attend(depth, x, input, queries, dropout("weights", config_.attention_dropout), cache);
  const Tensor attended =
      operations.linear_add_norm(context, layer.attention_output.over(queries.chunks),
                                 dropout("attended", config_.hidden_dropout), input, layer.attention_norm);
  return operations.linear_add_norm(activated(attended, layer.inner.over(queries.chunks)),
                                    layer.output.over(queries.chunks), dropout("output", config_.hidden_dropout),
                                    attended, layer.output_norm);
}

/// The queries are of `input`, which is the rows `queries` of `x`.
Tensor Encoder::attend(int64_t depth, const Tensor& x, const Tensor& input, const Queries& queries,
                       const Dropout& dropout, KeyValueCache* cache) const {
  Operations& operations = *compute_.operations;
  const Linear dense = layer_at(depth).query_key_value.over(queries.key_chunks);
  const int64_t width = config_.width;
  const auto project = [&](const Tensor& rows, const Linear& part, const Tensor& sin_cos, int64_t rotated) {
    const Tensor projected = operations.linear(rows, part);
    return sin_cos.defined() ? operations.rotary_embedding(projected, sin_cos, rotated) : projected;
  };

  if (!queries.rows.defined() && cache == nullptr)
    return operations.attention({}, project(x, dense, queries.sin_cos, 2 * width), queries.layout, dropout);
  const Tensor query = project(input, dense.outputs(0, width).over(queries.chunks), queries.sin_cos, width);
  const Tensor packed = project(x, dense.outputs(width, 2 * width), queries.key_sin_cos, width);
  return operations.attention(query, cache != nullptr ? cache->store(depth, packed) : packed, queries.layout, dropout);
}

Tensor Encoder::activated(const Tensor& x, const Linear& dense) const {
  if (config_.activation == Activation::gelu) return compute_.operations->linear_gelu(x, dense);
  if (config_.activation == Activation::relu) return compute_.operations->linear(x, dense).relu();
  return compute_.operations->linear_tanh_gelu(x, dense);
}

Encoder::Queries Encoder::all_queries(const PackedTokens& tokens) const {
  Queries all{{tokens.sequences, padded(tokens.positions), config_.heads, by_distance_}, padded(tokens.identities)};
  if (config_.family->positions == PositionScheme::rotary)
    all.sin_cos = all.key_sin_cos = sinusoids(all.layout.positions, config_.head_width());
  all.chunks = all.key_chunks = tokens.chunks;
  return all;
}

Encoder::Queries Encoder::some_queries(const PackedTokens& tokens, const Queries& all,
                                       const std::vector<int64_t>& rows) const {
  std::vector<AttentionSpan> spans = tokens.sequences;
  for (AttentionSpan& span : spans) {
    const auto first = std::ranges::lower_bound(rows, span.first_query);
    span.queries = static_cast<int32_t>(std::ranges::lower_bound(rows, span.first_query + span.queries) - first);
    span.first_query = static_cast<int32_t>(first - rows.begin());
  }
  const auto of_rows = [&](const std::vector<int64_t>& values) {
    std::vector<int64_t> chosen(rows.size());
    std::ranges::transform(rows, chosen.begin(), [&](int64_t row) { return values[row]; });
    return padded(std::move(chosen));
  };
  Queries some{{std::move(spans), of_rows(tokens.positions), config_.heads, by_distance_},
               of_rows(tokens.identities),
               padded(rows)};
  if (all.sin_cos.defined()) some.sin_cos = all.sin_cos.index_select(0, some.rows);
  some.key_sin_cos = all.sin_cos;
  some.chunks = tokens.chunks_of(rows);
  some.key_chunks = all.chunks;
  return some;
}

Tensor Encoder::padded(std::vector<int64_t> values) const { return compute_.tensor(filled(std::move(values))); }

std::vector<Tensor> Encoder::Layer::values() const {
  std::vector<Tensor> all;
  for (const Linear& dense : {query_key_value, attention_output, inner, output}) {
    all.insert(all.end(), {dense.weight->value, dense.bias->value});
  }
  for (const Norm& norm : {attention_norm, output_norm}) all.insert(all.end(), {norm.scale->value, norm.shift->value});
  return all;
}

}  // namespace lockstep
