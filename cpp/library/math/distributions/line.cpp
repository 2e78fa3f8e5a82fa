// Distributions on the whole line, and the log-normal and the uniform. In a density, what depends on scales
// and shapes alone is kept in its own summand.
#include "library/math/distributions/parts.hpp"

namespace tmbpy::stats {
namespace {

// log(1 + (x / scale)²), also where the square overflows.
Real log1p_square(const Real& x, const Real& scale) {
  constexpr double huge = 1e50;  // whose square can still be cubed, as a third derivative does
  const Real z = guarded_quotient(x, scale), plain = log1p(z * z);
  if (!(std::abs(z.value()) > huge)) return plain;
  return where(less(abs(z), huge), plain, 2 * (log(abs(x)) - log(scale)));
}

Real standard_normal_tail(const Real& z, Tail tail) {
  const Real own = tail.lower ? z : -z;
  return tail.give_log ? log_normal_cdf(own) : 0.5 * erfc(own * (-1 / root_2));
}

// Moves a standardised draw that has overflowed inside the line, with room left for a scale.
double inside_line(double x) {
  constexpr double farthest = 1e300;
  return std::clamp(x, -farthest, farthest);
}

}  // namespace

Real dnorm(const Real& x, const Real& mean, const Real& sd, bool give_log) {
  const Real z = guarded_quotient(x - mean, sd);
  const Real result = -0.5 * (z * z) - (log(sd) + log_root_2pi);
  return give_log ? result : exp(result);
}

Real pnorm(const Real& q, const Real& mean, const Real& sd, Tail tail) {
  const Real is_point = equal(sd, 0);
  return bounded(tail, equal(q, -infinity) + is_point * less(q, mean),
                 equal(q, infinity) + is_point * less_equal(mean, q), less_equal(0, sd),
                 [&] { return standard_normal_tail((q - mean) / sd, tail); });
}

Real qnorm(const Real& p, const Real& mean, const Real& sd, Tail tail) {
  return located(mean, sd, normal_quantile(to_logit(tail, p)));
}

double rnorm(Generator& generator, double mean, double sd) {
  return sd >= 0 ? mean + sd * generator.normal() : undefined;
}

Real dlnorm(const Real& x, const Real& meanlog, const Real& sdlog, bool give_log) {
  const Real log_x = log(x);
  const Real inside = either(
      less_equal(x, 0), [&] { return require(equal(meanlog, meanlog)) - infinity; },
      [&] { return dnorm(log_x, meanlog, sdlog, true) - log_x; });
  return density(inside, 0, positive(sdlog), give_log);
}

Real plnorm(const Real& q, const Real& meanlog, const Real& sdlog, Tail tail) {
  return pnorm(where(less_equal(q, 0), -infinity, log(q)), meanlog, sdlog, tail);
}

Real qlnorm(const Real& p, const Real& meanlog, const Real& sdlog, Tail tail) {
  return exp(qnorm(p, meanlog, sdlog, tail));
}

double rlnorm(Generator& generator, double meanlog, double sdlog) {
  const double log_draw = rnorm(generator, meanlog, sdlog);
  return std::isfinite(log_draw) ? inside_half_line(std::exp(log_draw)) : std::exp(log_draw);
}

Real dlogis(const Real& x, const Real& location, const Real& scale, bool give_log) {
  const Real z = guarded_quotient(x - location, scale);
  return density(-log1p_exp(z) - log1p_exp(-z) - log(scale), 0, 1, give_log);
}

Real plogis(const Real& q, const Real& location, const Real& scale, Tail tail) {
  return between(tail, q, -infinity, infinity, positive(scale),
                 [&] { return from_logit(tail, (q - location) / scale); });
}

Real qlogis(const Real& p, const Real& location, const Real& scale, Tail tail) {
  return located(location, scale, to_logit(tail, p));
}

double rlogis(Generator& generator, double location, double scale) {
  return qlogis(generator.uniform(), location, scale).value();
}

Real dcauchy(const Real& x, const Real& location, const Real& scale, bool give_log) {
  return density(-log1p_square(x - location, scale) - log(pi * scale), 0, 1, give_log);
}

Real pcauchy(const Real& q, const Real& location, const Real& scale, Tail tail) {
  return between(tail, q, -infinity, infinity, positive(scale), [&] {
    return from_logit(tail, log(atan2(scale, location - q) / atan2(scale, q - location)));
  });
}

Real qcauchy(const Real& p, const Real& location, const Real& scale, Tail tail) {
  const Real z = to_logit(tail, p);
  const Real standard =
      where(less(abs(z), 1), tan(pi / 2 * tanh(z / 2)), sign(z) / tan(pi * invlogit(-abs(z))));
  return located(location, scale, standard);
}

double rcauchy(Generator& generator, double location, double scale) {
  return qcauchy(generator.uniform(), location, scale).value();
}

Real dt(const Real& x, const Real& df, bool give_log) {
  return density(-0.5 * (1 + 1 / df) * damped_square(x, 1 / df) + log_t_height(df), 0, positive(df),
                 give_log);
}

Real pt(const Real& q, const Real& df, Tail tail) {
  return between(tail, q, -infinity, infinity, positive(df),
                 [&] { return from_logit(tail, t_logit(q, df)); });
}

Real qt(const Real& p, const Real& df, Tail tail) {
  return t_quantile(to_logit(tail, p), df) + require(positive(df));
}

double rt(Generator& generator, double df) {
  const double z = generator.normal();
  return df == infinity ? z
                        : inside_line(z * std::exp((std::log(df / 2) - rlgamma(generator, df / 2, 1)) / 2));
}

Real dsn(const Real& x, const Real& alpha, bool give_log) {
  const Real inside = dnorm(x, 0, 1, true) + log_2 + log_normal_cdf(guarded_product(alpha, x));
  return density(inside, is_infinite(x), equal(alpha, alpha), give_log);
}

double rsn(Generator& generator, double alpha) {
  const double folded = std::abs(generator.normal());
  return (alpha * folded + generator.normal()) / std::hypot(1, alpha);
}

Real norm2SHASHo(const Real& x, const Real& mu, const Real& sigma, const Real& nu, const Real& tau) {
  return located(mu, sigma, sinh((asinh(x) + nu) / tau)) + require(positive(tau));
}

Real dSHASHo(const Real& x, const Real& mu, const Real& sigma, const Real& nu, const Real& tau,
             bool give_log) {
  const Real z = (x - mu) / sigma, w = guarded_product(tau, asinh(z)) - nu;
  const Real log_cosh = logspace_add(w, -w) - log_2;
  const Real inside = dnorm(sinh(w), 0, 1, true) + log_cosh - 0.5 * log1p_square(z, 1) + log(tau / sigma);
  return density(inside, is_infinite(x), positive(sigma) * positive(tau), give_log);
}

Real pSHASHo(const Real& q, const Real& mu, const Real& sigma, const Real& nu, const Real& tau, Tail tail) {
  return between(tail, q, -infinity, infinity, positive(sigma) * positive(tau), [&] {
    return standard_normal_tail(sinh(guarded_product(tau, asinh((q - mu) / sigma)) - nu), tail);
  });
}

Real qSHASHo(const Real& p, const Real& mu, const Real& sigma, const Real& nu, const Real& tau, Tail tail) {
  return norm2SHASHo(qnorm(p, 0, 1, tail), mu, sigma, nu, tau);
}

double rSHASHo(Generator& generator, double mu, double sigma, double nu, double tau) {
  const double standard = norm2SHASHo(generator.normal(), 0, 1, nu, tau).value();
  return sigma >= 0 ? mu + sigma * inside_line(standard) : undefined;
}

Real dunif(const Real& x, const Real& min, const Real& max, bool give_log) {
  return density(-log(max - min), less(x, min) + less(max, x), less(min, max) * equal(x, x), give_log);
}

Real punif(const Real& q, const Real& min, const Real& max, Tail tail) {
  return between(tail, q, min, max, less(min, max), [&] {
    const Real below = (q - min) / (max - min), above = (max - q) / (max - min);
    const Real own = tail.lower ? below : above, other = tail.lower ? above : below;
    return tail.give_log ? where(less(own, 0.5), log(own), log1p(-other)) : own;
  });
}

Real qunif(const Real& p, const Real& min, const Real& max, Tail tail) {
  const Real own = tail.give_log ? exp(p) : p, other = tail.give_log ? -expm1(p) : 1 - p;
  const Real valid = less(min, max) * less_equal(0, own) * less_equal(0, other);
  return (tail.lower ? min * other + max * own : min * own + max * other) + require(valid);
}

double runif(Generator& generator, double min, double max) {
  return min <= max ? min + (max - min) * generator.uniform() : undefined;
}

}  // namespace tmbpy::stats
