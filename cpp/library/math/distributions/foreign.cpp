// The distributions that models reach only through scipy.stats, which gives them a location and a scale.
#include "library/math/distributions/parts.hpp"

namespace tmbpy::stats {
namespace {

// log(1 + c x) / c, which is smooth through c = 0, and infinite where 1 + c x is not positive.
Real power_logarithm(const Real& x, const Real& c) {
  // Below this |c x| the quotient's derivatives cancel, and these terms of its series are exact to rounding.
  constexpr double series_end = 0.01, series_terms = 12;
  const Real w = guarded_product(c, x);
  Real series = 0;
  for (double k = series_terms; k > 0; --k) series = 1 / k - w * series;
  const Real quotient = where(less_equal(w, -1), sign(x) * infinity, log1p(w) / c);
  return where(is_infinite(x) * equal(c, 0), x, where(less(abs(w), series_end), x * series, quotient));
}

double inverse_power_logarithm(double y, double c) { return y * exprel(c * y).value(); }

}  // namespace

Real dlaplace(const Real& x, const Real& location, bool give_log) {
  return density(-abs(x - location) - log_2, 0, 1, give_log);
}

double rlaplace(Generator& generator, double location) {
  const double rise = rexp(generator, 1);
  return location + rise - rexp(generator, 1);
}

Real dgumbel_r(const Real& x, const Real& location, bool give_log) {
  return density(location - x - exp(location - x), is_infinite(x), 1, give_log);
}

Real pgumbel_r(const Real& q, const Real& location, Tail tail) {
  // A tiny upper tail equals the hazard, and may underflow.
  const Real log_hazard = location - q, result = pexp(exp(log_hazard), 1, mirrored(tail));
  return !tail.lower && tail.give_log ? where(less(log_hazard, log_below_rounding), log_hazard, result)
                                      : result;
}

double rgumbel_r(Generator& generator, double location) { return location - std::log(rexp(generator, 1)); }

Real dgenextreme(const Real& x, const Real& c, bool give_log) {
  const Real y = power_logarithm(x, -c);
  return density((c - 1) * y - exp(-y), is_infinite(y), 1, give_log);
}

Real pgenextreme(const Real& q, const Real& c, Tail tail) {
  return pgumbel_r(power_logarithm(q, -c), 0, tail);
}

double rgenextreme(Generator& generator, double c) {
  return inverse_power_logarithm(rgumbel_r(generator, 0), -c);
}

Real dgenpareto(const Real& x, const Real& c, bool give_log) {
  const Real y = power_logarithm(x, c);
  return density(-guarded_product(c + 1, y), less(x, 0) + is_infinite(y), 1, give_log);
}

Real pgenpareto(const Real& q, const Real& c, Tail tail) { return pexp(power_logarithm(q, c), 1, tail); }

double rgenpareto(Generator& generator, double c) { return inverse_power_logarithm(rexp(generator, 1), c); }

Real dfisk(const Real& x, const Real& shape, bool give_log) {
  const Real inside = log(shape) + count_log(shape - 1, x) - 2 * log1p_exp(shape * log(x));
  return density(inside, off_half_line(x), positive(shape), give_log);
}

Real pfisk(const Real& q, const Real& shape, Tail tail) {
  return between(tail, q, 0, infinity, positive(shape), [&] { return from_logit(tail, shape * log(q)); });
}

double rfisk(Generator& generator, double shape) {
  return inside_half_line(std::exp(rlogis(generator, 0, 1 / shape)));
}

Real dhalfnorm(const Real& x, const Real& scale, bool give_log) {
  return density(dnorm(x, 0, scale, true) + log_2, less(x, 0), positive(scale), give_log);
}

double rhalfnorm(Generator& generator, double scale) { return std::abs(rnorm(generator, 0, scale)); }

Real dhalfcauchy(const Real& x, const Real& scale, bool give_log) {
  return density(dcauchy(x, 0, scale, true) + log_2, less(x, 0), positive(scale), give_log);
}

double rhalfcauchy(Generator& generator, double scale) { return std::abs(rcauchy(generator, 0, scale)); }

Real dtruncnorm(const Real& x, const Real& min, const Real& max, bool give_log) {
  // By symmetry the mass is taken in the lower tail, where it is accurate.
  const Real low = where(positive(min), -max, min), high = where(positive(min), -min, max);
  const Real log_mass = logspace_sub(pnorm(high, 0, 1, {true, true}), pnorm(low, 0, 1, {true, true}));
  return density(dnorm(x, 0, 1, true) - log_mass, less(x, min) + less(max, x), less(min, max), give_log);
}

double rtruncnorm(Generator& generator, double min, double max) {
  if (!(min < max)) return undefined;
  if (min > 0) return -rtruncnorm(generator, -max, -min);
  const double u = generator.uniform();
  const Real log_p = logspace_add(std::log1p(-u) + log_normal_cdf(min), std::log(u) + log_normal_cdf(max));
  return std::clamp(qnorm(at_most(log_p, -least_positive), 0, 1, {true, true}).value(), min, max);
}

Real dinvgamma(const Real& x, const Real& shape, bool give_log) {
  return density(-(shape + 1) * log(x) - 1 / x - lgamma(shape), less_equal(x, 0), positive(shape), give_log);
}

double rinvgamma(Generator& generator, double shape) { return 1 / rgamma(generator, shape, 1); }

Real dinvgauss(const Real& x, const Real& mean, bool give_log) {
  const Real excess = x / mean - 1;
  return density(-(3 * log(x) + excess * excess / x) / 2 - log_root_2pi, off_half_line(x) + equal(x, 0),
                 positive(mean), give_log);
}

// Two values give the exponent of one normal draw, and a coin chooses (Michael, Schucany and Haas, 1976).
double rinvgauss(Generator& generator, double mean) {
  if (!(mean > 0)) return undefined;
  const double z = generator.normal(), w = mean * z * z / 2, ratio = 1 + w + std::sqrt(w * (2 + w));
  return generator.uniform() * (1 + ratio) < 1 ? mean * ratio : mean / ratio;
}

Real dwrapcauchy(const Real& x, const Real& c, bool give_log) {
  const Real half = sin(x / 2),
             inside = log((1 - c * c) / ((1 - c) * (1 - c) + 4 * c * half * half) / (2 * pi));
  return density(inside, less(x, 0) + less(2 * pi, x), positive(c) * less(c, 1), give_log);
}

double rwrapcauchy(Generator& generator, double c) {
  const double half = pi * generator.uniform();
  return c > 0 && c < 1 ? 2 * std::atan2((1 - c) * std::sin(half), (1 + c) * std::cos(half)) : undefined;
}

Real dvonmises(const Real& x, const Real& kappa, bool give_log) {
  const Real half = sin(x / 2), inside = -2 * kappa * (half * half) - log(2 * pi * besselI_scaled(kappa, 0));
  return density(inside, is_infinite(x), less_equal(0, kappa) * equal(x, x), give_log);
}

// Rejection. As |sin(x / 2)| ≥ |x| / π within a turn, a normal density covers this one. A flat one covers it
// more closely where it is wide.
double rvonmises(Generator& generator, double kappa) {
  if (!(kappa >= 0 && kappa < infinity)) return undefined;
  for (const bool is_wide = kappa < 1;;) {
    const double z = is_wide ? 0 : generator.normal();
    const double x = is_wide ? runif(generator, -pi, pi) : z * pi / 2 / std::sqrt(kappa),
                 half = std::sin(x / 2);
    if (std::abs(x) <= pi && std::log(generator.uniform()) < z * z / 2 - kappa * half * half * 2) return x;
  }
}

}  // namespace tmbpy::stats
