// The code that runs in SIMD lanes. This folder is built once for each instruction set, so it must not use
// inline functions from elsewhere: the linker could hand the AVX2 copy of one to a processor without AVX2.
#pragma once

#include <cstdint>

#include "base/op.hpp"
#include "numeric/lanes/runs.hpp"
#include "tmbpy/api.hpp"

#define TMBPY_INLINE inline __attribute__((always_inline))

namespace tmbpy {

namespace dense {
struct Kernels;
}

// Sweeps carry one or two vectors of directions for each value.
inline constexpr int most_vectors = 2;

// What a step of a kernel does to its first operand, with its others.
enum class Action : std::uint8_t {
  copy,
  negate,
  add,
  subtract,
  subtract_from,
  multiply,
  strong_multiply,
  divide,
  divide_into,
  add_product,  // these four round twice, as two steps would
  subtract_product,
  add_strong_product,
  subtract_strong_product,
  call,
};

// One step of a kernel, applied to a block of terms. Operands and results are register numbers.
struct Instruction {
  Action action;
  bool is_chained;             // its first operand is the result of the step before, which is still at hand
  bool is_kept;                // or else only the next step reads its result
  std::uint8_t order, active;  // of a call
  const Function* function;    // of a call
  std::int32_t operands[max_arity];
  std::int32_t result;  // for a call, where the registers of its partials are listed
};

// The Bernoulli numbers B₂ … B₂₀, for Stirling's series.
inline constexpr double bernoulli[] = {1. / 6,       -1. / 30, 1. / 42,      -1. / 30,     5. / 66,
                                       -691. / 2730, 7. / 6,   -3617. / 510, 43867. / 798, -174611. / 330};

struct LaneFunctions {
  using Evaluate = void (*)(const Block&);
  Evaluate exp, log, log1p, invlogit, log1p_exp, logspace_add, lgamma, select, less, less_equal, equal;
  Evaluate damped_square, nbinom_powers, gamma_drop, exprel;  // see library/math/formula.hpp
};

using Interpreter = void (*)(const Instruction* begin, const Instruction* end,
                             const std::int32_t* call_results, double* const* registers, int count);

// Loops over whole rows of numbers, whose size is padded as in Block.
struct RowLoops {
  // y = start + Σ factors[k] × rows[k], where `start` may be null or y itself.
  void (*combine)(double* y, const double* start, const double* const* rows, const double* factors, int count,
                  Index size);
  // The same with the sum multiplied by h, element by element.
  void (*advance)(double* y, const double* start, const double* h, const double* const* rows,
                  const double* factors, int count, Index size);
  // For each of `stride` lanes, the ratio of a Runge-Kutta step to the longest that the tolerance allows. The
  // estimates of orders 5 and 3 lie row after row, and each row has its own scales. `weight` turns their sums
  // into means.
  void (*judge)(double* excess, const double* fifth, const double* third, const double* const* scales,
                Index row_count, Index stride, double weight);
  // y = max(|a|, |b|)
  void (*larger)(double* y, const double* a, const double* b, Index size);
  // x = x^exponent, for x ≥ 0
  void (*raise)(double* x, double exponent, Index size);
  // sums += (errors / scales)²
  void (*add_squared_ratios)(double* sums, const double* errors, const double* scales, Index size);
};

#define TMBPY_DECLARE_LANES(name)                               \
  namespace name {                                              \
  extern const LaneFunctions functions;                         \
  extern const LaneSweep sweeps[2][sweep_orders][most_vectors]; \
  extern const BodyCode inversion;                              \
  extern const dense::Kernels dense_kernels;                    \
  extern const RowLoops row_loops;                              \
  extern const Interpreter interpreter;                         \
  }
TMBPY_DECLARE_LANES(baseline)
TMBPY_DECLARE_LANES(avx2)
TMBPY_DECLARE_LANES(avx512)
#undef TMBPY_DECLARE_LANES

struct Lanes {
  const char* instruction_set;
  const char* body_flags;  // for the compiler, so that a body has the vectors that the sweeps have
  // The second serve blocks that fill at most half of the widest register. Both give the same bits.
  const LaneFunctions &functions, &narrow_functions;
  const LaneSweep (&sweeps)[2][sweep_orders][most_vectors];  // first by whether they are careful
  const BodyCode& inversion;
  const Interpreter& interpreter;
  const dense::Kernels& dense;
  const RowLoops& row_loops;
};

// The best that the processor has, up to the one that TMBPY_SIMD names in the environment.
TMBPY_API const Lanes& lanes();

// The `evaluate` of a Function that has SIMD code.
template <LaneFunctions::Evaluate LaneFunctions::* Which>
void in_lanes(const Block& block) {
  const Lanes& chosen = lanes();
  ((block.count > most_lanes / 2 ? chosen.functions : chosen.narrow_functions).*Which)(block);
}

}  // namespace tmbpy
