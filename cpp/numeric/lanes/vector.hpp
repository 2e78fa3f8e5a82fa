// One SIMD register of doubles, with exp and log. Each lane's result depends on that lane alone.
#pragma once

#include <cstdint>
#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "numeric/lanes/lanes.hpp"

namespace tmbpy::TMBPY_LANES {

#if defined(__AVX512F__)
inline constexpr int width = 8;
#elif defined(__AVX2__)
inline constexpr int width = 4;
#else
inline constexpr int width = 2;
#endif

typedef double Vector __attribute__((vector_size(8 * width)));
typedef std::uint64_t Bits __attribute__((vector_size(8 * width)));
using Mask = decltype(Vector{} < Vector{});

inline constexpr double infinity = __builtin_inf();

TMBPY_INLINE Vector all(double x) { return x - Vector{}; }

TMBPY_INLINE Vector load(const double* from) {
  Vector x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}

TMBPY_INLINE void store(double* to, Vector x) { __builtin_memcpy(to, &x, sizeof x); }

// x where the mask is set, else 0.
TMBPY_INLINE Vector keep(Mask mask, Vector x) { return (Vector)((Bits)mask & (Bits)x); }

TMBPY_INLINE Vector abs(Vector x) { return (Vector)((Bits)x & ~(Bits)all(-0.0)); }

template <class Pack>
TMBPY_INLINE Pack strong_multiply(Pack a, Pack b) {
  return (Pack)((a != 0) & (b != 0) & (decltype(a != 0))(a * b));
}

#if defined(__AVX512F__)
TMBPY_INLINE bool any(Mask mask) { return _mm512_movepi64_mask((__m512i)mask) != 0; }
TMBPY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return _mm512_fmadd_pd(a, b, c); }
#elif defined(__AVX2__)
TMBPY_INLINE bool any(Mask mask) { return _mm256_movemask_pd((Vector)mask) != 0; }
TMBPY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_pd(a, b, c); }
#elif defined(__aarch64__)
TMBPY_INLINE bool any(Mask mask) { return vmaxvq_u32((uint32x4_t)mask) != 0; }
TMBPY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return vfmaq_f64(c, a, b); }
#else
TMBPY_INLINE bool any(Mask mask) { return (mask[0] | mask[1]) != 0; }
TMBPY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return a * b + c; }
#endif

// c[0] + c[1] x + …, as even and odd halves that the processor can overlap.
template <int Count>
TMBPY_INLINE Vector polynomial(Vector x, const double (&c)[Count]) {
  static_assert(Count % 2 == 0);
  const Vector square = x * x;
  Vector even = all(c[Count - 2]), odd = all(c[Count - 1]);
#pragma GCC unroll 8
  for (int k = Count - 4; k >= 0; k -= 2) {
    even = multiply_add(even, square, all(c[k]));
    odd = multiply_add(odd, square, all(c[k + 1]));
  }
  return multiply_add(odd, x, even);
}

// log 2 = high + low, where any exponent times `high` is exact.
inline constexpr double log2_high = 0x1.62e42fee00000p-1, log2_low = 0x1.a39ef35793c76p-33;
// Adding this rounds to an integer, and leaves that integer in the low bits.
inline constexpr double rounder = 0x1.8p52;

TMBPY_INLINE Vector power_of_two(Vector k) { return (Vector)(((Bits)(k + rounder) + 1023) << 52); }

// exp(x) = 2ᵏ exp(r) with |r| ≤ ½ log 2, where Taylor's series to r¹³ is exact to rounding.
TMBPY_INLINE Vector exp(Vector x) {
  static constexpr double series[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                      1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                      1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
  const bool extreme = any(abs(x) > 700);
  if (extreme) x = x > 710 ? all(710) : x < -746 ? all(-746) : x;
  const Vector k = (x * 1.4426950408889634 + rounder) - rounder;
  const Vector r = multiply_add(k, all(-log2_low), multiply_add(k, all(-log2_high), x));
  const Vector y = 1 + multiply_add(r * r, polynomial(r, series), r);
  if (!extreme) return y * power_of_two(k);
  const Vector half = (k * 0.5 + rounder) - rounder;  // 2ᵏ itself may not be a normal number
  return y * power_of_two(half) * power_of_two(k - half);
}

// log(2^shift x) for normal x > 0. With x = 2ᵏ (1 + f) and s = f / (2 + f), log(1 + f) = 2 artanh s, |s| <
// 0.172.
TMBPY_INLINE Vector log_of_normal(Vector x, Vector shift = Vector{}) {
  static constexpr double series[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
                                      2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
  const Bits exponent = ((Bits)x + ((Bits)all(1) - (Bits)all(0.7071067811865476))) >> 52;
  const Vector f = (Vector)((Bits)x - ((exponent - 1023) << 52)) - 1;
  const Vector k = (Vector)(exponent | (Bits)all(0x1p52)) - (0x1p52 + 1023) + shift;
  const Vector s = f / (2 + f), square = s * s;
  const Vector rest = multiply_add(s, multiply_add(square, polynomial(square, series), -f), k * log2_low);
  return multiply_add(k, all(log2_high), f + rest);
}

TMBPY_INLINE Vector log(Vector x) {
  const Mask normal = (x >= 0x1p-1022) & (x < infinity);
  if (!any(~normal)) return log_of_normal(x);
  const Vector y = log_of_normal(normal ? x : x * 0x1p54, keep(~normal, all(-54)));
  return x > 0 ? (x < infinity ? y : x) : x == 0 ? all(-infinity) : all(__builtin_nan(""));
}

// The second term restores what rounding 1 + x lost.
TMBPY_INLINE Vector log1p(Vector x) {
  const Vector sum = 1 + x;
  return log(sum) + keep((sum > 0) & (sum < infinity), (x - (sum - 1)) / sum);
}

}  // namespace tmbpy::TMBPY_LANES
