#include <ATen/Context.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <array>
#include <map>

#include "ops/cpu/describe_gemm.h"
#include "ops/cpu/matmul.h"

namespace lockstep::cpu {
namespace {

using Memory = dnnl::memory;

/// From this many rows on, packing the right factor saves more time than it takes.
constexpr int64_t kTall = 256;

Memory::desc describe(const Tensor& matrix) {
  const auto type = matrix.scalar_type() == at::kBFloat16 ? Memory::data_type::bf16 : Memory::data_type::f32;
  return {
      {matrix.size(0), matrix.size(1)}, type, matrix.is_contiguous() ? Memory::format_tag::ab : Memory::format_tag::ba};
}

/// oneDNN reads a row-major fp32 right factor in place, and long rows then share cache sets, which can halve the
/// matmul's speed. It packs every other kind by itself.
bool gains_from_packing(const Tensor& left, const Tensor& right) {
  return right.scalar_type() == at::kFloat && right.is_contiguous() && right.size(1) >= 768 && left.size(0) >= kTall;
}

enum class Route { own_kernel, mkl, onednn };

/// oneDNN's own `sgemm` is no route: loaded beside the copy of oneDNN inside LibTorch, it finds no kernels and runs a
/// plain loop.
Route route_for(const Gemm& gemm, bool constant) {
  const int64_t rows = gemm.out.rows;
  // clang-format off
  if (rows < (constant ? kTall : 16)) return Route::onednn;      // Few rows, or a factor that it has packed already.
  if (beats_libraries(gemm))          return Route::own_kernel;  // AVX-512, no matrix unit, and columns for each thread.
  if (Processor::current().bf16)      return Route::onednn;      // It uses AMX, and AVX-512 on AMD's processors.
  if (rows >= kTall && at::hasMKL())  return Route::mkl;         // With AVX2, 90% of the peak against oneDNN's 70%.
  // clang-format on
  return Route::onednn;
}

/// Emulates bf16 on a processor without it. In fp64 the sums hardly depend on their order, so fewer weights are rounded
/// differently on another number of workers.
Tensor emulated_matmul(const Tensor& left, const Tensor& right) {
  return at::mm(left.to(at::kDouble), right.to(at::kDouble));
}

/// Chooses the route, and keeps what oneDNN has compiled and packed.
class Routes {
 public:
  /// Whether oneDNN has no fast matmul for this type on this processor.
  bool must_widen(const Tensor& factor) const { return factor.scalar_type() == at::kBFloat16 && !has_bf16_; }

  void forget_constants() { constants_.clear(); }

  void run(const Tensor& left, const Factor& factor, const Tensor& bias, const Tensor& out, bool add) {
    const Tensor& right = factor.matrix;
    const Gemm gemm = describe_gemm(left, right, bias, out, add);
    const Route route = route_for(gemm, factor.constant);
    if (route == Route::own_kernel) return multiply(gemm);
    if (route == Route::mkl) {
      if (bias.defined()) out.copy_(bias);
      out.addmm_(left, right, /*beta=*/add || bias.defined() ? 1 : 0);
      return;
    }
    const bool packed = factor.constant || gains_from_packing(left, right);
    const Key key = {left.size(0), left.size(1), right.size(1), left.element_size(),
                     (left.is_contiguous() ? 1 : 0) | (right.is_contiguous() ? 2 : 0) | (bias.defined() ? 4 : 0) |
                         (add ? 8 : 0) | (packed ? 16 : 0)};
    auto found = compiled_.find(key);
    if (found == compiled_.end()) {
      if (compiled_.size() >= kMostShapes) compiled_.clear();
      const Memory::desc layout = packed ? packed_layout(right) : describe(right);
      found = compiled_.emplace(key, compile(left, layout, bias, out, add)).first;
    }
    auto& [primitive, arguments] = found->second;
    Memory& weights = arguments[DNNL_ARG_WEIGHTS];
    const Tensor storage = factor.constant ? kept_copy(right, weights) : packed ? pack(right, weights) : right;
    weights.set_data_handle(storage.data_ptr());
    arguments[DNNL_ARG_SRC].set_data_handle(left.data_ptr());
    arguments[DNNL_ARG_DST].set_data_handle(out.data_ptr());
    if (bias.defined()) arguments[DNNL_ARG_BIAS].set_data_handle(bias.data_ptr());
    primitive.execute(stream_, arguments);
    stream_.wait();
  }

