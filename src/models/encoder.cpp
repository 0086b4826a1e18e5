#include "models/encoder.h"

#include <algorithm>

#include "ops/autograd.h"
#include "ops/rows.h"

namespace lockstep {
namespace {

Dropout dropout_at(std::string_view site, int64_t depth, float rate, const Tensor& identities,
                   const std::optional<Random>& noise) {
  if (!noise) return {};
  return {rate, (*noise)("dropout")(depth)(site), identities};
}

}  // namespace

Encoder::Encoder(EncoderConfig config, Weights& weights, bool recompute)
    : config_(std::move(config)), compute_(weights.compute()), recompute_(recompute) {
  const int64_t width = config_.width;
  const Initializer initial = normal_values(config_.initial_deviation);
  const auto table = [&](std::string_view name, int64_t rows) {
    return &weights.add({fmt::format("bert.embeddings.{}.weight", name)}, {rows, width}, initial, IfMissing::refuse);
  };
  const auto linear = [&](const std::vector<std::string>& names, int64_t inputs, int64_t outputs) {
    return weights.linear(names, inputs, outputs, initial, IfMissing::refuse);
  };
  const auto norm = [&](const std::string& name) {
    return weights.norm(name + ".LayerNorm", width, config_.norm_epsilon, IfMissing::refuse);
  };

  words_ = table("word_embeddings", config_.vocabulary);
  words_->by_rows = true;
  positions_ = table("position_embeddings", config_.positions);
  segments_ = table("token_type_embeddings", config_.segments);
  embedding_norm_ = norm("bert.embeddings");
  for (int64_t depth = 0; depth < config_.layers; ++depth) {
    const std::string layer = fmt::format("bert.encoder.layer.{}.", depth);
    const std::string self = layer + "attention.self.";
    layers_.push_back({.query_key_value = linear({self + "query", self + "key", self + "value"}, width, width),
                       .attention_output = linear({layer + "attention.output.dense"}, width, width),
                       .attention_norm = norm(layer + "attention.output"),
                       .inner = linear({layer + "intermediate.dense"}, width, config_.inner_width),
                       .output = linear({layer + "output.dense"}, config_.inner_width, width),
                       .output_norm = norm(layer + "output")});
  }
}

Encoded Encoder::forward(const PackedTokens& tokens, const std::optional<Random>& noise) const {
  const Queries all = all_queries(tokens);
  return run(tokens, noise, all, all, tokens.rows());
}

Encoded Encoder::forward(const PackedTokens& tokens, const std::optional<Random>& noise,
                         const std::vector<int64_t>& rows) const {
  return run(tokens, noise, all_queries(tokens), some_queries(tokens, rows), std::ssize(rows));
}

Tensor Encoder::extend(const PackedTokens& tokens, KeyValueCache& cache) const {
  const PackedTokens placed = cache.admit(tokens);
  const Queries all = all_queries(placed);
  const Queries last = some_queries(placed, placed.last_rows());
  Tensor x = embed(placed, all, std::nullopt);
  for (int64_t depth = 0; depth < config_.layers; ++depth) {
    x = run_layer(depth, x, depth + 1 < config_.layers ? all : last, std::nullopt, &cache);
  }
  return x.narrow(0, 0, std::ssize(placed.sequences));
}

Encoded Encoder::run(const PackedTokens& tokens, const std::optional<Random>& noise, const Queries& all,
                     const Queries& last, int64_t count) const {
  Tensor x = embed(tokens, all, noise);
  for (int64_t depth = 0; depth < config_.layers; ++depth) {
    const Queries& queries = depth + 1 < config_.layers ? all : last;
    if (recompute_) {
      x = recomputed(x, layers_[depth].values(), [this, depth, queries, noise](const Tensor& input) {
        return run_layer(depth, input, queries, noise);
      });
    } else {
      x = run_layer(depth, x, queries, noise);
    }
  }
  return {x.narrow(0, 0, count),
          dropout_at("head", 0, config_.head_dropout, last.identities.narrow(0, 0, count), noise)};
}

Tensor Encoder::embed(const PackedTokens& tokens, const Queries& all, const std::optional<Random>& noise) const {
  const Tensor sum = lookup(*words_, padded(tokens.ids)) + lookup(*segments_, padded(tokens.segments)) +
                     lookup(*positions_, all.layout.positions);
  const Norm& norm = embedding_norm_;
  const Tensor normal = at::layer_norm(sum, {config_.width}, norm.scale->value, norm.shift->value, norm.epsilon);
  return compute_.operations->dropout(normal.to(compute_.precision),
                                      dropout_at("embedding", 0, config_.hidden_dropout, all.identities, noise));
}

Tensor Encoder::run_layer(int64_t depth, const Tensor& x, const Queries& queries, const std::optional<Random>& noise,
                          KeyValueCache* cache) const {
  Operations& operations = *compute_.operations;
  const Layer& layer = layers_[depth];
  const auto dropout = [&](std::string_view site, float rate) {
    return dropout_at(site, depth, rate, queries.identities, noise);
  };

  const bool some = queries.rows.defined();
  const int64_t width = config_.width;
  const Tensor input = some ? x.index_select(0, queries.rows) : x;
  const bool apart = some || cache != nullptr;  // The queries are not of the same rows as the keys.
  const Tensor query = apart ? operations.linear(input, layer.query_key_value.outputs(0, width)) : Tensor();
  Tensor packed = operations.linear(x, apart ? layer.query_key_value.outputs(width, 2 * width) : layer.query_key_value);
  if (cache != nullptr) packed = cache->store(depth, packed);

  const Tensor context =
      operations.attention(query, packed, queries.layout, dropout("weights", config_.attention_dropout));
  const Tensor attended = operations.linear_add_norm(
      context, layer.attention_output, dropout("attended", config_.hidden_dropout), input, layer.attention_norm);
  return operations.linear_add_norm(activated(attended, layer.inner), layer.output,
                                    dropout("output", config_.hidden_dropout), attended, layer.output_norm);
}

Tensor Encoder::activated(const Tensor& x, const Linear& dense) const {
  if (config_.activation == Activation::gelu) return compute_.operations->linear_gelu(x, dense);
  const Tensor projected = compute_.operations->linear(x, dense);
  return config_.activation == Activation::relu ? projected.relu() : at::gelu(projected, "tanh");
}

Encoder::Queries Encoder::all_queries(const PackedTokens& tokens) const {
  return {{tokens.sequences, padded(tokens.positions), config_.heads}, padded(tokens.identities)};
}

Encoder::Queries Encoder::some_queries(const PackedTokens& tokens, const std::vector<int64_t>& rows) const {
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
  return {{std::move(spans), of_rows(tokens.positions), config_.heads}, of_rows(tokens.identities), padded(rows)};
}

/// Nothing attends to a filler row and no head reads one, so it changes no output and gets a gradient of zero.
Tensor Encoder::padded(std::vector<int64_t> values) const {
  values.resize(round_rows(std::ssize(values)));
  return compute_.tensor(values);
}

std::vector<Tensor> Encoder::Layer::values() const {
  std::vector<Tensor> all;
  for (const Linear& dense : {query_key_value, attention_output, inner, output}) {
    all.insert(all.end(), {dense.weight->value, dense.bias->value});
  }
  for (const Norm& norm : {attention_norm, output_norm}) all.insert(all.end(), {norm.scale->value, norm.shift->value});
  return all;
}

}  // namespace lockstep
