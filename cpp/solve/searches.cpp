#include "solve/searches.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace tmbpy::solve {
namespace {

using dense::Array;

constexpr int most_rounds = 300;
// Newton's steps, as shares of the variables. After the first, one more leaves only rounding. From the second
// on, a step that is no shorter than the last has met the function's own noise.
constexpr double final_step = 1e-10, short_step = 1e-6;

double dot(const Point& a, const Point& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }
bool is_finite(const Point& x) {
  return std::all_of(x.begin(), x.end(), [](double entry) { return std::isfinite(entry); });
}

// The largest share that a step is of a variable, or of `least` times its start.
double share_of(const Point& step, const Point& x, const Point& start, double least) {
  double share = 0;
  for (std::size_t k = 0; k < x.size(); ++k) {
    const double size = std::abs(x[k]) + least * (start[k] != 0 ? std::abs(start[k]) : 1);
    share = std::max(share, std::abs(step[k]) / size);
  }
  return is_finite(step) ? share : HUGE_VAL;
}

Point moved(Point x, const Point& step, double share) {
  for (std::size_t k = 0; k < x.size(); ++k) x[k] += share * step[k];
  return x;
}

struct Linearisation {
  Linearisation(System& system, const Point& x)
      : jacobian(static_cast<Index>(x.size()), static_cast<Index>(x.size())) {
    const Point& all = system.slopes(x.data());
    residuals.assign(all.begin(), all.begin() + jacobian.rows);
    jacobian.values.assign(all.begin() + jacobian.rows, all.end());
  }

  Point residuals;
  Array jacobian;
};

// -A⁻¹ b
Point descend(const dense::LuFactor& factor, const Point& b) {
  Array column(static_cast<Index>(b.size()), 1);
  column.values = b;
  return factor.solve(std::move(column *= -1), false).values;
}

// Levenberg and Marquardt's steps, for where Newton's leads nowhere. False if none lowers the sum of squares.
bool take_damped_step(System& system, const Linearisation& here, Point& x) {
  const Index size = here.jacobian.rows;
  Array normal(size, size);
  Point gradient(size);
  double largest = 0;
  for (Index j = 0; j < size; ++j) {
    for (Index k = 0; k < size; ++k) {
      gradient[j] += here.jacobian(k, j) * here.residuals[k];
      for (Index i = 0; i < size; ++i) normal(i, j) += here.jacobian(k, i) * here.jacobian(k, j);
    }
    largest = std::max(largest, normal(j, j));
  }
  for (double damping = 1e-12; damping < 1e12; damping *= 10) {
    Array damped = normal;
    for (Index j = 0; j < size; ++j) damped(j, j) += damping * largest;
    const Point trial = moved(x, descend(dense::LuFactor(std::move(damped)), gradient), 1);
    const Point& residuals = system.residuals(trial.data());
    if (dot(residuals, residuals) < (1 - 1e-6) * dot(here.residuals, here.residuals)) return x = trial, true;
  }
  return false;
}

// Adds to the diagonal until the matrix is positive definite. False if it was not so at first.
bool make_positive(Array& hessian) {
  double largest = 0;
  for (const double entry : hessian.values) largest = std::max(largest, std::abs(entry));
  for (double shift = 0;; shift = shift > 0 ? 4 * shift : largest > 0 ? 1e-6 * largest : 1) {
    Array factor = hessian;
    for (Index k = 0; k < factor.rows; ++k) factor(k, k) += shift;
    if (dense::factor_columns(factor.rows, factor.rows, factor.panel()) < factor.rows && std::isfinite(shift))
      continue;
    for (Index k = 0; k < factor.rows; ++k) hessian(k, k) += 2 * shift;
    return shift == 0;
  }
}

}  // namespace

