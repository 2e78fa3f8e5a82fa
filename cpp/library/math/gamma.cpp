// The gamma function's relatives.
#include "library/math/beta.hpp"
#include "library/math/formula.hpp"
#include "library/math/node.hpp"

namespace tmbpy::stats {

double psi(int n, double x) {
  const double sign = n % 2 == 0 ? 1 : -1;
  if (x == 0) return -sign * infinity;
  if (x < 0) {
    // By the reflection formula, ψₙ(x) - (-1)ⁿ ψₙ(1 - x) has period 1.
    const double above = x - std::floor(x), below = std::ceil(x) - x;
    if (!(above > 0)) return n % 2 == 0 ? undefined : infinity;
    return psi(n, above) + sign * (psi(n, 1 - x) - psi(n, below));
  }
  double factorial = 1, sum = 0;
  for (int k = 2; k <= n; ++k) factorial *= k;
  for (; x < stirling_start + 2 * n; x += 1) sum += __builtin_powi(1 / x, n + 1);
  // The Euler-Maclaurin formula for the rest of Σ (x + k)^-(n+1).
  const double power = std::pow(x, -n);
  sum += (n == 0 ? -std::log(x) : power / n) + power / (2 * x);
  double factor = power * (n + 1) / (2 * x * x);
  for (int k = 1; k <= stirling_terms; ++k) {
    sum += bernoulli[k - 1] * factor;
    factor *= (n + 2 * k) * (n + 2 * k + 1) / ((2 * k + 1) * (2 * k + 2) * x * x);
  }
  return -sign * factorial * sum;
}

namespace {

// Beyond this order n! overflows in a third derivative.
constexpr int max_polygamma = 167;

constexpr auto polygamma_formula = [](const auto& order, const auto& x) {
  const double n = order.value();
  return n >= 0 && n <= max_polygamma && n == std::floor(n) ? polygamma_of(static_cast<int>(n), x)
                                                            : undefined;
};

constexpr auto gamma_formula = [](const auto& x) {
  std::array<double, 4> log_ratio{};
  for (int k = 1; k <= x.order; ++k) log_ratio[k] = psi(k - 1, x.value()) / factorials[k];
  return std::tgamma(x.value()) * exp(compose(x, log_ratio));
};

constexpr auto f_formula = [](const auto& y, const auto& a_reciprocal, const auto& b_reciprocal) {
  return log_f_kernel(y, shape_of_reciprocal(a_reciprocal), shape_of_reciprocal(b_reciprocal));
};

// Above this the caller takes the difference of two lgamma, so no time is spent there.
constexpr double small_reciprocal = 1.0 / 32;

constexpr auto excess_formula = [](const auto& reciprocal, const auto& x) {
  return reciprocal.value() > small_reciprocal ? 0.0 : stirling_excess(reciprocal, x);
};

constexpr auto t_height_formula = [](const auto& reciprocal) {
  return is_reciprocal(reciprocal.value()) ? t_log_height(reciprocal) : undefined;
};

Real is_pole(const Real& x) { return less_equal(x, 0) * equal(x, floor(x)); }

// Γ(x) is negative where the floor of x is negative and odd.
Real gamma_sign(const Real& x) { return where(less(x, 0) * less(2 * floor(x / 2), floor(x)), -1, 1); }

Real log_abs_choose(const Real& n, const Real& k) {
  const Real rest = n - k, ascending = less(k, rest);
  const Real high = where(ascending, rest, k), low = where(ascending, k, rest);
  return either(
      is_pole(low + 1), [] { return -infinity; },
      [&] { return log_rising(high + 1, low) - lgamma(low + 1); });
}

}  // namespace

Real log_rising_excess(const Real& reciprocal, const Real& x) {
  if (is_constant(x, 0) || is_constant(x, 1)) return 0;
  const Real small = less_equal(reciprocal, small_reciprocal);
  return either(
      small, [&] { return node<excess_formula>("log_rising", reciprocal, x); },
      [&] { return log_rising(where(small, 1, 1 / reciprocal), x) + x * log(reciprocal); });
}

Real log_t_height(const Real& df) { return node<t_height_formula>("dt", 1 / df); }

Real logit_beta_density(const Real& logit, const Real& a, const Real& b) {
  return node<beta_kernel>("logit_beta_density", logit, a, b);
}

Real log_f_density(const Real& log_x, const Real& a_reciprocal, const Real& b_reciprocal) {
  return node<f_formula>("log_f_density", log_x, a_reciprocal, b_reciprocal);
}

const Function gamma_node{"gamma", 1, evaluate_formula<gamma_formula, 1>};

Real gamma(const Real& x) { return apply(gamma_node, x); }

Real digamma(const Real& x) { return polygamma(0, x); }

Real polygamma(const Real& n, const Real& x) { return node<polygamma_formula>("polygamma", n, x); }

Real factorial(const Real& x) { return where(less(x, 0), 0, gamma(x + 1)); }

Real lfactorial(const Real& x) { return lgamma(x + 1); }

Real log_abs_beta(const Real& a, const Real& b) {
  const Real ascending = less(a, b);
  const Real high = where(ascending, b, a), low = where(ascending, a, b);
  return lgamma(low) - log_rising(high, low) + require(equal(high, high));
}

Real lbeta(const Real& a, const Real& b) {
  return log_abs_beta(a, b) + require(less_equal(0, a) * less_equal(0, b));
}

Real beta(const Real& a, const Real& b) {
  return gamma_sign(a) * gamma_sign(b) * gamma_sign(a + b) * exp(log_abs_beta(a, b));
}

Real lchoose(const Real& n, const Real& k) {
  // Beyond -1 the coefficient is 0 at whole numbers, and changes sign between them.
  const Real low = where(less(k, n - k), k, n - k);
  return log_abs_choose(n, k) + require(less_equal(0, n) * (less(-1, low) + equal(low, floor(low))));
}

Real comb(const Real& n, const Real& k) {
  return either(less(k, 0) + less(n, k), [] { return 0; }, [&] { return choose(n, k); });
}

Real choose(const Real& n, const Real& k) {
  const Real sign = gamma_sign(n + 1) * gamma_sign(k + 1) * gamma_sign(n - k + 1);
  const Real result = sign * exp(log_abs_choose(n, k)) + require(equal(n, n) * (1 - is_pole(n + 1)));
  const auto is_whole = [](const Real& x) { return is_constant(x, std::floor(x.value())); };
  constexpr double max_exact = 1e15;  // a double holds every whole number up to about 9e15
  if (!is_whole(n) || !is_whole(k) || !(result.value() > 0 && result.value() < max_exact)) return result;
  // Whole numbers give the exact count. Each partial product is itself a binomial coefficient.
  const double low = std::min(k.value(), n.value() - k.value());
  long double count = 1;
  for (double i = 1; i <= low; ++i) count = count * (n.value() - low + i) / i;
  return static_cast<double>(count);
}

}  // namespace tmbpy::stats
