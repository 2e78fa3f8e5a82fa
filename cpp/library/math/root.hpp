// Functions that are defined by an equation, such as quantiles.
#pragma once

#include <algorithm>
#include <tuple>

#include "library/math/constants.hpp"
#include "library/math/jet.hpp"

namespace tmbpy::stats {

// Newton's method on an increasing function, with bisection where it stalls. `scale` is a distance over which
// the function is nearly straight.
template <class F>
double find_root(F f, double x, double scale) {
  // Steps are cut to `reach`, which triples until the root is bracketed. So these iterations can cross the
  // whole range of a double, and then bisect it.
  constexpr int max_iterations = 2000;
  constexpr double last_digits = 1e-15,
                   converged = 1e-9;  // a step of the second leaves an error of its square
  double low = -infinity, high = infinity, reach = 4 * scale, last_step = infinity;
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const jets::Jet<1, 1> y = f(jets::Jet<1, 1>::variable(x));
    if (std::isnan(y[0])) break;
    double step = -y[0] / y[1];
    const double resolution = last_digits * std::abs(x);
    if (std::abs(step) <= converged * scale + resolution && std::isfinite(y[1])) return x + step;
    (y[0] < 0 ? low : high) = x;
    if (high - low <= resolution) return x;
    const bool inside = low < x + step && x + step < high;
    if (std::isfinite(high - low)) {
      if (!inside || std::abs(step) > std::abs(last_step) / 2) step = (low + high) / 2 - x;
    } else if (!inside || std::abs(step) > reach) {
      step = std::copysign(reach, -y[0]);
      reach *= 3;
    }
    x += last_step = step;
  }
  return undefined;
}

// The change in variable 0 that makes the polynomial f equal `target`, given the changes in the others.
template <int Variables, int Order, class T>
T solve_polynomial(const jets::Jet<Variables, Order>& f, const T& target,
                   const std::array<T, Variables - 1>& others) {
  constexpr auto powers = partial_orders[Variables];
  T by_power[Order + 1] = {target.value() - target};  // f - target, by the power of variable 0
  for (int k = 1; k < f.size; ++k) {
    T term = f[k];
    for (int v = 1; v < Variables; ++v)
      for (int times = 0; times < powers[k][v]; ++times) term *= others[v - 1];
    by_power[powers[k][0]] += term;
  }
  // Each of Newton's steps makes one more order exact.
  T change;
  for (int step = 0; step < Order; ++step) {
    T residual = by_power[Order];
    for (int power = Order - 1; power >= 0; --power) residual = residual * change + by_power[power];
    change = change - residual / f[1];
  }
  return change;
}

// The x at which f(x, parameters...) = target, where f increases from -∞ to ∞.
template <class F, class T, class... Parameters>
T invert(F f, double start, double scale, const T& target, const Parameters&... parameters) {
  if (std::isinf(target.value())) return target.value();
  using Slope = jets::Jet<1, 1>;
  const double root = find_root(
      [&](const Slope& x) { return f(x, Slope(parameters.value())...) - target.value(); }, start, scale);
  T x;
  if constexpr (T::order > 0) {
    if (std::isnan(root)) return root;
    if ((parameters.is_constant() && ...)) {
      using Local = jets::Jet<1, T::order>;
      x = solve_polynomial(f(Local::variable(root), Local(parameters.value())...), target, {});
    } else {
      using Local = jets::Jet<1 + sizeof...(Parameters), T::order>;
      [[maybe_unused]] int variable = 0;
      const std::array point{Local::variable(root), Local::variable(parameters.value(), ++variable)...};
      x = solve_polynomial(std::apply(f, point), target, {(parameters - parameters.value())...});
    }
  }
  x[0] = root;
  return x;
}

}  // namespace tmbpy::stats