// Brent's method (1973): inverse quadratic or linear interpolation, and halving where that is slow.
Trouble search_between(System& system, double from, double to, double& root) {
  struct Sample {
    double x, f;
  };
  const auto at = [&](double x) { return Sample{x, system.residuals(&x)[0]}; };
  Sample last = at(from), best = at(to), other = last;
  if (std::isnan(last.f) || std::isnan(best.f))
    return {"its function is NaN at %g", std::isnan(last.f) ? from : to};
  if (last.f != 0 && best.f != 0 && (last.f < 0) == (best.f < 0))
    return {"its function has the same sign at both ends of the bracket"};
  const double width = std::abs(to - from);
  const auto [smaller, larger] = std::minmax({std::abs(last.f), std::abs(best.f)});
  double step = to - from, earlier_step = step;
  for (int round = 0; round < 10 * most_rounds; ++round) {
    if (std::abs(other.f) < std::abs(best.f)) last = best, std::swap(best, other);
    const double tolerance = DBL_EPSILON * std::abs(best.x) + 1e-30 * width, half = (other.x - best.x) / 2;
    if (best.f == 0 || std::abs(half) <= tolerance) break;
    double proposal = NAN;
    if (std::abs(earlier_step) > tolerance && std::abs(best.f) < std::abs(last.f)) {
      const double by_last = (last.f - best.f) / (last.x - best.x),
                   by_other = (other.f - best.f) / (other.x - best.x);
      proposal = last.x == other.x ? -best.f / by_last
                                   : -best.f * (other.f / by_last - last.f / by_other) / (other.f - last.f);
    }
    const bool is_good =
        proposal * half > 0 &&
        2 * std::abs(proposal) < std::min(std::abs(earlier_step), 3 * std::abs(half) - tolerance);
    earlier_step = is_good ? step : half;
    step = is_good ? proposal : half;
    last = best;
    best = at(best.x + (std::abs(step) > tolerance ? step : std::copysign(tolerance, half)));
    if (std::isnan(best.f)) return {"its function is NaN at %g", best.x};
    if ((best.f < 0) == (other.f < 0)) other = last, earlier_step = step = best.x - last.x;
  }
  root = best.x;
  const double slope = system.slopes(&root)[1];
  const double explained =
      short_step * (std::abs(slope) * (std::abs(root) + short_step * width) + 1e-3 * smaller);
  const bool is_jump = std::abs(best.f) > std::min(explained, larger);  // beside a pole the slope is huge
  return is_jump ? Trouble{"its function jumps over 0 at %g, so there is no root", root} : Trouble{};
}

void iterate(System& system, Point& x) {
  constexpr double near = 1e-5;
  for (int round = 0; round < 10 * most_rounds; ++round) {
    const Point step = system.residuals(x.data());
    if (!is_finite(step) || share_of(step, x, x, near) < near) return;
    x = moved(x, step, 1);
  }
}

Trouble search_root(System& system, Point& x) {
  const Point start = x;
  for (int round = 0; round < most_rounds; ++round) {
    const Linearisation here(system, x);
    if (!is_finite(here.residuals)) return {"its function is not finite at the start"};
    const double before = dot(here.residuals, here.residuals);
    if (std::all_of(here.residuals.begin(), here.residuals.end(), [](double r) { return r == 0; })) return {};
    const dense::LuFactor factor(here.jacobian);
    const Point step = descend(factor, here.residuals);
    if (is_finite(here.jacobian.values) && share_of(step, x, start, 1e-20) < final_step)
      return x = moved(x, step, 1), Trouble{};

    bool has_moved = false;
    for (double share = 1; is_finite(step) && !has_moved && share > 1e-10; share /= 2) {
      const Point trial = moved(x, step, share), residuals = system.residuals(trial.data());
      has_moved = dot(residuals, residuals) < (1 - 1e-4 * share) * before;
      if (share == 1) {  // the next step is a measure that does not depend on the units of the equations
        const Point next = descend(factor, residuals);
        const bool contracts = dot(next, next) < dot(step, step) / 4;
        if (!contracts && !has_moved && is_finite(next) && share_of(step, x, start, 1e-3) < short_step)
          return {};
        has_moved |= contracts;
      }
      has_moved &= trial != x;
      if (has_moved) x = trial;
    }
    if (!has_moved && !take_damped_step(system, here, x)) break;
  }
  return {"it finds no root from its start, and stops at a first variable of %g", x[0]};
}

double search_grid(System& system, double lower, double upper) {
  constexpr int count = 16;
  double best = (lower + upper) / 2, least = HUGE_VAL;
  for (int k = 0; k < count; ++k) {  // Chebyshev's points, which crowd towards the ends
    const double x = lower + (upper - lower) * (1 - std::cos(M_PI * (k + 0.5) / count)) / 2;
    const double value = system.objective(&x)[0];
    if (value < least) best = x, least = value;
  }
  return best;
}

