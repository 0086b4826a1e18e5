#pragma once

#include <ATen/ATen.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lockstep/model.h"

// A task of your own, on a text encoder. Write it as if for one device: workers, accumulation, checkpoints and the
// rest come with `run_command_line` below. Link Lockstep::task.

namespace lockstep::custom {

/// A tensor that training changes. It lives as long as the task does.
class Parameter {
 public:
  /// In fp32, on the device. Ask again in each pass, and never change it.
  const at::Tensor& value() const { return *value_; }

 private:
  friend class Setup;
  explicit Parameter(const at::Tensor& value) : value_(&value) {}

  const at::Tensor* value_;
};

struct Dense {
  Parameter weight;  ///< [outputs, inputs]
  Parameter bias;    ///< [outputs]

  at::Tensor operator()(const at::Tensor& x) const { return at::linear(x, weight.value(), bias.value()); }
};

/// A linear-chain CRF over sequences laid end to end. `emissions` is [rows, tags], and `lengths` add up to its rows.
struct Crf {
  Parameter transitions;  ///< [tags, tags]: from, to

  /// The negative log-likelihood of `tags` ([rows] int64), summed over the sequences.
  at::Tensor loss(const at::Tensor& emissions, const at::Tensor& tags, const std::vector<int64_t>& lengths) const;
  /// The tags ([rows] int64) of each sequence's best path.
  at::Tensor best_paths(const at::Tensor& emissions, const std::vector<int64_t>& lengths) const;
};

/// What a task's constructor makes its head from. A parameter is read from the model's folder if that has it, and else
/// follows from the seed and its name, so every worker holds the same. Each name is used once.
class Setup {
 public:
  class State;
  explicit Setup(State& state) : state_(state) {}
  Setup(const Setup&) = delete;
  Setup& operator=(const Setup&) = delete;

  /// Of the encoder's states.
  int64_t width() const;
  /// The value of one of the Definition's options, of its default's type. In `evaluate` and `predict` it is what
  /// training had, unless the user gives another.
  Json option(const std::string& name) const;

  /// In training, what `learn` makes of the training rows, such as the set of labels. That is saved with the model, and
  /// is what this returns in `evaluate` and `predict`. Call it before making any parameter.
  Json remember(const std::string& name, const std::function<Json(const std::vector<Json>& rows)>& learn);

  /// A new one is normal around `mean`. Only one of two dimensions or more gets weight decay.
  Parameter parameter(const std::string& name, at::IntArrayRef shape, double deviation, double mean = 0);
  Dense dense(const std::string& name, int64_t inputs, int64_t outputs);
  /// Its transitions learn at 100 times `--lr`.
  Crf crf(const std::string& name, int64_t tags);

 private:
  State& state_;
};

/// What one example should give.
struct Targets {
  /// Every example has the same names, and under each the same type and the same shape beyond the first dimension.
  std::map<std::string, at::Tensor> tensors;
  /// How many terms it adds to the loss. The trainer divides by their number in the whole update.
  int64_t terms = 1;
};

/// Some examples, encoded and laid end to end with no padding. There is at least one. Tensors are on the device.
struct Batch {
  at::Tensor states;             ///< [tokens, width] in fp32; in training, after dropout
  at::Tensor first_states;       ///< [examples, width]: those of [CLS]
  std::vector<int64_t> lengths;  ///< [examples]: the tokens of each, [CLS] and [SEP] included
  /// The examples' targets, joined along the first dimension. Empty in prediction.
  std::map<std::string, at::Tensor> targets;
};

struct Outcome {
  at::Tensor loss;                 ///< The sum over the batch, never the mean.
  std::vector<at::Tensor> counts;  ///< Single numbers that add up over examples, for `metrics`. Always as many.
};

/// A metric that can pick the best model.
struct Criterion {
  std::string name;
  bool lower_is_better = false;
};

/// A head with its loss and metrics. What it makes of an example must not depend on the rest of the batch, nor on
/// LibTorch's random numbers, and its only parameters are those from Setup. Training checks that before it starts.
class Task {
 public:
  virtual ~Task() = default;

  /// For one object of a JSON Lines file, and the tokens of its text as truncated. Whatever this throws is reported as
  /// bad input, with the file and the line.
  virtual Targets read(const Json& row, const std::vector<Token>& tokens) const = 0;
  virtual Outcome score(const Batch& batch) const = 0;
  /// An object of metrics beside `loss`, from the outcomes' counts added up over batches and workers.
  virtual Json metrics(const std::vector<double>& /*counts*/) const { return Json::object(); }
  /// Those that `--best-metric` may name beside `loss`, the default first.
  virtual std::vector<Criterion> criteria() const { return {}; }
  /// One line of `predict` for each example, whose tokens are given.
  virtual std::vector<Json> predict(const Batch& /*batch*/, const std::vector<std::vector<Token>>& /*tokens*/) const {
    throw InputError("this task does not predict");
  }
};

/// A flag of the task's own. It is in `--help`, `run.toml` and the model's folder, and a resumed run must keep its
/// value. It takes the place of any option of Lockstep's that has the same name.
struct Option {
  std::string name;    ///< Such as "slot-weight", for `--slot-weight`.
  Json default_value;  ///< Gives the type too: true or false for a switch, a whole number, a fraction or a string.
  std::string help;
};

struct Definition {
  std::string name;     ///< As in `train NAME`. The model's folder records it.
  std::string summary;  ///< For the help.
  std::function<std::unique_ptr<Task>(Setup&)> make;
  std::vector<Option> options = {};
};

/// Defines the task whose class T is constructed from a `Setup&`.
template <typename T>
Definition define(std::string name, std::string summary, std::vector<Option> options = {}) {
  return {std::move(name), std::move(summary), [](Setup& setup) { return std::make_unique<T>(setup); },
          std::move(options)};
}

/// `lockstep::run_command_line`, with `tasks` beside the built-in ones. Call it once, from `main`.
int run_command_line(const std::vector<std::string>& arguments, const std::vector<Definition>& tasks);

}  // namespace lockstep::custom
