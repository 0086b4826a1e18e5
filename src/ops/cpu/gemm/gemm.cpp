// GEMM: how the work is cut into passes along the depth, blocks of columns and tiles. A thread that runs out of work
// steals rows from a slower one.
#include "ops/cpu/gemm/gemm.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "base/numbers.h"
#include "ops/cpu/kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/gemm/gemm.cpp"
#include <hwy/foreach_target.h>

// Highway needs these after foreach_target.h.
#include "ops/cpu/gemm/int16-inl.h"
#include "ops/cpu/gemm/int8-inl.h"
#include "ops/cpu/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

/// The words of a pass, so that a tile's rows of the left factor stay in the first-level cache.
constexpr int64_t kMostDepth = 1024;
/// A longer chunk gives a term for each so many of its rows.
constexpr int64_t kLongestTerm = 512;
constexpr size_t kMostRuns = 8;

/// A GEMM over a depth small enough for one strip to stay in cache: one run, or with a grid, one for each term.
template <typename Tile>
class Pass {
 public:
  using Packer = Tile::Packer;

  /// `kept` is this pass's part of the Gemm's PackedFactor, if it has one.
  Pass(const Gemm& gemm, std::span<const Run> runs, float* kept)
      : gemm_(gemm),
        runs_(runs),
        words_(runs.back().word + runs.back().words),
        right_(kept),
        is_packed_(kept != nullptr && gemm.packed->filled) {}

  void run() {
    constexpr int64_t kSmallJob = 1 << 16;
    left_ = Packer::pack_left(gemm_, runs_, words_);
    const int64_t threads = gemm_.out.rows * gemm_.out.columns * words_ < kSmallJob ? 1 : thread_count();
    const int64_t strips = divide_up(gemm_.out.columns, kStrip);
    const int64_t widest = std::clamp<int64_t>(Tile::kBlockWords / (words_ * kStrip), 1, Tile::kBlockColumns / kStrip);
    const int64_t count = std::min(strips, divide_up(strips, widest * threads) * threads);
    if (count < threads && !is_packed_) pack_right_together();
    std::vector<Block> blocks(count);
    for (int64_t i = 0; i < count; ++i) {
      blocks[i].first = strips * i / count * kStrip;
      blocks[i].end = std::min(gemm_.out.columns, strips * (i + 1) / count * kStrip);
    }
    std::atomic<int64_t> started = 0;
    parallel_items(threads, [&](int64_t thread) HWY_ATTR {
      const Tile tile(gemm_.unit);
      for (int64_t i = 0; (i = started++) < count;) {
        blocks[i].strips = packed_right(blocks[i].first, blocks[i].end);
        blocks[i].strips.notify_all();
        multiply_block(tile, blocks[i]);
      }
      // Steal rows. Once every block is started nobody packs again, so an unfinished block's packed strips stay valid.
      for (int64_t i = 0; i < count; ++i) multiply_block(tile, blocks[(thread + i) % count]);
    });
  }

 private:
  static constexpr int64_t kRows = Tile::kRows;
  static constexpr int64_t kStrip = Tile::kStrip;
  /// The rows that a thread claims at once.
  static constexpr int64_t kClaim = std::max<int64_t>(16, kRows);

  /// Some columns of `out`. One thread packs them, and any may claim rows.
  struct alignas(HWY_ALIGNMENT) Block {
    int64_t first = 0;
    int64_t end = 0;
    std::atomic<const float*> strips = nullptr;
    std::atomic<int64_t> next_row = 0;
  };

  /// For when there are more threads than blocks, and most would wait for the others to pack.
  void pack_right_together() {
    thread_local hwy::AlignedVector<float> room;
    if (right_ == nullptr) right_ = grown(room, (gemm_.out.columns + kStrip) * words_);
    const int64_t vectors = divide_up(gemm_.out.columns, kLanes);
    parallel_ranges(vectors * std::ssize(runs_), kLanes * runs_[0].count, [&](int64_t begin, int64_t end) HWY_ATTR {
      for (int64_t i = begin; i < end; ++i) {
        const Run& run = runs_[i / vectors];
        const int64_t first = i % vectors * kLanes;
        Packer::pack_right(gemm_, run, first, std::min(kLanes, gemm_.out.columns - first),
                           {Strips<kStrip>{right_, words_}.at(run.word, first), words_});
      }
    });
    is_packed_ = true;
  }

