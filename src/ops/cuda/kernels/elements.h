#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "base/random.h"
#include "ops/dropout_hash.h"

#ifdef __CUDACC__
#define LOCKSTEP_HOST_DEVICE __host__ __device__
#else
#define LOCKSTEP_HOST_DEVICE
#endif

/// Our own GPU kernels. Each is a struct of plain pointers with two members: `teams()`, the number of independent
/// pieces of work, and a call that does one of them. The lanes of a team make that call together, and have:
///
///     team.lane, team.size    this lane's index, and their number
///     team.sum(value)         the sum of every lane's float or double
///     team.sync()             a barrier, after which each lane sees what the others wrote
///
/// On a GPU a team is a warp. Nothing else of CUDA is used, so the tests run the same code on the CPU.
namespace lockstep::cuda {

LOCKSTEP_HOST_DEVICE inline int64_t lesser(int64_t one, int64_t other) { return one < other ? one : other; }

LOCKSTEP_HOST_DEVICE inline float from_bf16(uint16_t half) {
  const uint32_t bits = static_cast<uint32_t>(half) << 16;
  float value = 0;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

/// To the nearest, and to even in a tie.
LOCKSTEP_HOST_DEVICE inline uint16_t to_bf16(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return 0x7FC0;  // Rounding a NaN's payload could carry it into a zero.
  return static_cast<uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

constexpr int kPack = 8;
constexpr int kPackAlignment = 16;

/// Consecutive elements, which move in loads and stores of 16 bytes.
template <typename T>
struct alignas(kPackAlignment) PackOf {
  T at[kPack];
};
using Pack = PackOf<float>;

/// Contiguous fp32 or bf16 elements. A pack starts at a multiple of kPack, from `data` aligned to kPackAlignment.
struct Elements {
  void* data = nullptr;
  bool bf16 = false;

  LOCKSTEP_HOST_DEVICE float get(int64_t index) const {
    return bf16 ? from_bf16(static_cast<const uint16_t*>(data)[index]) : static_cast<const float*>(data)[index];
  }

  LOCKSTEP_HOST_DEVICE void set(int64_t index, float value) const {
    if (bf16) {
      static_cast<uint16_t*>(data)[index] = to_bf16(value);
    } else {
      static_cast<float*>(data)[index] = value;
    }
  }

  LOCKSTEP_HOST_DEVICE Pack load(int64_t pack) const {
    if (!bf16) return static_cast<const Pack*>(data)[pack];
    const PackOf<uint16_t> halves = static_cast<const PackOf<uint16_t>*>(data)[pack];
    Pack values{};
    for (int i = 0; i < kPack; ++i) values.at[i] = from_bf16(halves.at[i]);
    return values;
  }

  LOCKSTEP_HOST_DEVICE void store(int64_t pack, const Pack& values) const {
    if (!bf16) {
      static_cast<Pack*>(data)[pack] = values;
      return;
    }
    PackOf<uint16_t> halves{};
    for (int i = 0; i < kPack; ++i) halves.at[i] = to_bf16(values.at[i]);
    static_cast<PackOf<uint16_t>*>(data)[pack] = halves;
  }
};

/// See Dropout in ops/operations.h. By default it drops nothing.
struct DropoutRows {
  uint32_t threshold = 0;
  float gain = 1;
  Random key;
  const int64_t* identities = nullptr;  ///< [rows]

  LOCKSTEP_HOST_DEVICE uint64_t key_of(int64_t row) const { return threshold > 0 ? key.bits(identities[row]) : 0; }
  LOCKSTEP_HOST_DEVICE float factor(uint64_t row_key, int64_t element) const {
    return dropout_hash::draw(row_key, static_cast<uint32_t>(element)) < threshold ? 0 : gain;
  }
};

}  // namespace lockstep::cuda
