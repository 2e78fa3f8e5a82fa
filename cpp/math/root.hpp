// Functions that are defined by an equation, such as quantiles.
#pragma once

#include <algorithm>

#include "math/constants.hpp"
#include "math/jet.hpp"

namespace tmbpy::stats {

// Newton's method on an increasing function, with bisection where it stalls. `scale` is a distance over which
// the function is nearly straight.
template <class F>
double find_root(F f, double x, double scale) {
  double low = -infinity, high = infinity, reach = 4 * scale, last_step = infinity;
  for (int iteration = 0; iteration < 2000; ++iteration) {
    const jets::Jet<1, 1> y = f(jets::Jet<1, 1>::variable(x));
    if (std::isnan(y[0])) break;
    double step = -y[0] / y[1];
    const double resolution = 1e-15 * std::abs(x);
    if (std::abs(step) <= 1e-9 * scale + resolution && std::isfinite(y[1])) return x + step;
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

// The x at which f(x, parameters...) = target, where f increases from -∞ to ∞.
template <class F, class T, class... Parameters>
T invert(F f, double start, double scale, const T& target, const Parameters&... parameters) {
  if (std::isinf(target.value())) return target.value();
  using Slope = jets::Jet<1, 1>;
  const double root = find_root(
      [&](const Slope& x) { return f(x, Slope(parameters.value())...) - target.value(); }, start, scale);
  T x = root;
  if (T::order == 0 || std::isnan(root)) return x;
  // Each further step of Newton's makes one more order of derivatives exact.
  const double slope = f(Slope::variable(root), Slope(parameters.value())...)[1];
  for (int order = 0; order < T::order; ++order) {
    x = x - (f(x, parameters...) - target) / slope;
    x[0] = root;
  }
  return x;
}

}  // namespace tmbpy::stats
