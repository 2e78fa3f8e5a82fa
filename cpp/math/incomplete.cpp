// The incomplete gamma and beta functions, and their inverses.
//
// Each finds the tail on the far side of x from the bulk, so that the other tail follows without
// cancellation.
#include "math/formula.hpp"
#include "math/node.hpp"
#include "math/quadrature.hpp"
#include "math/root.hpp"
#include "math/stirling.hpp"

namespace tmbpy::stats {
namespace {

// Series need about 10 √shape terms. Beyond this shape a density is so nearly normal that quadrature serves.
constexpr double large_shape = 1000;
constexpr int max_terms = 10000;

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
  constexpr double drop = 50;
  const double reach = 2 * drop / (std::abs(slope) + std::hypot(slope, std::sqrt(2 * drop * curvature)));
  const T area = integrate([&](double t) { return exp(change(t)); }, 0, slope > 0 ? -reach : reach);
  return (slope > 0 ? 1 : -1) * logit_from_log(log_density + log(area));
}

// With a tiny shape the lower tail is nearly 1 even far to the left, so its complement has few digits.
template <class T>
bool complement_cancels(const T& logit, const T& shape) {
  return shape.value() < 0.01 && logit.value() > 4;
}

// The logit at `x`, from that at a point further right and the area between them.
template <class T, class LogDensity>
T logit_from_the_right(const T& x, double right, const T& logit_there, LogDensity log_density) {
  const T width = right - x;
  const int panels = static_cast<int>(std::min(1 + width.value() / 8, 100.0));
  const T area = width * integrate([&](double u) { return exp(log_density(x + u * width)); }, 0, 1, panels);
  return -logit_from_log(log(area + exp(-log1p_exp(logit_there))));
}

template <class T>
T incomplete_gamma(const T& log_x, const T& a) {
  if (!is_shape(a.value())) return undefined;
  const T x = exp(log_x), excess = x - a, peak = gamma_peak(a);
  if (log_x.value() == -infinity || x.value() == infinity) return log_x.value() * infinity;
  const T log_density = peak + gamma_drop(a, log_x, excess);
  if (a.value() > large_shape)
    return logit_by_quadrature(log_density, -excess.value(), x.value(), [&](double t) {
      const double growth = std::expm1(t);  // t = log(1 + growth)
      return -t * excess - x * (growth * growth * log1p_gap(jets::Plain(growth)).value());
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
                              [&](const T& s) { return peak + gamma_drop(a, s, exp(s) - a); });
}

constexpr auto gamma_formula = [](const auto& log_x, const auto& a) { return incomplete_gamma(log_x, a); };

// The lower tail, by the even part of its continued fraction (DiDonato and Morris, 1992). That takes the
// distance from the mean as one number, so it stays accurate where p rounds to 1.
template <class T>
T beta_by_fraction(const T& logit, const T& a, const T& b) {
  const Odds x(logit);
  const T distance = a * x.q - b * x.p + 1;
  const T fraction = continued_fraction(a / (a + 1) * distance, [&](int n) {
    const T shared = x.p / (a + (2 * n - 1)), falling = n * (b - n) * shared;
    return std::pair((a + (n - 1)) * shared * falling * (a + b + (n - 1)),
                     n + falling + (a + n) / (a + (2 * n + 1)) * (distance + n * (1 + x.q)));
  });
  return logit_from_log(beta_kernel(x, a, b) - log(fraction));
}

// For p below (a + 1) / (a + b + 2), where the fraction converges quickly.
template <class T>
T beta_on_the_left(const T& logit_p, const T& a, const T& b) {
  const T logit = beta_by_fraction(logit_p, a, b);
  if (!complement_cancels(logit, a)) return logit;
  const double right = std::log((a.value() + 1) / (b.value() + 1));
  return logit_from_the_right(logit_p, right, -beta_by_fraction(T(-right), b, a),
                              [&](const T& s) { return beta_kernel(Odds(s), a, b); });
}

// For p ≤ ½.
template <class T>
T beta_by_quadrature(const T& logit, const T& a, const T& b) {
  const Odds x(logit);
  const T slope = a * x.q - b * x.p, n = a + b;
  return logit_by_quadrature(beta_kernel(x, a, b), slope.value(), (n * x.p * x.q).value(),
                             [&](double t) { return a * t - n * log1p(x.p * std::expm1(t)); });
}

constexpr auto beta_formula = [](const auto& logit, const auto& a,
                                 const auto& b) -> std::decay_t<decltype(a)> {
  if (!is_shape(a.value()) || !is_shape(b.value())) return undefined;
  if (std::isinf(logit.value())) return logit.value();
  if (std::min(a.value(), b.value()) > large_shape)
    return logit.value() < 0 ? beta_by_quadrature(logit, a, b) : -beta_by_quadrature(-logit, b, a);
  const bool below = logit.value() < std::log((a.value() + 1) / (b.value() + 1));
  return below ? beta_on_the_left(logit, a, b) : -beta_on_the_left(-logit, b, a);
};

constexpr auto t_formula = [](const auto& t, const auto& df) -> std::decay_t<decltype(t)> {
  using T = std::decay_t<decltype(t)>;
  if (!is_shape(df.value())) return undefined;
  const T half = df / 2;
  if (t.value() * t.value() * (1 + 1 / df.value()) > 0.25) {
    if (std::isinf(t.value())) return t.value();
    const double side = t.value() < 0 ? -1 : 1;
    const T both_tails = beta_formula(log(df) - 2 * log(side * t), half, T(0.5));
    return -side * logit_from_log(-log1p_exp(-both_tails) - log_2);
  }
  // That form is singular at 0, so here the density's binomial series is integrated term by term.
  const T ratio = -t * t / df;
  T sum = 1, term = 1;
  for (int n = 1; !is_negligible(term, sum); ++n)
    sum += (term *= ratio * (half + (n - 0.5)) / n) / (2 * n + 1);

  const T above_half = t * sum * exp(t_log_height(df));
  return log1p(2 * above_half / (0.5 - above_half));
};

constexpr auto gamma_inverse = [](const auto& logit, const auto& a) {
  if (!is_shape(a.value())) return a * undefined;
  return invert(gamma_formula, std::log(a.value()), 1 / std::sqrt(1 + a.value()), logit, a);
};

constexpr auto beta_inverse = [](const auto& logit, const auto& a, const auto& b) {
  if (!is_shape(a.value()) || !is_shape(b.value())) return a * undefined;
  const double scale = 1 / std::sqrt(1 + std::min(a.value(), b.value()));
  return invert(beta_formula, std::log(a.value() / b.value()), scale, logit, a, b);
};

constexpr auto t_inverse = [](const auto& logit, const auto& df) {
  if (!is_shape(df.value())) return df * undefined;
  // By asinh(t) the heavy tails are straight.
  const auto by_asinh = [](const auto& s, const auto& nu) { return t_formula(sinh(s), nu); };
  const auto t = sinh(invert(by_asinh, 0, 0.5, logit, df));
  return std::abs(t.value()) > 1e308 ? t * infinity : t;
};

}  // namespace

Real gamma_logit(const Real& log_x, const Real& shape) { return node<gamma_formula>("pgamma", log_x, shape); }

Real beta_logit(const Real& logit_x, const Real& a, const Real& b) {
  return node<beta_formula>("pbeta", logit_x, a, b);
}

Real t_logit(const Real& t, const Real& df) { return node<t_formula>("pt", t, df); }

Real gamma_log_quantile(const Real& logit, const Real& shape) {
  return node<gamma_inverse>("qgamma", logit, shape);
}

Real beta_logit_quantile(const Real& logit, const Real& a, const Real& b) {
  return node<beta_inverse>("qbeta", logit, a, b);
}

Real t_quantile(const Real& logit, const Real& df) { return node<t_inverse>("qt", logit, df); }

}  // namespace tmbpy::stats
