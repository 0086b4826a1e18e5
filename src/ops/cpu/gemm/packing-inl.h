// How the GEMM's factors are laid out for its tiles. Highway includes this once for each instruction set.
//
// Depth (the K dimension) is counted in words of 32 bits. A word is one fp32 element, two of 16 bits or four of 8, and
// is copied as a float.
#if defined(LOCKSTEP_OPS_CPU_GEMM_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_GEMM_PACKING_INL_H
#undef LOCKSTEP_OPS_CPU_GEMM_PACKING_INL_H
#else
#define LOCKSTEP_OPS_CPU_GEMM_PACKING_INL_H
#endif

#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <vector>

#include "ops/cpu/gemm/gemm.h"
#include "ops/cpu/kernels/lanes-inl.h"
#include "ops/cpu/kernels/parallel.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

template <typename T>
constexpr int64_t kInWord = std::is_same_v<T, float> ? 1 : 2;

using Square = std::array<Vector, kLanes>;

inline float* grown(hwy::AlignedVector<float>& room, int64_t size) {
  if (std::ssize(room) < size) room.resize(size);
  return room.data();
}

HWY_INLINE void transpose(Square& lines) {
  HWY_UNROLL(4)
  for (int64_t span = 1; span < kLanes; span *= 2) {
    const Square before = lines;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      lines[2 * i] = hn::InterleaveWholeLower(Floats(), before[i], before[i + (kLanes / 2)]);
      lines[(2 * i) + 1] = hn::InterleaveWholeUpper(Floats(), before[i], before[i + (kLanes / 2)]);
    }
  }
}

/// A vector of words that follow each other along the depth, with zeros after `elements`.
template <typename T>
HWY_INLINE Vector words_along(const T* first, int64_t elements) {
  const hn::Repartition<T, Floats> whole;
  if (HWY_LIKELY(elements >= kLanes * kInWord<T>)) return hn::BitCast(Floats(), hn::LoadU(whole, first));
  return hn::BitCast(Floats(), hn::LoadN(whole, first, elements > 0 ? elements : 0));
}

/// A factor whose adjacent rows or columns are contiguous, and whose depth is not.
template <typename T>
struct Across {
  const T* first;
  int64_t step;   ///< Along the depth.
  int64_t depth;  ///< In elements. Those after it read as zeros.

  /// Word `k` of each of `count` rows or columns from `at`.
  template <typename Count>
  HWY_INLINE Vector words(int64_t k, int64_t at, Count count) const {
    k *= kInWord<T>;
    if (k >= depth) return splat(0);
    const Vector even = load(first + (k * step) + at, count);
    if constexpr (kInWord<T> == 1) return even;
    const Vector low = hn::BitCast(Floats(), hn::ShiftRight<16>(hn::BitCast(Words(), even)));
    return k + 1 < depth ? hn::Or(low, load(first + ((k + 1) * step) + at, count)) : low;
  }
};

/// One tile's rows of the left factor. Pass it by reference: a copy waits for the last tile's stores, which miss the
/// cache.
struct LeftTile {
  const char* data;
  int64_t row_bytes;  ///< From one row to the next; 0 where they are packed.
  int64_t rows;
};

/// The left factor as tiles read it: by rows, or packed as one tile after another.
struct LeftFactor {
  const void* data = nullptr;
  int64_t row_bytes = 0;
  bool by_tiles = false;

  LeftTile tile(int64_t row, int64_t rows) const {
    return {static_cast<const char*>(data) + (row * row_bytes), by_tiles ? 0 : row_bytes, rows};
  }
};

/// Some of the depth, summed from zero.
struct Run {
  int64_t first;  ///< In elements, as is the next.
  int64_t count;
  int64_t word;   ///< Where it starts among a pass's packed words,
  int64_t words;  ///< and how many it takes, with its header and the zeros that fill its last step.
};

/// Packed columns of the right factor: strips one after another, each [words, kStrip].
template <int64_t kStrip>
struct Strips {
  float* first;
  int64_t words;

  float* at(int64_t k, int64_t column) const {
    return first + (column / kStrip * kStrip * words) + (k * kStrip) + (column % kStrip);
  }
};

