// The code that runs in SIMD lanes. This folder is built once for each instruction set, so it must not use
// inline functions from elsewhere: the linker could hand the AVX2 copy of one to a processor without AVX2.
#pragma once

#include <cstdint>

#include "base/op.hpp"
#include "tmbpy/api.hpp"
#include "tmbpy/partials.hpp"

#define TMBPY_INLINE inline __attribute__((always_inline))

namespace tmbpy {

namespace dense {
struct Kernels;
}

// Sweeps carry 2, 4 or 8 directions for each value, side by side.
inline constexpr int width_count = 3;

// One step of a kernel, applied to a block of terms. Operands and results are register numbers.
struct Instruction {
  Op op;
  std::uint8_t order, active;  // of a call
  const Function* function;    // of a call
  std::int32_t operands[max_arity];
  std::int32_t result;  // for a call, where the registers of its partials are listed
};

// The Jacobian of a sweep: slot n reads sources[e] with derivative partials[e], for e in [starts[n], starts[n
// + 1]).
struct Edges {
  const std::uint32_t* starts;
  const std::uint32_t* sources;
  const double* partials;
};

// A second derivative of slot `node`, by its operands `first` and `second`.
struct Bend {
  std::uint32_t node, first, second;
};

// The Bernoulli numbers B₂ … B₂₀, for Stirling's series.
inline constexpr double bernoulli[] = {1. / 6,       -1. / 30, 1. / 42,      -1. / 30,     5. / 66,
                                       -691. / 2730, 7. / 6,   -3617. / 510, 43867. / 798, -174611. / 330};

struct LaneFunctions {
  using Evaluate = void (*)(const Block&);
  Evaluate exp, log, log1p, invlogit, log1p_exp, lgamma, select, less, less_equal, equal;
  Evaluate damped_square, nbinom_powers, gamma_drop, exprel;  // see library/math/formula.hpp
};

// In all of these, 0 times anything is 0, so that a branch not taken cannot leak a NaN.
struct LaneSweeps {
  int width;
  // tangents[n] = Σ partial × tangents[source], for n in [begin, end).
  void (*forward)(const Edges& edges, Index begin, Index end, double* tangents);
  // adjoints[source] += partial × adjoints[n], for n from end - 1 down to begin.
  void (*reverse)(const Edges& edges, Index begin, Index end, double* adjoints);
  // adjoints[first] += weight × tangents[second], for each bend.
  void (*bend)(const Bend* bends, const double* weights, Index count, const double* tangents,
               double* adjoints);
  // totals[k] += a[bends[k].*in_a] · b[bends[k].second], summed over the directions.
  void (*dot)(const Bend* bends, Index count, std::uint32_t Bend::* in_a, const double* a, const double* b,
              double* totals);
};

using Interpreter = void (*)(const Instruction* begin, const Instruction* end,
                             const std::int32_t* call_results, double* const* registers, int count);

#define TMBPY_DECLARE_LANES(name)              \
  namespace name {                             \
  extern const LaneFunctions functions;        \
  extern const LaneSweeps sweeps[width_count]; \
  extern const dense::Kernels dense_kernels;   \
  extern const Interpreter interpreter;        \
  }
TMBPY_DECLARE_LANES(baseline)
TMBPY_DECLARE_LANES(avx2)
#undef TMBPY_DECLARE_LANES

struct Lanes {
  const char* instruction_set;
  const LaneFunctions& functions;
  const LaneSweeps* sweeps;  // by ascending width
  const Interpreter& interpreter;
  const dense::Kernels& dense;
};

// The best that the processor has. TMBPY_SIMD=baseline in the environment picks the portable code.
TMBPY_API const Lanes& lanes();

// The `evaluate` of a Function that has SIMD code.
template <LaneFunctions::Evaluate LaneFunctions::* Which>
void in_lanes(const Block& block) {
  (lanes().functions.*Which)(block);
}

}  // namespace tmbpy
