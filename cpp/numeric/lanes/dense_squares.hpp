// What the files of dense kernels share.
#pragma once

#include "numeric/lanes/dense.hpp"
#include "numeric/lanes/vector.hpp"

// Loops of a fixed length must be unrolled for their arrays to live in registers.
#define UNROLLED _Pragma("GCC unroll 8")

namespace tmbpy::TMBPY_LANES {

// Columns of a product that are taken at once. With three packs of rows, their sums fill three quarters of
// the registers.
inline constexpr int tile_width = width == 8 ? 8 : 4;

TMBPY_INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }

// Stores to(i.., j..) = from(j.., i..)ᵀ for a square of one pack's size.
TMBPY_INLINE void transpose_square(const double* from, Index from_step, double* to, Index to_step) {
  Vector x[width];
  UNROLLED for (int j = 0; j < width; ++j) x[j] = load(from + j * from_step);
  // Each round exchanges the blocks beside the diagonal, which double in size.
  constexpr int rounds = __builtin_ctz(width);
  UNROLLED for (int round = 0; round < rounds; ++round) {
    UNROLLED for (int pair = 0; pair < width / 2; ++pair) {
      const int block = 1 << round, j = pair + (pair & -block);
      const Vector a = x[j], b = x[j + block];
#if defined(__AVX512F__)
      const Mask lane = {0, 1, 2, 3, 4, 5, 6, 7}, left = lane + (((lane & block) != 0) & (width - block));
      x[j] = _mm512_permutex2var_pd(a, (__m512i)left, b);
      x[j + block] = _mm512_permutex2var_pd(a, (__m512i)(left + block), b);
#elif defined(__AVX2__)
      x[j] = block == 1 ? _mm256_unpacklo_pd(a, b) : _mm256_permute2f128_pd(a, b, 0x20);
      x[j + block] = block == 1 ? _mm256_unpackhi_pd(a, b) : _mm256_permute2f128_pd(a, b, 0x31);
#else
      x[j] = Vector{a[0], b[0]}, x[j + block] = Vector{a[1], b[1]};
#endif
    }
  }
  UNROLLED for (int j = 0; j < width; ++j) store(to + j * to_step, x[j]);
}

void extract_front(Index count, const std::int32_t* places, dense::ConstPanel from, dense::Panel to);
void invert_front(Index rows, Index span, dense::ConstPanel factor, dense::Panel front);

}  // namespace tmbpy::TMBPY_LANES
