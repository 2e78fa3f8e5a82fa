// The normal distribution function in its far tails, and its inverse.
#include "library/math/formula.hpp"
#include "library/math/node.hpp"
#include "library/math/root.hpp"
#include "library/math/stirling.hpp"

namespace tmbpy::stats {
namespace {

// Beyond this, derivatives of log Φ by erfc cancel, and the continued fraction converges quickly.
constexpr double far_tail = 5;

// φ(t) / (1 - Φ(t)) for t ≥ far_tail, by Laplace's continued fraction t + 1/(t + 2/(t + ...)).
template <class T>
T hazard(const T& t) {
  const int terms = 12 + static_cast<int>(160 / t.value());  // enough for rounding, from far_tail on
  T fraction = t;
  for (int k = terms; k > 0; --k) fraction = t + k / fraction;
  return fraction;
}

// A function with the given value whose derivative is the normal density.
template <class T>
T with_normal_slope(const T& x, double value) {
  const double z = x.value(), slope = T::order == 0 ? 0 : std::exp(-z * z / 2 - log_root_2pi);
  return slope == 0 ? value : compose(x, {value, slope, -z * slope / 2, (z * z - 1) * slope / 6});
}

template <class T>
T cdf(const T& z) {
  return with_normal_slope(z, std::erfc(-z.value() / root_2) / 2);
}

constexpr auto log_cdf = [](const auto& z) {
  if (z.value() == -infinity) return z;
  if (z.value() < -far_tail) return -0.5 * z * z - log_root_2pi - log(hazard(-z));
  return z.value() < 0 ? log(cdf(z)) : log1p(-cdf(-z));
};

constexpr auto logit_cdf = [](const auto& z) {
  if (z.value() < -1) return logit_from_log(log_cdf(z));
  if (z.value() > 1) return -logit_from_log(log_cdf(-z));
  return logit_above_half(with_normal_slope(z, std::erf(z.value() / root_2) / 2));
};

constexpr auto quantile = [](const auto& logit) {
  // The start has the right slope at 0 and the right growth in the tails.
  const double start = logit.value() / std::sqrt(8 / pi + std::abs(logit.value()) / 2);
  return invert(logit_cdf, start, 1, logit);
};

constexpr auto scaled_erfc = [](const auto& x) {
  const auto t = root_2 * x;
  if (t.value() == infinity) return decltype(t)(0);
  return t.value() > far_tail ? std::sqrt(2 / pi) / hazard(t) : 2 * exp(x * x) * cdf(-t);
};

}  // namespace

Real log_normal_cdf(const Real& z) { return node<log_cdf>("log_ndtr", z); }

Real normal_quantile(const Real& logit) { return node<quantile>("qnorm", logit); }

Real erfcx(const Real& x) { return node<scaled_erfc>("erfcx", x); }

Real erfinv(const Real& x) { return normal_quantile(2 * atanh(x)) / root_2; }

Real erfcinv(const Real& x) { return normal_quantile(-logit(x / 2)) / root_2; }

}  // namespace tmbpy::stats
