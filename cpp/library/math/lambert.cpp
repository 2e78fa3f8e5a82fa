// The real branches of Lambert's W, which solves w eʷ = x.
#include "library/math/formula.hpp"
#include "library/math/node.hpp"

namespace tmbpy::stats {
namespace {

double lambert_value(double x, bool is_lower) {
  // The two parts of 1 / e keep the digits of the distance from the branch point.
  constexpr double high = 0.36787944117144233, low = -1.2428753672788363e-17;
  if (x < -high || (is_lower && x > 0)) return undefined;
  if (x == 0 || x == infinity) return is_lower ? -infinity : x;
  double w;
  if (x > 0) {  // Winitzki's (2003) approximation, good to 2%
    w = x < 1e-4 ? x : std::log(1 + x);
    w *= 1 - std::log(1 + w) / (2 + w);
  } else {
    const double p = (is_lower ? -1 : 1) * std::sqrt(2 * M_E * std::max(0.0, (x + high) + low));
    w = -1 + p * (1 + p * (-1.0 / 3 + p * (11.0 / 72 + p * (-43.0 / 540 + p * 769.0 / 17280))));
    if (std::abs(p) < 0.005) return w;
    if (std::abs(p) > 1) w = is_lower ? std::log(-x) - std::log(-std::log(-x)) : std::log1p(x);
  }
  // Halley's method on w - log(x / w), in which nothing overflows. A step leaves an error of its cube.
  constexpr int most_steps = 20;
  for (int k = 0; k < most_steps; ++k) {
    const double excess = w - std::log(x / w), step = excess * w / (1 + w + excess / (2 * (1 + w)));
    w -= step;
    if (std::abs(step) < 3e-6 * std::min(std::abs(w), std::abs(1 + w))) break;
  }
  return w;
}

constexpr auto lambert_formula = [](const auto& x, const auto& branch) -> std::decay_t<decltype(x)> {
  if (branch.value() != 0 && branch.value() != -1) return undefined;
  const double w = lambert_value(x.value(), branch.value() != 0), r = 1 / (1 + w);
  if (!std::isfinite(w)) return w;
  const double slope = r * (w == 0 ? 1 : w / x.value());
  return compose(x,
                 {w, slope, -slope * slope * (1 + r) / 2, slope * slope * slope * (2 + r * (4 + 3 * r)) / 6});
};

}  // namespace

Real lambertw(const Real& x, const Real& k) { return node<lambert_formula>("lambertw", x, k); }

}  // namespace tmbpy::stats