  /// Columns [first, end) of the right factor, strip by strip.
  const float* packed_right(int64_t first, int64_t end) const {
    thread_local hwy::AlignedVector<float> room;
    float* strips = right_ != nullptr ? right_ + (first * words_) : grown(room, (end - first + kStrip) * words_);
    if (is_packed_) return strips;
    for (const Run& run : runs_)
      Packer::pack_right(gemm_, run, first, end - first, {strips + (run.word * kStrip), words_});
    return strips;
  }

  void multiply_block(const Tile& tile, Block& block) const {
    block.strips.wait(nullptr);
    const float* strips = block.strips;
    const int64_t rows = gemm_.out.rows;
    for (int64_t claimed = 0; (claimed = block.next_row.fetch_add(kClaim)) < rows;) {
      for (int64_t row = claimed; row < std::min(rows, claimed + kClaim); row += kRows) {
        const LeftTile left = Tile::prepare(left_.tile(row, std::min(kRows, rows - row)), runs_[0].count);
        for (int64_t column = block.first; column < block.end; column += kStrip)
          multiply_tile(tile, left, strips + ((column - block.first) * words_), row, column);
      }
    }
  }

  void multiply_tile(const Tile& tile, const LeftTile& left, const float* strip, int64_t row, int64_t column) const {
    const Matrix out = gemm_.out;
    const int64_t columns = std::min(kStrip, out.columns - column);
    const int64_t size = gemm_.grid != nullptr ? 8 : out.bf16 ? 2 : 4;
    char* corner = static_cast<char*>(out.data) + (((row * out.stride) + column) * size);
    OutputFetcher fetcher{corner, out.stride * size, columns * size, left.rows};
    alignas(64) float sums[kMostRuns][kRows * kStrip];
    for (size_t i = 0; i < runs_.size(); ++i) {
      const Run& run = runs_[i];
      tile.multiply({left.data + (run.word * kRows * sizeof(float)), left.row_bytes, left.rows},
                    strip + (run.word * kStrip), run.words, columns, fetcher, sums[i]);
    }
    if (gemm_.grid != nullptr) return add_terms(sums[0], left.rows, columns, reinterpret_cast<double*>(corner));
    const float* bias = gemm_.bias != nullptr ? gemm_.bias + column : nullptr;
    if (out.bf16) return write(sums[0], left.rows, columns, bias, reinterpret_cast<Bf16*>(corner));
    write(sums[0], left.rows, columns, bias, reinterpret_cast<float*>(corner));
  }

  template <typename Out>
  void write(const float* sums, int64_t rows, int64_t columns, const float* bias, Out* corner) const {
    const bool add = gemm_.add || runs_[0].first > 0;
    const int64_t stride = gemm_.out.stride;
    for_lanes(columns, [&](int64_t at, auto count) HWY_ATTR {
      const Vector first = bias != nullptr ? load(bias + at, count) : splat(0);
      for (int64_t row = 0; row < rows; ++row) {
        Out* to = corner + (row * stride) + at;
        Tile::write(hn::Add(add ? load(to, count) : first, load(sums + (row * kStrip) + at)), to, count);
      }
    });
  }

  void add_terms(const float* terms, int64_t rows, int64_t columns, double* corner) const {
    const Grid grid = *gemm_.grid;
    const int64_t stride = gemm_.out.stride;
    const int64_t runs = std::ssize(runs_);
    for (int64_t row = 0; row < rows; ++row) {
      for_lanes(columns, [&](int64_t at, auto count) HWY_ATTR {
        const float* first = terms + (row * kStrip) + at;
        GridSum sum(grid, load(first));
        for (int64_t run = 1; run < runs; ++run) sum.add(load(first + (run * kRows * kStrip)));
        sum.add_to(corner + (row * stride) + at, count);
      });
    }
  }

  const Gemm& gemm_;
  std::span<const Run> runs_;
  int64_t words_;
  float* right_;  ///< Room for all of the right factor. Without it, each thread packs into its own.
  bool is_packed_;
  LeftFactor left_;
};

template <typename Tile>
int64_t words_for(int64_t elements) {
  return Tile::kHeaderWords + (divide_up(elements, Tile::kStepElements) * Tile::kStep);
}

