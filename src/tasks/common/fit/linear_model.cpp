#include "tasks/common/fit/linear_model.h"

#include <torch/optim/lbfgs.h>

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "ops/cpu/kernels/parallel.h"
#include "ops/cpu/matmul.h"

namespace lockstep {
namespace {

constexpr int64_t kFolds = 5;
/// Enough held-out examples to choose a penalty by, so that large data needs only one of the folds.
constexpr int64_t kEnoughHeldOut = 2000;
/// The prior variance of a weight, on features whose variances add up to 1. It is scikit-learn's C.
constexpr std::array kPriorVariances = {0.1, 0.4, 1.6, 6.4, 25.0, 100.0, 400.0, 1600.0};
constexpr double kBiasPriorVariance = 100;

/// The losses of some logits, [examples], and their slopes, [examples, outputs].
struct Losses {
  Tensor values;
  Tensor slopes;
};

/// The problem on its features' principal axes. There the Hessian is nearly diagonal, so scaling each axis lets L-BFGS
/// converge in tens of iterations rather than hundreds. The products are our own, so the fit is the same on any
/// threads.
class Solver {
 public:
  explicit Solver(const LinearProblem& problem)
      : kind_(problem.kind),
        truth_(problem.truth.to(at::kFloat)),
        given_(problem.given_logits),
        is_free_(problem.is_free.to(at::kDouble).unsqueeze(1)) {
    if (problem.positive_weights.defined()) emphasis_ = ((problem.positive_weights - 1) * truth_) + 1;
    centre_ = problem.features.mean(0, false, at::kDouble);
    const Tensor centred = problem.features - centre_.to(at::kFloat);
    const auto [variances, axes] = at::linalg_eigh(product(centred.t(), centred).to(at::kDouble) / centred.size(0));
    const double total = std::max(variances.sum().item<double>(), 1e-6);
    axes_ = axes / std::sqrt(total);
    inputs_ = at::constant_pad_nd(product(centred, axes_.to(at::kFloat).contiguous()), {0, 1},
                                  1);  // The last column is the bias's.
    variances_ = at::constant_pad_nd(variances.clamp_min(0) / total, {0, 1}, 1);
  }

  Tensor zero_model() const { return at::zeros({truth_.size(1), inputs_.size(1)}, at::kDouble); }

  /// The sum of the losses under `weights`.
  double loss(const Tensor& model, const Tensor& weights) const {
    return (losses(model).values * weights).sum().item<double>();
  }

  /// Goes on from `start`. An example of weight 0 is left out.
  Tensor solve(const Tensor& start, const Tensor& weights, double prior_variance) const {
    const double total = weights.sum().item<double>();
    const Tensor shares = weights / total;
    Tensor penalties = at::full_like(variances_, 1 / (prior_variance * total));
    penalties[-1] = 1 / (kBiasPriorVariance * total);
    const Tensor scales = ((variances_ * curvature(start, shares)) + penalties).rsqrt() * is_free_;

    const Tensor step = at::zeros_like(start).requires_grad_();
    const auto options =
        torch::optim::LBFGSOptions().max_iter(60).history_size(10).tolerance_change(1e-5).line_search_fn(
            "strong_wolfe");
    torch::optim::LBFGS({step}, options).step([&] {
      const at::NoGradGuard no_gradient;
      const Tensor model = start + (step * scales);
      const auto [values, slopes] = losses(model);
      const Tensor gradient = product(slopes.mul_(shares.to(at::kFloat).unsqueeze(1)).t(), inputs_);
      step.mutable_grad() = (gradient + (model * penalties)) * scales;
      return (values * shares).sum() + ((model.square() * penalties).sum() / 2);
    });
    return start + (step.detach() * scales);
  }

  LinearModel on_features(const Tensor& model) const {
    const Tensor weight = model.slice(1, 0, -1).mm(axes_.t());
    return {weight.to(at::kFloat), (model.select(1, -1) - weight.mv(centre_)).to(at::kFloat)};
  }