/// Room for a packed left factor, which lasts until this thread asks again.
inline float* room_for_left(int64_t rows, int64_t words) {
  constexpr int64_t kOverhang = 48;
  thread_local hwy::AlignedVector<float> room;
  return grown(room, (rows + kOverhang) * words);
}

/// Packs up to a vector of `lines`, each of `depth` contiguous elements, as `words` vectors that lie `kStrip` apart.
template <int64_t kStrip, typename T>
HWY_INLINE void transpose_lines(const T* first, int64_t line_step, int64_t lines, int64_t depth, int64_t words,
                                float* to) {
  for (int64_t k = 0; k < words; k += kLanes) {
    Square square;
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kLanes; ++i) {
      const T* from = first + (i * line_step) + (k * kInWord<T>);
      __builtin_prefetch(from + (kLanes * line_step), 0, 2);
      square[i] = i < lines ? words_along(from, depth - (k * kInWord<T>)) : splat(0);
    }
    transpose(square);
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kLanes; ++i) {
      if (k + i < words) store(square[i], to + ((k + i) * kStrip));
    }
  }
}

/// Packs factors that have the tile's type already. A row-major left factor is read in place.
template <typename Tile, typename T>
struct CopyingPacker {
  static LeftFactor pack_left(const Gemm& gemm, std::span<const Run> runs, int64_t words) {
    if (gemm.left.column_step == 1 && gemm.grid == nullptr)
      return {gemm.left.at<T>(0, runs[0].first), gemm.left.row_step * int64_t{sizeof(T)}};
    constexpr int64_t kGroup = std::max<int64_t>(8, Tile::kStep);  // Words, so that reads and writes come in runs.
    float* tiles = room_for_left(gemm.out.rows, words);
    std::vector<std::pair<const Run*, int64_t>> groups;
    for (const Run& run : runs) {
      for (int64_t k = 0; k < run.words; k += kGroup) groups.emplace_back(&run, k);
    }
    parallel_ranges(std::ssize(groups), kGroup * gemm.out.rows, [&](int64_t begin, int64_t end) HWY_ATTR {
      for (const auto& [run, k] : std::span(groups).subspan(begin, end - begin)) {
        Tile::pack_left({gemm.left.at<T>(0, run->first), gemm.left.column_step, run->count}, gemm.out.rows, k,
                        std::min(kGroup, run->words - k), tiles + (run->word * Tile::kRows), words);
      }
    });
    return {tiles, words * int64_t{sizeof(float)}, true};
  }

  static void pack_right(const Gemm& gemm, Run run, int64_t first, int64_t columns, Strips<Tile::kStrip> strips) {
    const T* corner = gemm.right.at<T>(run.first, first);
    if (const int64_t step = gemm.right.column_step; step != 1) {
      for (int64_t at = 0; at < columns; at += kLanes)
        transpose_lines<Tile::kStrip>(corner + (at * step), step, columns - at, run.count, run.words, strips.at(0, at));
      return;
    }
    constexpr int64_t kAhead = 8;
    const Across<T> right{corner, gemm.right.row_step, run.count};
    for (int64_t k = 0; k < run.words; ++k) {
      for_lanes(columns, [&](int64_t at, auto count) HWY_ATTR {
        for (int64_t i = 0; i < kInWord<T>; ++i)
          hwy::Prefetch(corner + (std::min(((k + kAhead) * kInWord<T>)+i, run.count - 1) * right.step) + at);
        store(right.words(k, at, count), strips.at(k, at));
      });
    }
  }
};

/// Prefetches a tile of the output while it is computed. A row at a time, since many cache misses at once would stall
/// the multiply-adds.
struct OutputFetcher {
  const char* next;
  int64_t row_bytes;
  int64_t tile_bytes;  ///< Of one row.
  int64_t rows;        ///< That are left.

  HWY_INLINE void fetch_row() {
    if (rows <= 0) return;
    for (int64_t at = 0; at < tile_bytes; at += 64) __builtin_prefetch(next + at, 0, 2);
    next += row_bytes;
    --rows;
  }
};

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