template <typename Tile>
void multiply_by_chunks(const Gemm& gemm) {
  std::vector<Run> runs;
  const auto flush = [&] {
    if (!runs.empty()) Pass<Tile>(gemm, runs, nullptr).run();
    runs.clear();
  };
  const auto taken = [&] { return runs.empty() ? 0 : runs.back().word + runs.back().words; };
  for (int64_t first = 0; const int64_t end : gemm.chunks.empty() ? std::span(&gemm.depth, 1) : gemm.chunks) {
    for (; first < end; first = std::min(end, first + kLongestTerm)) {
      const int64_t count = std::min(kLongestTerm, end - first);
      if (runs.size() == kMostRuns || taken() + words_for<Tile>(count) > kMostDepth) flush();
      runs.push_back({first, count, taken(), words_for<Tile>(count)});
    }
  }
  flush();
}

template <typename Tile>
void multiply_with(const Gemm& gemm) {
  if (gemm.grid != nullptr) return multiply_by_chunks<Tile>(gemm);
  constexpr int64_t kInStep = Tile::kStepElements;
  const int64_t steps = divide_up(gemm.depth, kInStep);
  // Sums that are kept in bf16 must be rounded only once.
  const int64_t passes = gemm.out.bf16 ? 1 : divide_up(steps * Tile::kStep, kMostDepth);
  float* kept = gemm.packed != nullptr ? gemm.packed->words : nullptr;
  for (int64_t pass = 0; pass < passes; ++pass) {
    const int64_t first = steps * pass / passes * kInStep;
    const int64_t count = std::min(gemm.depth, steps * (pass + 1) / passes * kInStep) - first;
    const Run run{first, count, 0, words_for<Tile>(count)};
    Pass<Tile>(gemm, {&run, 1}, kept).run();
    if (kept != nullptr) kept += divide_up(gemm.out.columns, Tile::kStrip) * Tile::kStrip * run.words;
  }
  if (kept != nullptr) gemm.packed->filled = true;
}

}  // namespace

void run_gemm(const Gemm& gemm) {
#if HWY_ARCH_X86_64 && HWY_MAX_BYTES == 64
  if (gemm.unit == GemmUnit::bf16_amx) return multiply_with<AmxTile>(gemm);
  if (gemm.unit == GemmUnit::bf16_avx512) return multiply_with<VectorTile<Bf16>>(gemm);
#endif
  if (gemm.unit >= GemmUnit::int8) return multiply_with<Int8Tile>(gemm);
  if (gemm.unit >= GemmUnit::int16) return multiply_with<Int16Tile>(gemm);
  HWY_ASSERT(gemm.unit == GemmUnit::fp32);
  multiply_with<VectorTile<float>>(gemm);
}

bool is_quickest(const Gemm& gemm) {
  using Tile = VectorTile<float>;
  const int64_t strips = gemm.out.columns / Tile::kStrip;
  const int64_t shares = strips * divide_up(gemm.out.rows, 256);
  if (!HWY_ARCH_X86 || kLanes < 16 || gemm.depth == 0 || strips < 2 || shares < thread_count()) return false;
  if (gemm.unit == GemmUnit::fp32) return true;
  const bool along_depth = gemm.left.column_step == 1 || gemm.right.column_step != 1;
  const bool fits_cache = !gemm.out.bf16 || divide_up(gemm.depth, 2) * Tile::kStrip <= Tile::kBlockWords;
  return HWY_NATIVE_DOT_BF16 && gemm.unit == GemmUnit::bf16_avx512 && fits_cache &&
         (gemm.depth % 2 == 0 || !along_depth);
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(run_gemm);
HWY_EXPORT(is_quickest);

void multiply(const Gemm& gemm) { HWY_DYNAMIC_DISPATCH(run_gemm)(gemm); }

int64_t packed_words(const Gemm& gemm) {
  constexpr int64_t kWidestStrip = 48;
  constexpr int64_t kLongestStep = 16;
  const int64_t words = divide_up(gemm.depth, gemm.unit == GemmUnit::fp32 ? 1 : gemm.unit < GemmUnit::int8 ? 2 : 4);
  const int64_t headers = gemm.unit < GemmUnit::int16 ? 0 : (words / kLongestStep) + kLongestStep;
  return (gemm.out.columns + kWidestStrip) * (words + headers + kLongestStep);
}

bool beats_libraries(const Gemm& gemm) { return HWY_DYNAMIC_DISPATCH(is_quickest)(gemm); }

}  // namespace lockstep::cpu
#endif
