// The Conway-Maxwell-Poisson sum Σ λ^j / j!^ν where it has few terms, as it has for ordinary counts.
//
// Its derivatives by log λ and -ν are the joint moments of j and log j!. So one pass on plain numbers gives
// them all, with no exponential for each term.
#pragma once

#include <optional>

#include "library/math/constants.hpp"
#include "library/math/jet.hpp"

namespace tmbpy::stats {

// The logarithms of a sum, and of the mean position of its terms.
template <class T>
struct Summary {
  T log_sum, log_mean;
};

class ShortCompois {
 public:
  // Nothing where the sum is long, or lies so near 0 or so far from it that its moments would lose digits.
  template <class T>
  std::optional<Summary<T>> summary(const T& log_rate, const T& nu) {
    const double x = log_rate.value(), v = nu.value();
    if (!(v > least_nu && v < most_nu && x > least_log_rate && x < v * most_log_mode)) return {};
    const int count = fill_terms(std::exp(x), v);
    if (count == most_terms) return {};

    double sum = 0, mean = 0, mean_log = 0;
    for (int j = 0; j < count; ++j)
      sum += terms_[j], mean += terms_[j] * j, mean_log += terms_[j] * log_factorials_[j];
    mean /= sum, mean_log /= sum;

    // Central moments: of the power p of j, and the power q of log j!.
    constexpr int order = T::order;
    double moments[order + 2][order + 1] = {};
    for (int j = 0; j < count * (order > 0); ++j) {
      const double a = j - mean, b = log_factorials_[j] - mean_log;
      double by_b = terms_[j];
#pragma GCC unroll 4
      for (int q = 0; q <= order; ++q, by_b *= b) {
        double product = by_b;
#pragma GCC unroll 5
        for (int p = 0; p + q <= order + 1; ++p, product *= a) moments[p][q] += product;
      }
    }

    // E exp(a dx + b dy) and E a exp(a dx + b dy), by their Taylor series.
    const T dx = log_rate - x, dy = v - nu;
    T growth = 1, shift, by_dy = 1;
    for (int q = 0; q <= order; by_dy *= dy, ++q) {
      T product = by_dy;
      for (int p = 0; p + q <= order; product *= dx, ++p) {
        const double scale = 1 / (sum * factorials[p] * factorials[q]);
        if (p + q > 1) growth += product * (scale * moments[p][q]);
        if (p + q > 0) shift += product * (scale * moments[p + 1][q]);
      }
    }
    return Summary<T>{log(growth * sum) + mean * dx + mean_log * dy, log(shift / growth + mean)};
  }

 private:
  static constexpr int most_terms = 256;
  static constexpr double least_nu = 0.05, most_nu = 8, least_log_rate = -5, most_log_mode = 4;
  static constexpr double negligible = 1e-21;  // leaves room for the powers of j in the moments

  // Gives how many matter. The powers of j are kept, since most models have one ν.
  int fill_terms(double rate, double nu) {
    if (nu != nu_) nu_ = nu, known_ = 1;
    double largest = 1;
    for (int j = 1; j < most_terms; ++j) {
      if (j == known_) {
        const double log_j = std::log(known_++);
        powers_[j] = std::exp(-nu * log_j), log_factorials_[j] = log_factorials_[j - 1] + log_j;
      }
      terms_[j] = terms_[j - 1] * (rate * powers_[j]);
      if (terms_[j] < negligible * largest) return j;
      largest = std::max(largest, terms_[j]);
    }
    return most_terms;
  }

  double nu_ = 0;
  int known_ = 1;
  std::array<double, most_terms> powers_{}, log_factorials_{}, terms_{1};
};

}  // namespace tmbpy::stats
