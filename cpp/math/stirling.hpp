// Parts of the gamma function, on jets, from which densities are built without cancellation.
#pragma once

#include "math/constants.hpp"
#include "math/jet.hpp"

namespace tmbpy::stats {

// The Bernoulli numbers B₂, B₄, ...
inline constexpr std::array<double, 9> bernoulli = {
    1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510, 43867.0 / 798};

inline constexpr double stirling_start = 10;

// log Γ(a) - [(a - ½) log a - a + log √(2π)], given 1 / a for a ≥ stirling_start.
template <class T>
T stirling_remainder(const T& reciprocal) {
  constexpr auto series = [] {
    std::array<double, bernoulli.size()> c{};
    for (std::size_t k = 0; k < c.size(); ++k) c[k] = bernoulli[k] / ((2 * k + 2) * (2 * k + 1));
    return c;
  }();
  return reciprocal * polynomial(reciprocal * reciprocal, series);
}

// log(a^a e^-a / Γ(a)), for a > 0. It grows only as ½ log a.
template <class T>
T gamma_peak(const T& shape) {
  return univariate(shape, [](const auto& a) {
    if (a.value() >= stirling_start) return 0.5 * log(a) - log_root_2pi - stirling_remainder(1 / a);
    auto product = a, b = a + 1;  // Γ(b) = product Γ(a)
    for (; b.value() < stirling_start; b += 1) product *= b;
    return a * log(a) - (b - 0.5) * log(b) + (b - a) + log(product) - log_root_2pi -
           stirling_remainder(1 / b);
  });
}

// (t - log(1 + t)) / t², which is ½ at 0.
inline constexpr double log1p_series_end = 0.1;
template <class T>
T log1p_gap(const T& t) {
  constexpr auto series = [] {
    std::array<double, 22> c{};
    for (std::size_t k = 0; k < c.size(); ++k) c[k] = (k % 2 == 0 ? 1.0 : -1.0) / (k + 2);
    return c;
  }();
  return std::abs(t.value()) < log1p_series_end ? polynomial(t, series) : (1 - log1p(t) / t) / t;
}

// log Γ(a + x) - log Γ(a) - x log a, given 1 / a for a ≥ stirling_start.
template <class T>
T stirling_excess(const T& reciprocal, const T& x) {
  if (x.is_constant() && x.value() >= 0 && x.value() <= 16 && x.value() == std::floor(x.value())) {
    T growth = 0;  // Π (1 + k / a), less 1
    for (int k = 1; k < x.value(); ++k) growth += k * reciprocal * (1 + growth);
    return log1p(growth);
  }
  const T t = x * reciprocal;
  return (x - 0.5) * log1p(t) - x * t * log1p_gap(t) + stirling_remainder(reciprocal / (1 + t)) -
         stirling_remainder(reciprocal);
}

// The log density of Student's t at 0.
template <class T>
T t_log_height(const T& df) {
  const T half = df / 2;
  if (half.value() >= stirling_start) return stirling_excess(1 / half, T(0.5)) - log_root_2pi;
  return gamma_peak(half) - gamma_peak(half + 0.5) + (half + 0.5) * log1p(1 / df) - (0.5 + log_root_2pi);
}

// a log(y / a) - (y - a): how far log(y^a e^-y) lies below its peak. `excess` is y - a.
template <class T>
T gamma_drop(const T& a, const T& log_y, const T& excess) {
  const T relative = excess / a;
  if (std::abs(relative.value()) < 0.5) return -excess * relative * log1p_gap(relative);
  return a * (log_y - log(a)) - excess;
}

// A probability with its complement and their logarithms, each to full precision.
template <class T>
struct Odds {
  explicit Odds(const T& logit)
      : log_p(-log1p_exp(-logit)), log_q(-log1p_exp(logit)), p(exp(log_p)), q(exp(log_q)) {}
  T log_p, log_q, p, q;
};

// log(p^a q^b / B(a, b)): the log density of the logit of a beta variable.
template <class T>
T beta_kernel(const Odds<T>& x, const T& a, const T& b) {
  const T log_n = log(a + b), excess = x.p * b - x.q * a;
  return gamma_peak(a) + gamma_peak(b) - gamma_peak(a + b) + gamma_drop(a, x.log_p + log_n, excess) +
         gamma_drop(b, x.log_q + log_n, -excess);
}

inline bool is_shape(double a) { return a > 0 && a < infinity; }

}  // namespace tmbpy::stats
