// The incomplete gamma and beta functions, and their inverses.
//
// Each finds the tail on the far side of x from the bulk, so that the other tail follows without
// cancellation.
#include "library/math/beta.hpp"
#include "library/math/formula.hpp"
#include "library/math/node.hpp"
#include "library/math/quadrature.hpp"
#include "library/math/root.hpp"

namespace tmbpy::stats {
namespace {

// Series need about 10 √shape terms. Beyond this shape a density is so nearly normal that quadrature serves.
constexpr double large_shape = 1000;
constexpr int max_terms = 10000;  // far more than any shape up to that needs

// first + a₁/(b₁ + a₂/(b₂ + ...)), where terms(n) is (aₙ, bₙ). Steed's method adds differences of
// convergents, which shrink in every derivative, also where a whole shape ends the fraction's value early.
template <class T, class Terms>
T continued_fraction(const T& first, Terms terms) {
  T sum = first, change, ratio;
  for (int n = 1; n < max_terms; ++n) {
    const auto [a, b] = terms(n);
    const T carried = a * ratio;
    ratio = 1 / (b + carried);
    change = (n == 1 ? a : -carried * change) * ratio;
    sum += change;
    if (is_negligible(change, sum)) return sum;
  }
  return undefined;
}

// The logit of a distribution function from the log density here, and its change(t) over a distance t.
template <class T, class Change>
T logit_by_quadrature(const T& log_density, double slope, double curvature, Change change) {
  // How far a parabola with this slope and curvature takes to fall by `drop`.
  constexpr double drop = negligible_drop;
  const double reach = 2 * drop / (std::abs(slope) + std::hypot(slope, std::sqrt(2 * drop * curvature)));
  const T area = integrate([&](double t) { return exp(change(t)); }, 0, slope > 0 ? -reach : reach);
  return (slope > 0 ? 1 : -1) * logit_from_log(log_density + log(area));
}

// With a tiny shape the lower tail is nearly 1 even far to the left, so its complement has few digits.
template <class T>
bool complement_cancels(const T& logit, const T& shape) {
  constexpr double tiny_shape = 0.01, nearly_one = 4;  // where about two digits would go
  return shape.value() < tiny_shape && logit.value() > nearly_one;
}

// The logit at `x`, from that at a point further right and the area between them.
template <class T, class LogDensity>
T logit_from_the_right(const T& x, double right, const T& logit_there, LogDensity log_density) {
  // The log density's slope is about the tiny shape, so far to the left wider panels do no harm.
  constexpr double panel_width = 8, max_panels = 100;
  const T width = right - x;
  const int panels = static_cast<int>(std::min(1 + width.value() / panel_width, max_panels));
  const T area = width * integrate([&](double u) { return exp(log_density(x + u * width)); }, 0, 1, panels);
  return -logit_from_log(log(area + exp(-log1p_exp(logit_there))));
}

// exp(t) - 1 - t, given exp(t) - 1.
template <class T>
T beyond_tangent(const T& growth) {
  return growth * growth * log1p_gap(growth);
}

template <class T>
T incomplete_gamma(const T& log_x, const T& a) {
  if (a.value() == 0) return infinity;
  if (!is_shape(a.value())) return undefined;
  const T x = exp(log_x), excess = x - a, peak = gamma_peak(a);
  if (log_x.value() == -infinity || x.value() == infinity) return log_x.value() * infinity;
  const auto log_density_at = [&, shape = shape_of(a), log_a = log(a)](const T& s, const T& above) {
    return peak + gamma_drop(shape, s - log_a, above);
  };
  const T log_density = log_density_at(log_x, excess);
  if (a.value() > large_shape)
    return logit_by_quadrature(log_density, -excess.value(), x.value(), [&](double t) {
      return -t * excess - x * beyond_tangent(jets::Plain(std::expm1(t))).value();
    });
  if (excess.value() >= 1) {
    const T fraction =
        continued_fraction(excess + 1, [&](int n) { return std::pair(n * (a - n), excess + (2 * n + 1)); });
    return -logit_from_log(log_density - log(fraction));
  }
  // The lower tail is the density times Σ xⁿ / (a (a + 1) ... (a + n)).
  T sum = 1, term = 1;
  for (int n = 1; !is_negligible(term, sum); ++n) sum += term *= x / (a + n);
  const T logit = logit_from_log(log_density - log(a) + log(sum));
  if (!complement_cancels(logit, a)) return logit;
  return logit_from_the_right(log_x, 1, incomplete_gamma(T(1), a),
                              [&](const T& s) { return log_density_at(s, exp(s) - a); });
}

constexpr auto gamma_formula = [](const auto& log_x, const auto& a) { return incomplete_gamma(log_x, a); };

// The logarithm of one tail of the sum of a Poisson number of gamma variables: Σ Poisson(j) tail(j shape).
template <class T>
T log_tweedie_tail(const T& log_x, const T& log_count, const T& shape, bool is_lower) {
  const auto term = [&](double j) -> T {
    if (j == 0) return is_lower ? -exp(log_count) : T(-infinity);
    const T gain = log_count - std::log(j), logit = incomplete_gamma(log_x, j * shape);
    return gamma_peak(jets::Plain(j)).value() - std::log(j) - j * (expm1(gain) - gain) -
           log1p_exp(is_lower ? -logit : logit);
  };
  // In a far tail the terms peak where those of the density do, and otherwise at the mean count.
  const double a = shape.value(), count = std::exp(log_count.value()),
               mode = std::exp((log_count.value() + a * (log_x.value() - std::log(a))) / (1 + a)),
               peak = std::max(1.0, std::round(is_lower ? std::min(mode, count) : std::max(mode, count)));
  constexpr double largest_peak = 1e15, least_wide_peak = 400;
  if (!(peak < largest_peak)) return undefined;
  // A wide peak far from 0 sums to its integral, which steps of half a standard deviation give.
  const double step = peak < least_wide_peak ? 1 : std::max(1.0, std::floor(std::sqrt(peak / (1 + a)) / 2));
  T top = term(peak), sum = 1;
  for (const double direction : {step, -step}) {
    for (double j = peak + direction; j >= 0; j += direction) {
      const T next = term(j);
      if (!(next.value() > top.value() - negligible_drop)) break;
      if (std::abs(j - peak) > max_series_terms * step) return undefined;
      if (next.value() > top.value()) sum *= exp(top - next), top = next;
      sum += exp(next - top);
    }
  }
  return top + log(step * sum);
}

constexpr auto tweedie_formula = [](const auto& log_x, const auto& log_count, const auto& shape) {
  if (!is_shape(shape.value()) || shape.value() == 0) return shape * undefined;
  // The smaller tail is most often the one that does not hold the mean.
  bool is_lower = log_x.value() < log_count.value() + std::log(shape.value());
  auto tail = log_tweedie_tail(log_x, log_count, shape, is_lower);
  constexpr double nearly_all = -0.1;
  if (tail.value() > nearly_all) tail = log_tweedie_tail(log_x, log_count, shape, is_lower = !is_lower);
  return (is_lower ? 1 : -1) * logit_from_log(tail);
};

// The lower tail, by the even part of its continued fraction (DiDonato and Morris, 1992). That takes the
// distance from the mean as one number, so it stays accurate where p rounds to 1.
template <class T>
T beta_by_fraction(const BetaPoint<T>& x) {
  const T distance = 1 - x.excess;
  const T fraction = continued_fraction(x.a.share(0, 1) * distance, [&](int n) {
    const T reciprocal = x.a.reciprocal_past(2 * n - 1), share = x.a.share(n - 1, n);
    const T falling = n * (x.bp - n * x.p);
    return std::pair(share * falling * (x.p * share + x.bp * reciprocal),
                     n + falling * reciprocal + x.a.share(n, n + 1) * (distance + n * (1 + x.q)));
  });
  return logit_from_log(x.log_density() - log(fraction));
}

// For y below `turn`, where the fraction converges quickly.
template <class T>
T beta_on_the_left(const T& y, double turn, const Shape<T>& a, const Shape<T>& b) {
  const T logit = beta_by_fraction(BetaPoint(y, a, b));
  if (!complement_cancels(logit, a.size)) return logit;
  return logit_from_the_right(y, turn, -beta_by_fraction(BetaPoint(T(-turn), b, a)),
                              [&](const T& s) { return BetaPoint(s, a, b).log_density(); });
}

// For p ≤ ½. Over a distance t the log density changes by a t - (a + b) log(1 + p (exp(t) - 1)).
template <class T>
T beta_by_quadrature(const BetaPoint<T>& x) {
  const T mean = x.a.size * x.p + x.bp;
  return logit_by_quadrature(x.log_density(), -x.excess.value(), (mean * x.q).value(), [&](double t) {
    const double growth = std::expm1(t);
    return growth * (growth * mean * x.p * log1p_gap(growth * x.p) - x.excess) -
           x.a.size * beyond_tangent(jets::Plain(growth)).value();
  });
}

// At the point y of BetaPoint.
template <class T>
T incomplete_beta(const T& y, const Shape<T>& a, const Shape<T>& b) {
  if (!a.is_valid() || !b.is_valid() || (a.is_zero() && b.is_zero())) return undefined;
  if (std::isinf(y.value())) return y.value();
  if (a.is_zero() || b.is_zero()) return a.is_zero() ? infinity : -infinity;
  if (std::min(a.size.value(), b.size.value()) > large_shape) {
    BetaPoint x(y, a, b);
    if (x.p.value() < 0.5) return beta_by_quadrature(x);
    x.mirror();
    return -beta_by_quadrature(x);
  }
  // There p is (a + 1) / (a + b + 2).
  const auto log_gain = [](const Shape<T>& c) { return jets::log1p_exp(-log(jets::Plain(c.size.value()))); };
  const double turn = (log_gain(a) - log_gain(b)).value();
  return y.value() < turn ? beta_on_the_left(y, turn, a, b) : -beta_on_the_left(-y, -turn, b, a);
}

constexpr auto beta_formula = [](const auto& logit, const auto& a, const auto& b) {
  return incomplete_beta(log_f_of(logit, a, b), shape_of(a), shape_of(b));
};

constexpr auto f_formula = [](const auto& y, const auto& a_reciprocal, const auto& b_reciprocal) {
  return incomplete_beta(y, shape_of_reciprocal(a_reciprocal), shape_of_reciprocal(b_reciprocal));
};

constexpr auto t_formula = [](const auto& t, const auto& reciprocal) -> std::decay_t<decltype(t)> {
  using T = std::decay_t<decltype(t)>;
  if (!is_reciprocal(reciprocal.value())) return undefined;
  constexpr double series_end = 0.25;  // up to which each term below is at most a quarter of the last
  if (t.value() * t.value() * (1 + reciprocal.value()) > series_end) {
    if (std::isinf(t.value())) return t.value();
    const double side = t.value() < 0 ? -1 : 1;
    const T both_tails = f_formula(-2 * log(side * t), 2 * reciprocal, T(2));
    return -side * logit_from_log(-log1p_exp(-both_tails) - log_2);
  }
  // That form is singular at 0, so here the density's binomial series is integrated term by term.
  const T minus_square = -t * t;
  T sum = 1, term = 1;
  for (int n = 1; !is_negligible(term, sum); ++n)
    sum += (term *= minus_square * (0.5 + (n - 0.5) * reciprocal) / n) / (2 * n + 1);
  return logit_above_half(t * sum * exp(t_log_height(reciprocal)));
};

constexpr auto gamma_inverse = [](const auto& logit, const auto& a) -> std::decay_t<decltype(a)> {
  if (a.value() == 0) return -infinity;
  if (!is_shape(a.value())) return undefined;
  return invert(gamma_formula, std::log(a.value()), 1 / std::sqrt(1 + a.value()), logit, a);
};

constexpr auto beta_inverse = [](const auto& logit, const auto& a, const auto& b) {
  // With a shape of 0 the distribution function is 0 or 1 throughout, and the quantile is the other end.
  if (!is_shape(a.value()) || !is_shape(b.value())) return -beta_formula(std::decay_t<decltype(a)>(0), a, b);
  const double scale = 1 / std::sqrt(1 + std::min(a.value(), b.value()));
  return invert(beta_formula, std::log(a.value() / b.value()), scale, logit, a, b);
};

constexpr auto f_inverse = [](const auto& logit, const auto& a_reciprocal, const auto& b_reciprocal) {
  if (!is_reciprocal(a_reciprocal.value()) || !is_reciprocal(b_reciprocal.value())) return logit * undefined;
  const double variance = std::max({a_reciprocal.value(), b_reciprocal.value(), 1 / endless});
  return invert(f_formula, 0, std::sqrt(variance / (1 + variance)), logit, a_reciprocal, b_reciprocal);
};

constexpr auto t_inverse = [](const auto& logit, const auto& reciprocal) {
  if (!is_reciprocal(reciprocal.value())) return reciprocal * undefined;
  // By asinh(t) the heavy tails are straight.
  const auto by_asinh = [](const auto& s, const auto& r) { return t_formula(sinh(s), r); };
  const auto t = sinh(invert(by_asinh, 0, 0.5, logit, reciprocal));
  constexpr double overflowing = 1e308;  // where the search has stopped at the end of the numbers
  return std::abs(t.value()) > overflowing ? t * infinity : t;
};

}  // namespace

Real gamma_logit(const Real& log_x, const Real& shape) { return node<gamma_formula>("pgamma", log_x, shape); }

Real beta_logit(const Real& logit_x, const Real& a, const Real& b) {
  return node<beta_formula>("pbeta", logit_x, a, b);
}

Real f_logit(const Real& log_x, const Real& a_reciprocal, const Real& b_reciprocal) {
  return node<f_formula>("pf", log_x, a_reciprocal, b_reciprocal);
}

Real t_logit(const Real& t, const Real& df) { return node<t_formula>("pt", t, 1 / df); }

Real tweedie_logit(const Real& log_x, const Real& log_count, const Real& shape) {
  return node<tweedie_formula>("ptweedie", log_x, log_count, shape);
}

Real gamma_log_quantile(const Real& logit, const Real& shape) {
  return node<gamma_inverse>("qgamma", logit, shape);
}

Real beta_logit_quantile(const Real& logit, const Real& a, const Real& b) {
  return node<beta_inverse>("qbeta", logit, a, b);
}

Real f_log_quantile(const Real& logit, const Real& a_reciprocal, const Real& b_reciprocal) {
  return node<f_inverse>("qf", logit, a_reciprocal, b_reciprocal);
}

Real t_quantile(const Real& logit, const Real& df) { return node<t_inverse>("qt", logit, 1 / df); }

}  // namespace tmbpy::stats
