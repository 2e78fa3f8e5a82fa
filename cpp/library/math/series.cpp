// The normalising sums of the Tweedie and Conway-Maxwell distributions.
#include "library/math/formula.hpp"
#include "library/math/node.hpp"
#include "library/math/root.hpp"
#include "library/math/short_compois.hpp"
#include "library/math/stirling.hpp"
#include "library/math/tabulated.hpp"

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

// log(j^j e^-j / j!): the log Poisson probability of j when that is the mean.
template <class T>
T poisson_peak(const T& j) {
  return j.value() == 0 ? 0.0 : gamma_peak(j) - log(j);
}

double poisson_peak(double j) {
  static const auto small = [] {
    std::array<double, 256> table{};  // the counts that most sums stay within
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
  // The peak's variance is m / sharpness, and its squared distance from 0 in deviations is m sharpness.
  constexpr double least_variance = 4, least_squared_distance = 200;
  if (m.value() > least_variance * sharpness.value() &&
      m.value() * sharpness.value() > least_squared_distance) {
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

// Below this shape of each gamma variable, derivatives of the Tweedie's sum by its power begin to cancel.
constexpr double nearly_gamma = 0.02;

// The sum mixes gamma densities over a total shape s that is `step` times a Poisson count, with mean k.
// Taking out a factor s shifts that count by 1, and leaves E exp(h(s) - h(k)), where h(s) = s log k - log Γ(s
// + 1). That follows from the moments of s - k, as a series in `step`.
template <class T>
T tweedie_near_gamma(const T& k, const T& step) {
  constexpr int degree = 18;  // enough for rounding up to nearly_gamma
  // Each is a Taylor coefficient times its degree: of h, and of the cumulant generating function of s - k.
  T h[degree + 1], cumulant[degree + 1];
  h[1] = log(k) - polygamma_of(0, k + 1), cumulant[1] = step;
  T scaled_cumulant = k;
  double factorial = 1;
  for (int n = 2; n <= degree; ++n) {
    factorial *= n - 1;
    h[n] = polygamma_of(n - 1, k + 1) / -factorial;
    cumulant[n] = (scaled_cumulant *= step) / factorial;
  }
  T exponential[degree + 1] = {1}, moment[degree + 1] = {1}, sum;
  factorial = 1;
  for (int n = 1; n <= degree; ++n) {
    for (int j = 1; j <= n; ++j) {
      exponential[n] += h[j] * exponential[n - j] / n;
      moment[n] += cumulant[j] * moment[n - j] / n;
    }
    sum += (factorial *= n) * exponential[n] * moment[n];
  }
  return gamma_peak(k) + log1p(sum);
}

constexpr auto tweedie_formula = [](const auto& log_precision, const auto& excess) {
  const auto p = 1 + excess;
  if (!(p.value() > 1 && p.value() <= 2)) return p * undefined;
  const auto shape = (2 - p) / (p - 1);
  if (shape.value() < nearly_gamma) return tweedie_near_gamma(exp(log_precision) / (p - 1), shape);
  const auto weight = [&](const auto& j) { return poisson_peak(j) + gamma_peak(j * shape); };
  return sum_over_peak(log_precision - log(2 - p), 1 + shape, 1, weight).log_sum;
};

thread_local ShortCompois short_compois;

template <class T>
Summary<T> compois_summary(const T& log_mode, const T& nu) {
  if (!is_shape(nu.value())) return {undefined, undefined};
  if (log_mode.value() == -infinity) return {0, -infinity};
  return sum_over_peak(log_mode, nu, 0, [&](const auto& j) { return nu * poisson_peak(j); });
}

constexpr auto compois_formula = [](const auto& log_mode, const auto& nu) {
  if (const auto found = short_compois.summary(log_mode * nu, nu)) return found->log_sum - nu * exp(log_mode);
  return compois_summary(log_mode, nu).log_sum;
};

// Of λ^j / j!^ν. Where λ is below 1 the terms fall from the first on, and ν may go to 0, the geometric limit.
template <class T>
Summary<T> compois_by_rate(const T& log_rate, const T& nu) {
  if (const auto found = short_compois.summary(log_rate, nu)) return *found;
  if (!(log_rate.value() < 0)) {
    const Summary<T> summary = compois_summary(log_rate / nu, nu);
    return {summary.log_sum + nu * exp(log_rate / nu), summary.log_mean};
  }
  if (!(nu.value() >= 0 && nu.value() < infinity)) return {undefined, undefined};
  if (log_rate.value() == -infinity) return {0, -infinity};
  LogSum<T> sum(0);
  for (double j = 0, log_factorial = 0; j <= max_series_terms; log_factorial += std::log(++j))
    if (!sum.add(j * log_rate - log_factorial * nu, j) && j > 2) return {sum.log_sum(), sum.log_mean()};
  return {undefined, undefined};
}

constexpr auto compois_rate_formula = [](const auto& log_rate, const auto& nu) {
  return compois_by_rate(log_rate, nu).log_sum;
};

constexpr auto compois_inverse = [](const auto& log_mean, const auto& nu) {
  if (!(nu.value() >= 0 && nu.value() < infinity)) return nu * undefined;
  // The mean is near mode + (1 - ν) / 2ν if that is large, and near the geometric's λ / (1 - λ) if λ is
  // small.
  const double mean = std::exp(log_mean.value()), v = nu.value(), mode = mean - (1 - v) / (2 * v);
  const double start = std::min(mean, mode) > 1 ? v * std::log(mode) : log_mean.value() - std::log1p(mean);
  const auto by_log_rate = [](const auto& x, const auto& y) { return compois_by_rate(x, y).log_mean; };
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

Real tweedie_series(const Real& log_precision, const Real& p) {
  return tabulated_node<tweedie_formula>("tweedie_series", log_precision, p - 1);
}

Real compois_series(const Real& log_mode, const Real& nu) {
  return tabulated_node<compois_formula>("compois_series", log_mode, nu);
}

Real compois_calc_logZ(const Real& loglambda, const Real& nu) {
  return tabulated_node<compois_rate_formula>("compois_calc_logZ", loglambda, nu);
}

Real compois_calc_loglambda(const Real& logmean, const Real& nu) {
  return tabulated_node<compois_inverse>("compois_calc_loglambda", logmean, nu);
}

Real combinom_calc_logZ(const Real& logitp, const Real& nu, const Real& size) {
  return node<combinom_formula>("combinom_calc_logZ", logitp, nu, size);
}

Real combinom_calc_logitp(const Real& mean, const Real& nu, const Real& size) {
  return node<combinom_inverse>("combinom_calc_logitp", log(mean / (size - mean)), nu, size);
}

}  // namespace tmbpy::stats
