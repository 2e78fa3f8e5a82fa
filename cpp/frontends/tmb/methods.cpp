#include "tmb/methods.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace tmbpy::tmb {
namespace {

using Integrand = std::function<Real(const Real&)>;
using linalg::Vector;

// The 15-point Kronrod rule on [-1, 1], and the 7-point Gauss rule inside it, from the middle outwards.
struct Abscissa {
  double x, kronrod, gauss;
};
constexpr Abscissa rule[] = {{0, 0.209482141084727828013, 0.417959183673469387755},
                             {0.207784955007898467601, 0.204432940075298892414, 0},
                             {0.405845151377397166907, 0.190350578064785409913, 0.381830050505118944950},
                             {0.586087235467691130294, 0.169004726639267902827, 0},
                             {0.741531185599394439864, 0.140653259715525918745, 0.279705391489276667901},
                             {0.864864423359769072790, 0.104790010322250183840, 0},
                             {0.949107912342758524526, 0.063092092629978553291, 0.129484966168869693271},
                             {0.991455371120812639207, 0.022935322010529224964, 0}};

struct Interval {
  Real from, to, integral, error;
  Real resolved;  // a mask: 0 if the two rules differ so much that the error says nothing
};

// With QUADPACK's estimate of the error: spread * min(1, (200 |Kronrod - Gauss| / spread)^1.5).
Interval apply_rule(const Integrand& f, const Real& from, const Real& to) {
  const Real middle = (from + to) / 2, half = (to - from) / 2;
  Real values[15], kronrod = 0, gauss = 0, spread = 0;
  for (int k = -7; k <= 7; ++k) {
    const Abscissa& point = rule[std::abs(k)];
    values[k + 7] = f(middle + std::copysign(point.x, k) * half);
    kronrod += point.kronrod * values[k + 7];
    gauss += point.gauss * values[k + 7];
  }
  for (int k = -7; k <= 7; ++k) spread += rule[std::abs(k)].kronrod * abs(values[k + 7] - kronrod / 2);
  const Real ratio = 200 * abs(kronrod - gauss) / (spread + DBL_MIN), resolved = less(ratio, 1);
  return {from, to, kronrod * half, abs(half) * spread * where(resolved, ratio * sqrt(ratio), 1), resolved};
}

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

// The transform of `count` values that lie `stride` apart, by splitting off the smallest prime factor.
void transform(const Real* real, const Real* imaginary, Index count, Index stride, double turn,
               Real* out_real, Real* out_imaginary) {
  if (count == 1) {
    *out_real = *real;
    *out_imaginary = *imaginary;
    return;
  }
  Index factor = 2;
  while (count % factor) ++factor;
  const Index length = count / factor;
  Vector a(count), b(count);
  for (Index r = 0; r < factor; ++r) {
    transform(real + r * stride, imaginary + r * stride, length, stride * factor, turn, &a[r * length],
              &b[r * length]);
  }
  for (Index k = 0; k < count; ++k) {
    out_real[k] = out_imaginary[k] = 0;
    for (Index r = 0; r < factor; ++r) {
      const double angle = turn * static_cast<double>(r * k % count) / static_cast<double>(count);
      const Index part = r * length + k % length;
      out_real[k] += std::cos(angle) * a[part] - std::sin(angle) * b[part];
      out_imaginary[k] += std::cos(angle) * b[part] + std::sin(angle) * a[part];
    }
  }
}

}  // namespace

// The method of QUADPACK's QAG and QAGI (Piessens et al. 1983), without extrapolation: halve the worst
// interval until the error is small, after x = (1 - t) / t has mapped an infinite range onto (0, 1].
Real integrate(const Integrand& f, const Real& from, const Real& to, int max_intervals, double relative,
               double absolute) {
  const bool open_below = std::isinf(from.value()), open_above = std::isinf(to.value());
  if (open_below || open_above) {
    if (from.value() == to.value()) return 0;
    if (from.value() > to.value()) return -integrate(f, to, from, max_intervals, relative, absolute);
    const auto on_unit_interval = [&](const Real& t) {
      const Real x = (1 - t) / t;
      return (open_below && open_above ? f(x) + f(-x) : f(open_above ? from + x : to - x)) / (t * t);
    };
    return integrate(on_unit_interval, 0, 1, max_intervals, relative, absolute);
  }
  std::vector<Interval> intervals = {apply_rule(f, from, to)};
  while (true) {
    Real total = 0, error = 0;
    for (const Interval& interval : intervals) {
      total += interval.integral;
      error += interval.error;
    }
    Real unmet = less(absolute, error) * less(relative * abs(total), error);
    if (intervals.size() == 1) unmet = where(intervals[0].resolved, unmet, less(0, error));
    if (static_cast<int>(intervals.size()) >= max_intervals || !branch(unmet)) return total;
    const auto worst = std::max_element(intervals.begin(), intervals.end(),
                                        [](const auto& a, const auto& b) { return a.error < b.error; });
    const Real middle = (worst->from + worst->to) / 2, end = worst->to;
    *worst = apply_rule(f, worst->from, middle);
    intervals.push_back(apply_rule(f, middle, end));
  }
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

void fourier(Vector& real, Vector& imaginary, bool inverse) {
  if (real.empty()) return;
  const Vector a = real, b = imaginary;
  transform(a.data(), b.data(), static_cast<Index>(a.size()), 1, inverse ? 2 * M_PI : -2 * M_PI, real.data(),
            imaginary.data());
}

}  // namespace tmbpy::tmb
