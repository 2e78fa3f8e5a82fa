#include "tmb/methods.hpp"

#include <algorithm>
#include <cmath>

#include "solve/solvers.hpp"

namespace tmbpy::tmb {
namespace {

using linalg::Vector;

// Solves the system whose row i is below[i] z[i-1] + diagonal[i] z[i] + above[i] z[i+1] = right[i].
struct Tridiagonal {
  Vector below, diagonal, above;

  Vector solve(Vector right) const {
    Vector pivots = diagonal;
    for (std::size_t i = 1; i < right.size(); ++i) {
      const Real factor = below[i] / pivots[i - 1];
      pivots[i] -= factor * above[i - 1];
      right[i] -= factor * right[i - 1];
    }
    right.back() /= pivots.back();
    for (std::size_t i = right.size() - 1; i-- > 0;)
      right[i] = (right[i] - above[i] * right[i + 1]) / pivots[i];
    return right;
  }
};

// With more comparisons than this, the ways through a function may be too many to record them all.
constexpr std::size_t few_turns = 6;
constexpr int most_ways_tried = 8;

Vector minimum_of(const Callback& objective, const Vector& start) {
  if (objective.formula.output_count() != 1)
    fail(ErrorKind::value, "newton::Newton needs a function with one value");
  Vector found = solve::find_minimum("newton::Newton", objective, start, Vector(start.size(), -HUGE_VAL),
                                     Vector(start.size(), HUGE_VAL));
  found.pop_back();
  return found;
}

bool is_same_way(const Way& a, const Way& b) {
  const auto agree = [](const Real& x, const Real& y) {
    return x.value() == y.value() || (std::isnan(x.value()) && std::isnan(y.value()));
  };
  const Vector &first = a.callback.parameters, &second = b.callback.parameters;
  return std::equal(first.begin(), first.end(), second.begin(), second.end(), agree) &&
         fingerprint(a.callback.formula) == fingerprint(b.callback.formula);
}

}  // namespace

// As in QUADPACK's QAGI, x = (1 - t) / t maps an infinite range onto (0, 1].
Real integrate(const std::function<Real(const Real&)>& f, const Real& from, const Real& to, int max_intervals,
               double relative, double absolute) {
  const bool open_below = std::isinf(from.value()), open_above = std::isinf(to.value());
  if ((open_below || open_above) && from.value() >= to.value())
    return from.value() == to.value() ? Real(0) : -integrate(f, to, from, max_intervals, relative, absolute);
  const auto on_unit_interval = [&](const Real& t) {
    if (!open_below && !open_above) return f(from + t * (to - from)) * (to - from);
    const Real x = (1 - t) / t;
    return (open_below && open_above ? f(x) + f(-x) : f(open_above ? from + x : to - x)) / (t * t);
  };
  const Callback integrand =
      record_callback([&](const Vector& t) { return Vector{on_unit_interval(t[0])}; }, {0.5});
  return solve::integrate_unit("gauss_kronrod::integrate", integrand, {max_intervals, relative, absolute});
}

Vector minimise(const std::function<Vector(const Vector&)>& f, const Vector& start) {
  if (start.empty()) return {};
  Way way = record_way(f, start);
  if (way.turn_count == 0) return minimum_of(way.callback, start);
  for (int tried = 0; tried < most_ways_tried && way.turn_count > few_turns; ++tried) {
    const Vector found = minimum_of(way.callback, start);
    if (!std::isfinite(found[0].value())) break;
    Way there = record_way(f, found);
    if (is_same_way(way, there)) {
      f(found);  // its comparisons become the model's branches, so a recording ends where they turn
      return found;
    }
    way = std::move(there);
  }
  return minimum_of(record_callback(f, start), start);
}

// Equal slopes at the inner knots give n - 2 equations for the second derivatives, and the ends give two
// more.
Spline::Spline(Vector x, Vector y, int ends) : x_(std::move(x)), y_(std::move(y)), ends_(ends) {
  const std::size_t n = x_.size();
  require_size("a spline", static_cast<Index>(n), static_cast<Index>(y_.size()));
  if (n < 2) fail(ErrorKind::value, "a spline needs at least 2 knots");
  if (ends < periodic || ends > fmm)
    fail(ErrorKind::value, "a spline's method is 1 (periodic), 2 (natural) or 3 (fmm)");
  Vector width(n - 1), slope(n - 1), right(n);
  for (std::size_t i = 0; i + 1 < n; ++i) {
    width[i] = x_[i + 1] - x_[i];
    if (!width[i].depends_on_parameters() && width[i].value() <= 0) {
      fail(ErrorKind::value, "a spline's knots must increase, but knot %zu does not", i + 1);
    }
    slope[i] = (y_[i + 1] - y_[i]) / width[i];
  }
  Tridiagonal system{Vector(n), Vector(n, 1), Vector(n)};
  for (std::size_t i = 1; i + 1 < n; ++i) {
    system.below[i] = width[i - 1];
    system.diagonal[i] = 2 * (width[i - 1] + width[i]);
    system.above[i] = width[i];
    right[i] = 6 * (slope[i] - slope[i - 1]);
  }
  if (ends == fmm && n > 2) {
    system.above[0] = system.below[n - 1] = -1;
    if (n > 3) {
      const auto second = [&](std::size_t i) { return (slope[i + 1] - slope[i]) / (x_[i + 2] - x_[i]); };
      const auto third = [&](std::size_t i) { return (second(i + 1) - second(i)) / (x_[i + 3] - x_[i]); };
      right[0] = -6 * width[0] * third(0);
      right[n - 1] = 6 * width[n - 2] * third(n - 4);
    }
  }
  curvature_ = system.solve(right);
  if (ends == periodic) {
    // Adds the multiple of the solution with unit ends that makes the two end slopes equal.
    Vector unit_ends(n);
    unit_ends[0] = unit_ends[n - 1] = 1;
    const Vector response = system.solve(unit_ends);
    const auto bend = [&](const Vector& m) {
      return width[0] * (2 * m[0] + m[1]) + width[n - 2] * (2 * m[n - 1] + m[n - 2]);
    };
    const Real multiple = (6 * (slope[0] - slope[n - 2]) - bend(curvature_)) / bend(response);
    for (std::size_t i = 0; i < n; ++i) curvature_[i] += multiple * response[i];
  }
}

Real Spline::operator()(Real x) const {
  if (x_.empty()) fail(ErrorKind::value, "a spline is used before it has been given its knots");
  if (ends_ == periodic) x -= (x_.back() - x_[0]) * floor((x - x_[0]) / (x_.back() - x_[0]));
  // The piece is chosen by masks, so that a recording holds for any x and knots.
  Real left = x_[0], right = x_[1], y_left = y_[0], y_right = y_[1], m_left = curvature_[0],
       m_right = curvature_[1];
  for (std::size_t i = 1; i + 1 < x_.size(); ++i) {
    const Real beyond = less_equal(x_[i], x);
    left = where(beyond, x_[i], left);
    right = where(beyond, x_[i + 1], right);
    y_left = where(beyond, y_[i], y_left);
    y_right = where(beyond, y_[i + 1], y_right);
    m_left = where(beyond, curvature_[i], m_left);
    m_right = where(beyond, curvature_[i + 1], m_right);
  }
  const Real width = right - left, t = (x - left) / width, s = 1 - t;
  // A natural spline goes on in a straight line beyond its ends.
  const auto cube = [&](const Real& z) {
    return ends_ == natural ? where(less(z, 0), 0, z * z * z) : z * z * z;
  };
  return s * y_left + t * y_right + width * width / 6 * (m_left * (cube(s) - s) + m_right * (cube(t) - t));
}

}  // namespace tmbpy::tmb
