#include <array>
#include <map>

#include "ops/cpu/describe_gemm.h"
#include "ops/cpu/matmul.h"

namespace lockstep::cpu {
namespace {

class ExactMatmul : public Matmul {
 public:
  explicit ExactMatmul(Precision precision) : precision_(precision) {}

  Tensor multiply(const Tensor& left, const Factor& right, const Tensor& bias) override {
    const Tensor out =
        at::empty({left.size(0), right.matrix.size(1)}, must_widen(left) ? at::kFloat : left.scalar_type());
    if (out.numel() > 0) run(left, right, bias, out, false);
    return out.to(left.scalar_type());
  }

  void accumulate(const Tensor& left, const Factor& right, const Tensor& sums) override {
    if (left.numel() > 0) run(left, right, {}, sums, true);
  }

  void accumulate_weight_gradient(const Tensor& gradient, const Tensor& input, const Summation& summation,
                                  const Tensor& sums) override {
    forget_constants();  // Weights packed before training began are now stale.
    if (summation.grid == nullptr) return accumulate(gradient.t(), {input}, sums);
    const Tensor left = widened(gradient);
    const Tensor right = widened(input);
    Gemm gemm = describe_gemm(left.t(), right, {}, sums, true);
    gemm.left = {left.const_data_ptr(), 1, left.size(1)};  // With one row or column, a matrix is both layouts.
    gemm.grid = summation.grid;
    gemm.chunks = summation.chunks;
    choose_integer_unit(gemm, /*forward=*/false);
    cpu::multiply(gemm);
  }

  void forget_constants() override { constants_.clear(); }

 private:
  struct Constant {
    Tensor original;  ///< Held so that its address, the cache's key, is not reused.
    Tensor words;
    PackedFactor packed;
  };

  /// Products of bf16 numbers are exact in fp32, so that emulates a processor with bf16.
  bool must_widen(const Tensor& factor) const { return is_bf16(factor) && !has_bf16_; }
  Tensor widened(const Tensor& factor) const { return must_widen(factor) ? factor.to(at::kFloat) : factor; }

  void choose_integer_unit(Gemm& gemm, bool forward) const {
    if (is_integer(precision_) && gemm.unit == GemmUnit::fp32)
      gemm.unit = gemm_unit(forward ? precision_ : Precision::int16, Processor::current());
  }

  void run(const Tensor& given, const Factor& factor, const Tensor& bias, const Tensor& out, bool add) {
    Tensor left = widened(given);
    const Tensor right = widened(factor.matrix);
    Gemm gemm = describe_gemm(left, right, bias, out, add);
    if (is_bf16(left) && gemm.left.column_step == 1 && gemm.depth % 2 == 1) {
      left = at::constant_pad_nd(left, {0, 1}).contiguous();
      gemm.left = {left.const_data_ptr(), left.size(1), 1};
    }
    choose_integer_unit(gemm, left.is_contiguous() && right.t().is_contiguous());
    if (factor.constant) gemm.packed = &room_for(factor.matrix, gemm);
    cpu::multiply(gemm);
  }

  PackedFactor& room_for(const Tensor& right, const Gemm& gemm) {
    const auto address = reinterpret_cast<int64_t>(right.data_ptr());
    Constant& constant = constants_[{address, right.size(0), right.size(1), right.stride(0), gemm.out.bf16 ? 1 : 0}];
    if (!constant.words.defined()) {
      constant = {right, at::empty({packed_words(gemm)}, at::kFloat)};
      constant.packed.words = constant.words.data_ptr<float>();
    }
    return constant.packed;
  }

  Precision precision_;
  bool has_bf16_ = Processor::current().bf16;
  std::map<std::array<int64_t, 5>, Constant> constants_;
};

}  // namespace

std::unique_ptr<Matmul> make_exact_matmul(Precision precision) { return std::make_unique<ExactMatmul>(precision); }

}  // namespace lockstep::cpu