 private:
  Tensor product(const Tensor& left, const Tensor& right) const { return matmul_->multiply(left, {right}); }

  Losses losses(const Tensor& model) const {
    const Tensor logits = product(inputs_, model.to(at::kFloat).t()).add_(given_);
    if (kind_ == Labels::Kind::regression) return {(logits - truth_).square().sum(1) / 2, logits - truth_};
    if (kind_ == Labels::Kind::classes) {
      const Tensor logarithms = logits.log_softmax(1);
      return {-(logarithms * truth_).sum(1), logits.softmax(1).sub_(truth_)};
    }
    const Tensor values = at::binary_cross_entropy_with_logits(logits, truth_, emphasis_, {}, at::Reduction::None);
    const Tensor slopes = logits.sigmoid() - truth_;
    return {values.sum(1), emphasis_.defined() ? slopes * emphasis_ : slopes};
  }

  /// The loss's mean second derivative by a logit. For a probability p that is p (1 - p), and the slope is p or p - 1.
  double curvature(const Tensor& model, const Tensor& shares) const {
    if (kind_ == Labels::Kind::regression) return 1;
    const Tensor errors = emphasis_.defined() ? losses(model).slopes.abs() / emphasis_ : losses(model).slopes.abs();
    return ((errors * (1 - errors)).mean(1) * shares).sum().item<double>();
  }

  std::unique_ptr<cpu::Matmul> matmul_ = cpu::make_exact_matmul();
  Labels::Kind kind_;
  Tensor truth_;
  Tensor given_;
  Tensor is_free_;
  Tensor emphasis_;  ///< [examples, outputs]; optional
  Tensor centre_;
  Tensor axes_;
  Tensor inputs_;
  Tensor variances_;
};

/// By bisection. The mean of `weights` is 1.
double softening_for(const Solver& solver, const Tensor& model, const Tensor& weights, double mean_loss) {
  constexpr int kHalvings = 6;
  double low = 0.2;
  double high = 1;
  for (int i = 0; i < kHalvings; ++i) {
    const double middle = (low + high) / 2;
    (solver.loss(model * middle, weights) > mean_loss * static_cast<double>(weights.size(0)) ? low : high) = middle;
  }
  return high;
}

}  // namespace

LinearModel fit_linear_model(const LinearProblem& problem) {
  const cpu::SerialAten serial;
  const Solver solver(problem);
  const Tensor weights = problem.weights.to(at::kDouble) / problem.weights.mean();
  const int64_t count = weights.size(0);
  const int64_t folds = count < 2 ? 0 : std::min({kFolds, count, divide_up(kEnoughHeldOut * kFolds, count)});

  // From the strongest penalty to weaker ones, each starting where the last ended, until the held-out loss rises.
  std::vector<Tensor> models(folds, solver.zero_model());
  Tensor best_model = solver.zero_model();
  double best_variance = kPriorVariances[0];
  double best_loss = HUGE_VAL;
  for (const double variance : kPriorVariances) {
    double loss = 0;
    for (int64_t fold = 0; fold < folds; ++fold) {
      const Tensor is_held = at::arange(count).remainder(kFolds).eq(fold);
      models[fold] = solver.solve(models[fold], weights * is_held.logical_not(), variance);
      loss += solver.loss(models[fold], weights * is_held);
    }
    if (folds == 0 || loss >= best_loss) break;
    best_loss = loss;
    best_variance = variance;
    best_model = models[0];
  }
  const Tensor model = solver.solve(best_model, weights, best_variance);
  LinearModel fitted = solver.on_features(model);
  if (problem.kind == Labels::Kind::classes && folds > 0) {
    const double held_weight = (weights * at::arange(count).remainder(kFolds).lt(folds)).sum().item<double>();
    fitted.softening = softening_for(solver, model, weights, best_loss / held_weight);
  }
  return fitted;
}

}  // namespace lockstep
