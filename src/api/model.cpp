#include "lockstep/model.h"

#include <ATen/Parallel.h>
#include <omp.h>

#include <cmath>
#include <mutex>
#include <numeric>

#include "api/loaded_model.h"
#include "commands/device.h"
#include "models/text_model.h"
#include "tasks/common/text_input.h"
#include "tasks/custom/tokens.h"

namespace lockstep {
namespace {

/// Sets the calling thread up to compute, and afterwards leaves it as it was: the caller may use LibTorch too.
class BorrowedThread {
 public:
  explicit BorrowedThread(int threads) { omp_set_num_threads(threads); }
  ~BorrowedThread() { omp_set_num_threads(threads_before_); }
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;

 private:
  int threads_before_ = at::get_num_threads();  // The first call on a thread also sets its count.
  at::NoGradGuard no_gradient_;
  c10::impl::ExcludeDispatchKeyGuard no_autocast_{c10::autocast_dispatch_keyset};
};

/// Loading sets LibTorch's number of threads for the whole process.
class ThreadCountKeeper {
 public:
  ThreadCountKeeper() = default;
  ~ThreadCountKeeper() { at::set_num_threads(threads_); }
  ThreadCountKeeper(const ThreadCountKeeper&) = delete;
  ThreadCountKeeper& operator=(const ThreadCountKeeper&) = delete;

 private:
  int threads_ = at::get_num_threads();
};

template <typename Work>
auto with_our_errors(const Work& work) {
  try {
    return work();
  } catch (const c10::Error& error) {
    throw explain(error);
  }
}

std::vector<Query> accept_all(const Predictor& predictor, const std::vector<Json>& inputs) {
  std::vector<Query> queries;
  queries.reserve(inputs.size());
  for (const Json& input : inputs) {
    try {
      queries.push_back({std::ssize(queries), predictor.accept(input).input});
    } catch (const InputError& error) {
      reject("input {}: {}", queries.size(), error.what());
    }
  }
  return queries;
}

InputSize size_for(const Predictor& predictor, const Json& input) {
  const Accepted accepted = predictor.accept(input);
  return {accepted.tokens, accepted.truncated};
}

std::vector<float> flattened(const Json& numbers) {
  if (!numbers[0].is_array()) return numbers.get<std::vector<float>>();
  std::vector<float> all;
  for (const Json& row : numbers) all.insert(all.end(), row.begin(), row.end());
  return all;
}

void scale_to_length_one(std::span<float> vector) {
  const double length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (float& value : vector) value = static_cast<float>(value / std::max(length, 1e-12));
}

}  // namespace

class Model::State : public LoadedModel {
 public:
  explicit State(LoadedModel loaded) : LoadedModel(std::move(loaded)) {}

  Predictor& head() const {
    if (!predictor) throw InputError(headless);
    return *predictor;
  }

  /// In the batches that the commands would make, so that the numbers are the same to the last bit.
  void answer_all(Predictor& answerer, const std::vector<Json>& inputs, const OnProgress& on_progress,
                  const std::function<void(Json&)>& take) {
    const std::vector<Query> queries = accept_all(answerer, inputs);
    for (int64_t done = 0; done < std::ssize(queries);) {
      const auto batch = std::span(queries).subspan(done, std::min(info.batch_size, std::ssize(queries) - done));
      for (Json& each : answer(answerer, batch)) take(each);
      done += std::ssize(batch);
      if (on_progress) on_progress(done);
    }
  }

 private:
  std::vector<Json> answer(Predictor& answerer, std::span<const Query> batch) {
    const std::scoped_lock lock(turn_);
    const BorrowedThread thread(threads);
    return with_our_errors([&] { return answerer.answer(batch); });
  }

  std::mutex turn_;
};

Model::Model(const std::string& name, const Options& options) {
  const ThreadCountKeeper keeper;
  state_ = std::make_shared<State>(with_our_errors([&] { return LoadedModel::open(name, options); }));
}

const ModelInfo& Model::info() const { return state_->info; }

std::vector<Json> Model::predict(const std::vector<Json>& inputs, const OnProgress& on_progress) const {
  std::vector<Json> answers;
  state_->answer_all(state_->head(), inputs, on_progress, [&](Json& answer) { answers.push_back(std::move(answer)); });
  return answers;
}

std::vector<std::vector<float>> Model::embed(const std::vector<Json>& inputs, std::optional<bool> normalize,
                                             const OnProgress& on_progress) const {
  std::vector<std::vector<float>> vectors;
  state_->answer_all(*state_->embedder, inputs, on_progress, [&](Json& answer) {
    vectors.push_back(flattened(answer["embedding"]));
    if (!normalize.value_or(info().normalizes)) return;
    for (std::span<float> rest = vectors.back(); !rest.empty(); rest = rest.subspan(info().width))
      scale_to_length_one(rest.first(info().width));
  });
  return vectors;
}

std::vector<std::vector<Token>> Model::tokenize(const std::vector<Json>& inputs) const {
  const TextModel* text = state_->embedder->traits().text;
  if (text == nullptr) reject("a {} model has no tokenizer", info().task);
  const Tokenizer& tokenizer = text->files.tokenizer;
  const EncodeOptions options{.max_length = state_->given_length, .offsets = true};
  std::vector<std::vector<Token>> all;
  all.reserve(inputs.size());
  for (const Query& query : accept_all(*state_->embedder, inputs)) {
    all.push_back(tokens_of(encode_texts(query.input, tokenizer, options), tokenizer));
  }
  return all;
}

InputSize Model::check_for_predict(const Json& input) const { return size_for(state_->head(), input); }

InputSize Model::check_for_embed(const Json& input) const { return size_for(*state_->embedder, input); }

}  // namespace lockstep