// Newton's method on the variables that no bound holds, with each trial put back within the bounds.
Trouble search_minimum(System& system, const Point& lower, const Point& upper, Point& x) {
  const auto size = static_cast<Index>(x.size());
  const auto within = [&](Point point) {
    for (Index k = 0; k < size; ++k) point[k] = std::clamp(point[k], lower[k], upper[k]);
    return point;
  };
  for (Index k = 0; k < size; ++k)
    if (!(lower[k] <= upper[k])) return {"a lower bound of %g is not below its upper bound", lower[k]};
  const Point start = x = within(x);
  double value = system.objective(x.data())[0], last_share = HUGE_VAL;
  if (!std::isfinite(value)) return {"its function is not finite at the start"};
  for (int round = 0; round < most_rounds; ++round) {
    auto [gradient, hessian] = Linearisation(system, x);
    for (Index k = 0; k < size; ++k) {
      if (!(x[k] == lower[k] && gradient[k] >= 0) && !(x[k] == upper[k] && gradient[k] <= 0)) continue;
      for (Index j = 0; j < size; ++j) hessian(j, k) = hessian(k, j) = j == k;
      gradient[k] = 0;
    }
    if (!is_finite(gradient) || !is_finite(hessian.values)) {  // as for a square root on its bound of 0
      const Point before = x;
      for (Index k = 0; k < size; ++k) {
        if (std::isfinite(gradient[k]) && std::isfinite(hessian(k, k))) continue;
        x[k] += short_step * (1 + std::abs(x[k])) * ((x[k] == lower[k]) - (x[k] == upper[k]));
      }
      if ((x = within(x)) == before) break;
      value = system.objective(x.data())[0];
      continue;
    }
    const bool is_convex = make_positive(hessian);
    const Point step = descend(dense::LuFactor(std::move(hessian)), gradient);
    const double share = is_convex ? share_of(step, x, start, 1e-3) : HUGE_VAL;
    if (share < short_step) {  // the values could no longer tell
      x = within(moved(x, step, 1));
      if (share < final_step || share >= std::exchange(last_share, share)) return {};
      value = system.objective(x.data())[0];
      continue;
    }
    bool has_moved = false;
    for (double length = 1; !has_moved && length > 1e-30; length /= 2) {
      const Point trial = within(moved(x, step, length));
      if (trial == x) break;
      const double found = system.objective(trial.data())[0];
      const double noise = is_convex && length == 1 && share < 1e-3 ? 1e-9 * std::abs(value) : 0;
      has_moved = found <= value + 1e-4 * dot(gradient, moved(trial, x, -1)) + noise && std::isfinite(found);
      if (has_moved) x = trial, value = found;
    }
    if (!has_moved) break;
  }
  return {"it finds no smooth minimum from its start, and stops at a first variable of %g", x[0]};
}

Index search_kink(System& system, Probe& modes, double lower, double upper, double& x) {
  const double size = std::abs(x) + final_step;
  const auto falls = [&](double at) { return system.residuals(&at)[0] < 0; };
  double low = x, high = x;
  for (double reach = final_step * size; !falls(low) || falls(high); reach *= 4) {
    if (!(reach < size)) return -1;
    low = std::max(x - reach, lower), high = std::min(x + reach, upper);
  }
  for (double middle; (middle = (low + high) / 2) > low && middle < high && high - low > 1e-30 * size;)
    (falls(middle) ? low : high) = middle;
  // Between the two sides lies the point at which a comparison ties, and both pieces may be mixed there.
  const double rounding = 16 * DBL_EPSILON * size, left = low - rounding, right = high + rounding;
  const double first = system.objective(&left)[0], second = system.objective(&right)[0];
  const double fall = -system.residuals(&left)[0], steepest = std::max(fall, system.residuals(&right)[0]);
  if (!(std::abs(first - second) <= final_step * (std::abs(first) + steepest * size))) return -1;  // a jump
  const Point before = modes(&left), after = modes(&right);
  const auto changed = std::mismatch(before.begin(), before.end(), after.begin()).first;
  if (changed == before.end()) return -1;
  x = left;
  return changed - before.begin();
}

}  // namespace tmbpy::solve
