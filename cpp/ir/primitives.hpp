// The elementary functions, in the form in which the engine evaluates and differentiates them.
#pragma once

#include <array>

#include "tmbpy/partials.hpp"

namespace tmbpy {

namespace primitive {

extern const Function divide, pow, atan2, logspace_add;
extern const Function exp, expm1, log, log1p, sqrt, abs, erf, erfc, lgamma, invlogit, log1p_exp;
extern const Function sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh;
extern const Function sign, floor, ceil, trunc, rint, less, less_equal, equal;
extern const Function select;
extern const Function zero;  // 0 × x: see record/guards.hpp

// For the pivots of factorisations, whose results do not depend on how a tie is broken. So these, and choices
// by the mask |a| > |b|, can be steps of a body.
extern const Function outweighs, pivot_root;

// The planner puts these two in place of plainer operations, for ir/ties.hpp.
extern const Function gate, norm;

}  // namespace primitive

inline bool has_slope(const Function& function) {
  return ~function.zero_partials & ((2u << function.arity) - 2);
}
inline bool is_step(const Function& function) {
  return function.piece == Piece::step || function.piece == Piece::comparison;
}

// The product in which 0 wins over NaN and infinity. Derivatives use it, so that a branch not taken, whose
// weight is 0, cannot spoil them.
inline double strong_multiply(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

// How many times a partial derivative differentiates by each argument.
using Orders = std::array<int, max_arity>;

// By arity and partial_number().
inline constexpr auto partial_orders = [] {
  std::array<std::array<Orders, max_partials>, max_arity + 1> orders{};
  for (int n = 1; n <= max_arity; ++n)
    for (int x = 0; x <= max_order; ++x)
      for (int y = 0; y <= (n > 1 ? max_order - x : 0); ++y)
        for (int z = 0; z <= (n > 2 ? max_order - x - y : 0); ++z)
          orders[n][partial_number(n, x, y, z)] = {x, y, z};
  return orders;
}();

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
    function.evaluate({count, order, active, argument_rows_, partial_rows_, &function});
  }

  alignas(64) double arguments[max_arity][block_size] = {};
  alignas(64) double partials[max_partials][block_size];

 private:
  const double* argument_rows_[max_arity];
  double* partial_rows_[max_partials];
};

}  // namespace tmbpy