 private:
  static constexpr size_t kMostShapes = 1024;
  using Key = std::array<int64_t, 5>;

  struct Compiled {
    dnnl::matmul primitive;
    std::unordered_map<int, Memory> arguments;
  };

  struct Constant {
    Tensor original;  ///< Held so that its address, the cache's key, is not reused.
    Tensor packed;
  };

  /// What oneDNN prefers for a tall left factor. It serves any other too, so one copy is enough.
  Memory::desc packed_layout(const Tensor& right) const {
    constexpr int64_t kRows = 512;
    const Memory::data_type type = describe(right).get_data_type();
    const dnnl::matmul::primitive_desc primitive(engine_, {{kRows, right.size(0)}, type, Memory::format_tag::ab},
                                                 {{right.size(0), right.size(1)}, type, Memory::format_tag::any},
                                                 {{kRows, right.size(1)}, type, Memory::format_tag::ab});
    return primitive.weights_desc();
  }

  /// Points `target` at a new copy of `right`.
  Tensor pack(const Tensor& right, Memory& target) {
    Tensor storage = at::empty({static_cast<int64_t>(target.get_desc().get_size())}, at::kByte);
    target.set_data_handle(storage.data_ptr());
    Memory source(describe(right), engine_, right.data_ptr());
    dnnl::reorder(source, target).execute(stream_, source, target);
    return storage;
  }

  Tensor kept_copy(const Tensor& right, Memory& target) {
    const auto address = reinterpret_cast<int64_t>(right.data_ptr());
    Constant& constant = constants_[{address, right.size(0), right.size(1), right.stride(0), right.element_size()}];
    if (!constant.packed.defined()) constant = {right, pack(right, target)};
    return constant.packed;
  }

  Compiled compile(const Tensor& left, const Memory::desc& right, const Tensor& bias, const Tensor& out,
                   bool add) const {
    dnnl::primitive_attr attributes;
    if (add) {
      dnnl::post_ops after;
      after.append_sum();
      attributes.set_post_ops(after);
    }
    const Memory::desc bias_layout = bias.defined() ? describe(bias.unsqueeze(0)) : Memory::desc();
    Compiled compiled{dnnl::matmul({engine_, describe(left), right, bias_layout, describe(out), attributes})};
    compiled.arguments[DNNL_ARG_SRC] = Memory(describe(left), engine_, DNNL_MEMORY_NONE);
    compiled.arguments[DNNL_ARG_WEIGHTS] = Memory(right, engine_, DNNL_MEMORY_NONE);
    compiled.arguments[DNNL_ARG_DST] = Memory(describe(out), engine_, DNNL_MEMORY_NONE);
    if (bias.defined()) compiled.arguments[DNNL_ARG_BIAS] = Memory(bias_layout, engine_, DNNL_MEMORY_NONE);
    return compiled;
  }

  bool has_bf16_ = Processor::current().bf16;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<Key, Compiled> compiled_;
  std::map<Key, Constant> constants_;
};

class QuickestMatmul : public Matmul {
 public:
  Tensor multiply(const Tensor& left, const Factor& right, const Tensor& bias) override {
    if (routes_.must_widen(left)) {
      const Tensor sums = emulated_matmul(left, right.matrix);
      return (bias.defined() ? sums + bias : sums).to(left.scalar_type());
    }
    Tensor out = at::empty({left.size(0), right.matrix.size(1)}, left.options());
    if (out.numel() > 0) routes_.run(left, right, bias, out, false);
    return out;
  }

  void accumulate(const Tensor& left, const Factor& right, const Tensor& sums) override {
    if (routes_.must_widen(left)) {
      sums.add_(emulated_matmul(left, right.matrix));
    } else if (left.numel() > 0) {
      routes_.run(left, right, {}, sums, true);
    }
  }

  void accumulate_weight_gradient(const Tensor& gradient, const Tensor& input, const Summation& summation,
                                  const Tensor& sums) override {
    TORCH_CHECK(summation.grid == nullptr);
    forget_constants();  // Weights packed before training began are now stale.
    accumulate(gradient.t(), {input}, sums);
  }

  void forget_constants() override { routes_.forget_constants(); }

 private:
  Routes routes_;
};

}  // namespace

std::unique_ptr<Matmul> make_quickest_matmul() { return std::make_unique<QuickestMatmul>(); }

}  // namespace lockstep::cpu
