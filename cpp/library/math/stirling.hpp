// Parts of the gamma function, on jets, from which densities are built without cancellation.
#pragma once

#include "library/math/constants.hpp"
#include "library/math/jet.hpp"
#include "numeric/lanes/lanes.hpp"

namespace tmbpy::stats {

// From here on, so many terms give Stirling's series to rounding.
inline constexpr double stirling_start = 10;
inline constexpr int stirling_terms = 9;

// Derivative n of the digamma function.
double psi(int n, double x);

template <class T>
T polygamma_of(int n, const T& x) {
  std::array<double, 4> f{};
  for (int k = 0; k <= T::order; ++k) f[k] = psi(n + k, x.value()) / factorials[k];
  return compose(x, f);
}

// log Γ(a) - [(a - ½) log a - a + log √(2π)], given 1 / a for a ≥ stirling_start.
template <class T>
T stirling_remainder(const T& reciprocal) {
  constexpr auto series = [] {
    std::array<double, stirling_terms> c{};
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
template <class T>
T log1p_gap(const T& t) {
  // Beyond its end the quotient keeps its digits, and within it these terms suffice for third derivatives.
  constexpr double series_end = 0.1;
  constexpr auto series = [] {
    std::array<double, 22> c{};
    for (std::size_t k = 0; k < c.size(); ++k) c[k] = (k % 2 == 0 ? 1.0 : -1.0) / (k + 2);
    return c;
  }();
  return std::abs(t.value()) < series_end ? polynomial(t, series) : (1 - log1p(t) / t) / t;
}

// log Γ(a + x) - log Γ(a) - x log a, given 1 / a for a ≥ stirling_start.
template <class T>
T stirling_excess(const T& reciprocal, const T& x) {
  constexpr double few = 16;  // factors that cost less than the series
  if (x.is_constant() && x.value() >= 0 && x.value() <= few && x.value() == std::floor(x.value())) {
    T growth = 0;  // Π (1 + k / a), less 1
    for (int k = 1; k < x.value(); ++k) growth += k * reciprocal * (1 + growth);
    return log1p(growth);
  }
  const T t = x * reciprocal;
  return (x - 0.5) * log1p(t) - x * t * log1p_gap(t) + stirling_remainder(reciprocal / (1 + t)) -
         stirling_remainder(reciprocal);
}

// A shape with its reciprocal. A formula that reads a large shape by the reciprocal alone has no derivative
// that cancels as the shape grows, and holds at infinity.
template <class T>
struct Shape {
  bool is_valid() const { return reciprocal.value() > 0 || size.value() == 0; }
  bool is_zero() const { return size.value() == 0; }
  bool is_large() const { return size.value() >= stirling_start; }

  // x / a, 1 / (a + k), and (a + k) / (a + k + gap).
  T divide(const T& x) const { return is_large() ? x * reciprocal : x / size; }
  T reciprocal_past(double k) const {
    return is_large() ? reciprocal / (1 + k * reciprocal) : 1 / (size + k);
  }
  T share(double k, double gap) const {
    return is_large() ? 1 - gap * reciprocal_past(k + gap) : (size + k) / (size + (k + gap));
  }

  T size, reciprocal;
};

template <class T>
Shape<T> shape_of(const T& size) {
  return {size, 1 / size};
}

template <class T>
Shape<T> shape_of_reciprocal(T reciprocal) {
  constexpr double least = 1e-300;  // keeps the size finite, and changes no digit of a result
  if (reciprocal.value() >= 0 && reciprocal.value() < least) reciprocal[0] = least;
  return {1 / reciprocal, reciprocal};
}

// The log density of Student's t at 0, given 1 / df.
template <class T>
T t_log_height(const T& reciprocal) {
  if (2 * reciprocal.value() * stirling_start <= 1)
    return stirling_excess(2 * reciprocal, T(0.5)) - log_root_2pi;
  const T half = 0.5 / reciprocal;
  return gamma_peak(half) - gamma_peak(half + 0.5) + (half + 0.5) * log1p(reciprocal) - (0.5 + log_root_2pi);
}

// a log(y / a) - (y - a): how far log(y^a e^-y) lies below its peak. `gain` is log(y / a), and `excess` y -
// a.
template <class T>
T gamma_drop(const Shape<T>& a, const T& gain, const T& excess) {
  if (!(std::abs(excess.value()) < 0.5 * a.size.value())) return a.size * gain - excess;
  const T relative = a.divide(excess);
  return -excess * relative * log1p_gap(relative);
}

// The logit of ½ + excess, which keeps its digits near 0.
template <class T>
T logit_above_half(const T& excess) {
  return log1p(2 * excess / (0.5 - excess));
}

inline bool is_shape(double a) { return a > 0 && a < infinity; }
inline bool is_reciprocal(double r) { return r >= 0 && r < infinity; }

}  // namespace tmbpy::stats
