// The beta and F densities on jets, in a form whose derivatives stay accurate as a shape grows without end.
#pragma once

#include "library/math/stirling.hpp"

namespace tmbpy::stats {

// A point of a beta distribution, given by y = log(p / q) - log(a / b): the logarithm of an F variable, which
// keeps its distribution as one shape grows. That shape then enters each member by its reciprocal alone.
template <class T>
struct BetaPoint {
  BetaPoint(const T& y, const Shape<T>& first, const Shape<T>& second) : a(first), b(second) {
    if (y.value() + std::log(a.size.value()) <= std::log(b.size.value())) {
      locate(y);
    } else {
      mirror(), locate(-y), mirror();
    }
  }

  // Exchanges success and failure.
  void mirror() {
    std::swap(a, b), std::swap(p, q), std::swap(aq, bp), std::swap(a_gain, b_gain);
    excess = -excess;
  }

  // log(p^a q^b / B(a, b)), the log density of y.
  T log_density() const {
    const bool ascending = a.size.value() < b.size.value();
    return peak(ascending ? a.size : b.size, ascending ? b : a) + gamma_drop(a, a_gain, excess) +
           gamma_drop(b, b_gain, -excess);
  }

  Shape<T> a, b;
  T p, q, aq, bp;    // q is 1 - p
  T excess;          // b p - a q
  T a_gain, b_gain;  // the logarithms of p and q over their means

 private:
  // For p ≤ ½.
  void locate(const T& y) {
    const T log_a = log(a.size), scaled_odds = exp(y + log_a), odds = b.divide(scaled_odds);
    q = 1 / (1 + odds), p = odds * q, aq = a.size * q, bp = scaled_odds * q;
    excess = y.value() < 0 ? aq * expm1(y) : -bp * expm1(-y);
    const T log_total_by_b = a.size.value() <= b.size.value() ? log1p(b.divide(a.size))
                                                              : log_a - log(b.size) + log1p(a.divide(b.size));
    b_gain = log_total_by_b - log1p(odds);
    a_gain = y + b_gain;
  }

  static T peak(const T& low, const Shape<T>& high) {
    if (!high.is_large()) return gamma_peak(low) + gamma_peak(high.size) - gamma_peak(low + high.size);
    const T ratio = high.divide(low);
    return gamma_peak(low) - 0.5 * log1p(ratio) - stirling_remainder(high.reciprocal) +
           stirling_remainder(high.reciprocal / (1 + ratio));
  }
};

// The y of a logit. A shape of 0 leaves it as it is, since no formula then reads more than its sign.
template <class T>
T log_f_of(const T& logit, const T& a, const T& b) {
  if (!(a.value() > 0 && b.value() > 0)) return logit;
  T y = logit - log(a) + log(b);
  // Large shapes magnify the rounding of y, which is less with one logarithm.
  if (const double ratio = a.value() / b.value(); std::isnormal(ratio))
    y[0] = logit.value() - std::log(ratio);
  return y;
}

template <class T>
T log_f_kernel(const T& y, const Shape<T>& a, const Shape<T>& b) {
  if (!a.is_valid() || !b.is_valid()) return undefined;
  if (a.is_zero() || b.is_zero() || std::isinf(y.value())) return -infinity;
  return BetaPoint(y, a, b).log_density();
}

// The log density of the logit of a beta variable.
constexpr auto beta_kernel = [](const auto& logit, const auto& a, const auto& b) {
  return log_f_kernel(log_f_of(logit, a, b), shape_of(a), shape_of(b));
};

}  // namespace tmbpy::stats
