// The normalising sums of the Tweedie and Conway-Maxwell distributions.
#include "math/series.hpp"

#include "math/formula.hpp"
#include "math/node.hpp"
#include "math/root.hpp"
#include "math/stirling.hpp"
#include "tmbpy/special.hpp"

namespace tmbpy::stats {
namespace {

using jets::Plain;

constexpr double negligible_log = -52;  // leaves room for the polynomial factors of third derivatives

// A sum of terms that are given as logarithms, and the mean of their positions.
template <class T>
class LogSum {
 public:
  // `reference` is about the largest term. Taking out its derivatives too keeps those of the sum accurate.
  explicit LogSum(const T& reference) : reference_(reference) {}

  // Returns whether the term mattered.
  template <class Position>
  bool add(const T& log_term, const Position& position) {
    const T relative = log_term - reference_, term = exp(relative);
    sum_ += term;
    moment_ += term * position;
    return relative.value() > negligible_log;
  }

  T log_sum() const { return reference_ + log(sum_); }
  T log_mean() const { return log(moment_ / sum_); }

 private:
  T reference_, sum_, moment_;
};

template <class T>
struct Summary {
  T log_sum, log_mean;
};

// log(j^j e^-j / j!): the log Poisson probability of j when that is the mean.
template <class T>
T poisson_peak(const T& j) {
  return j.value() == 0 ? 0.0 : gamma_peak(j) - log(j);
}

double poisson_peak(double j) {
  static const auto small = [] {
    std::array<double, 256> table{};
    for (std::size_t k = 0; k < table.size(); ++k) table[k] = poisson_peak(Plain(k)).value();
    return table;
  }();
  return j < small.size() ? small[static_cast<std::size_t>(j)] : poisson_peak(Plain(j)).value();
}

// Sums exp(weight(j) + sharpness [j log(m / j) - m + j]) over j ≥ first, where the weight varies slowly.
template <class T, class Weight>
Summary<T> sum_over_peak(const T& log_m, const T& sharpness, double first, Weight weight) {
  const T m = exp(log_m);
  if (!(m.value() < infinity)) return {undefined, log_m};
  if (m.value() > 4 * sharpness.value() && m.value() * sharpness.value() > 200) {
    // A wide peak far from 0 sums to its integral, which the trapezoid rule gives in steps of half a standard
    // deviation. The points move with the parameters, so that the derivatives do not cancel. They reach 11
    // deviations down, and the test above puts 0 at least √200 ≈ 14 away.
    const T step = 0.5 / (sqrt(m) * sqrt(sharpness));
    LogSum<T> sum(weight(m));
    for (int k = -22; k <= 26; ++k) {
      const T e = k * step;
      sum.add(weight(m * (1 + e)) + 0.25 * k * k * ((1 + e) * log1p_gap(e) - 1), 1 + e);
    }
    return {sum.log_sum() + log_m + log(step), sum.log_mean() + log_m};
  }
  const auto term = [&](double j) {
    return weight(j) + sharpness * (j == 0 ? -m : j * (log_m - std::log(j)) - (m - j));
  };
  double peak = std::max(first, std::floor(m.value()));
  if (term(peak + 1).value() > term(peak).value()) peak += 1;
  LogSum<T> sum(term(peak));
  for (const double direction : {1, -1})
    for (double distance = direction < 0, j; (j = peak + direction * distance) >= first; ++distance) {
      if (distance > max_series_terms) return {undefined, undefined};
      // The mean needs its first terms even where they are nothing beside the one at 0.
      if (!sum.add(term(j), j) && j > 2) break;
    }
  return {sum.log_sum(), sum.log_mean()};
}

constexpr auto tweedie_formula = [](const auto& log_count, const auto& shape) {
  if (!is_shape(shape.value())) return shape * undefined;
  const auto weight = [&](const auto& j) { return poisson_peak(j) + gamma_peak(j * shape); };
  return sum_over_peak(log_count, 1 + shape, 1, weight).log_sum;
};

template <class T>
Summary<T> compois_summary(const T& log_mode, const T& nu) {
  if (!is_shape(nu.value())) return {undefined, undefined};
  if (log_mode.value() == -infinity) return {0, -infinity};
  return sum_over_peak(log_mode, nu, 0, [&](const auto& j) { return nu * poisson_peak(j); });
}

constexpr auto compois_formula = [](const auto& log_mode, const auto& nu) {
  return compois_summary(log_mode, nu).log_sum;
};

constexpr auto compois_inverse = [](const auto& log_mean, const auto& nu) {
  if (!is_shape(nu.value())) return nu * undefined;
  // The mean is near mode + (1 - ν) / 2ν if that is large, and near the geometric's λ / (1 - λ) if λ is
  // small.
  const double mean = std::exp(log_mean.value()), v = nu.value(), mode = mean - (1 - v) / (2 * v);
  const double start = std::min(mean, mode) > 1 ? v * std::log(mode) : log_mean.value() - std::log1p(mean);
  const auto by_log_rate = [](const auto& x, const auto& y) { return compois_summary(x / y, y).log_mean; };
  return invert(by_log_rate, start, v + 0.25 / (1 + mean), log_mean, nu);
};

template <class T>
Summary<T> combinom_summary(const T& logit, const T& nu, double size) {
  if (!is_combinom_size(size)) return {undefined, undefined};
  double peak = 0, peak_log_choose = 0, highest = 0;
  for_each_log_choose(size, [&](double k, double log_choose) {
    const double term = k * logit.value() + nu.value() * log_choose;
    if (term > highest) highest = term, peak = k, peak_log_choose = log_choose;
  });
  LogSum<T> sum(peak * logit + peak_log_choose * nu);
  for_each_log_choose(size, [&](double k, double log_choose) { sum.add(k * logit + log_choose * nu, k); });
  return {sum.log_sum(), sum.log_mean()};
}

constexpr auto combinom_formula = [](const auto& logit, const auto& nu, const auto& size) {
  return combinom_summary(logit, nu, size.value()).log_sum;
};

// The logit of mean / size, which is the logit itself if ν is 1.
constexpr auto combinom_inverse = [](const auto& share, const auto& nu, const auto& size) {
  const double n = size.value();
  if (!is_combinom_size(n)) return nu * undefined;
  const auto logit_share = [n](const auto& logit, const auto& v) {
    const double side = logit.value() < 0 ? 1 : -1;  // by symmetry, work where the mean is small
    return side * logit_from_log(combinom_summary(side * logit, v, n).log_mean - std::log(n));
  };
  return invert(logit_share, 0, nu.value() < 1 ? 1 / n : 1, share, nu);
};

}  // namespace

Real tweedie_series(const Real& log_count, const Real& shape) {
  return node<tweedie_formula>("tweedie_series", log_count, shape);
}

Real compois_series(const Real& log_mode, const Real& nu) {
  return node<compois_formula>("compois_series", log_mode, nu);
}

Real compois_calc_logZ(const Real& loglambda, const Real& nu) {
  const Real log_mode = loglambda / nu;
  return nu * exp(log_mode) + compois_series(log_mode, nu);
}

Real compois_calc_loglambda(const Real& logmean, const Real& nu) {
  return node<compois_inverse>("compois_calc_loglambda", logmean, nu);
}

Real combinom_calc_logZ(const Real& logitp, const Real& nu, const Real& size) {
  return node<combinom_formula>("combinom_calc_logZ", logitp, nu, size);
}

Real combinom_calc_logitp(const Real& mean, const Real& nu, const Real& size) {
  return node<combinom_inverse>("combinom_calc_logitp", log(mean / (size - mean)), nu, size);
}

}  // namespace tmbpy::stats
