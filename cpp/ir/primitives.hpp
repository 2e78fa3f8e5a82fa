// The elementary functions, in the form in which the engine evaluates and differentiates them.
#pragma once

#include <array>

#include "tmbpy/partials.hpp"

namespace tmbpy {

namespace primitive {

extern const Function divide, pow, atan2;
extern const Function exp, expm1, log, log1p, sqrt, abs, erf, erfc, lgamma, invlogit, log1p_exp;
extern const Function sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh;
extern const Function sign, floor, ceil, trunc, rint, less, less_equal, equal;
extern const Function select;  // (mask, if_true, if_false)
extern const Function zero;    // 0 × x: see record/guards.hpp

// The planner puts these in place of plainer operations, for ir/ties.hpp.
extern const Function gate;  // (step, x): their product
extern const Function norm;  // the root of a sum of squares

}  // namespace primitive

// Roughly what one evaluation costs, in nanoseconds.  Those without SIMD code are far dearer.
double estimate_cost(const Function& function);

// The product in which 0 wins over NaN and infinity. Derivatives use it, so that a branch not taken, whose
// weight is 0, cannot spoil them.
inline double strong_multiply(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

// How many times a partial derivative differentiates by each argument.
using Orders = std::array<int, max_arity>;

Orders partial_orders(int arity, int number);

// The number of the partial that differentiates partial `number` once more, by `argument`. -1 if that is zero
// everywhere.
int next_partial(const Function& function, int number, int argument);

// A function's partials at one point. Those that are zero everywhere are 0.
std::array<double, max_partials> partials_at(const Function& function, const double* arguments, int order,
                                             unsigned active);

// Room for one Block of any function.
class BlockBuffers {
 public:
  BlockBuffers();
  BlockBuffers(const BlockBuffers&) = delete;

  void evaluate(const Function& function, int count, int order, unsigned active) {
    function.evaluate({count, order, active, argument_rows_, partial_rows_});
  }

  alignas(32) double arguments[max_arity][block_size] = {};
  alignas(32) double partials[max_partials][block_size];

 private:
  const double* argument_rows_[max_arity];
  double* partial_rows_[max_partials];
};

}  // namespace tmbpy
