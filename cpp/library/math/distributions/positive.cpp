// The gamma and beta distributions and their relatives. In a density, what depends on scales and shapes alone
// is kept in its own summand.
#include "library/math/distributions/parts.hpp"

namespace tmbpy::stats {
namespace {

// The logarithm of a standard gamma variable, since one of small shape underflows. Marsaglia and Tsang
// (2000).
double log_gamma_draw(Generator& generator, double shape) {
  if (shape == 0) return -infinity;  // A total of no events.
  if (!(shape > 0 && shape < infinity)) return undefined;
  if (shape < 1) {
    const double larger = log_gamma_draw(generator, shape + 1);
    return larger + std::log(generator.uniform()) / shape;
  }
  constexpr double tiny = 1e-4;  // below which one term of the series in e is the more accurate
  const double d = shape - 1.0 / 3, c = 1 / std::sqrt(9 * d);
  for (;;) {
    const double z = generator.normal(), e = c * z;
    if (e <= -1) continue;
    // The cube v = (1 + e)³ is accepted with log probability z²/2 + d (1 - v + log v), which is small where e
    // is.
    const double log_v = 3 * std::log1p(e);
    const double bound =
        std::abs(e) < tiny ? -0.75 * d * e * e * e * e : z * z / 2 + d * (log_v - std::expm1(log_v));
    if (std::log(generator.uniform()) < bound) return std::log(d) + log_v;
  }
}

double logit_beta_draw(Generator& generator, double a, double b) {
  const double first = log_gamma_draw(generator, a);
  return first - log_gamma_draw(generator, b);
}

}  // namespace

Real dbeta(const Real& x, const Real& shape1, const Real& shape2, bool give_log) {
  const auto interior = [&] { return log_beta_density(x, shape1, shape2); };
  if (!x.depends_on_parameters() && x.value() > 0 && x.value() < 1)
    return density(interior(), 0, 1, give_log);
  const auto at_an_end = [&] {
    // The density is 0 or infinite unless the shape of this end is 1, and then 1 / B(a, b) is the other
    // shape.
    const Real other = where(equal(x, 0), shape2, shape1);
    return where(equal(other, 0), -infinity,
                 count_log(shape1 - 1, x) + count_log1p(shape2 - 1, -x) + log(other));
  };
  return density(either(equal(x, 0) + equal(x, 1), at_an_end, interior), less(x, 0) + less(1, x),
                 less_equal(0, shape1) * less_equal(0, shape2), give_log);
}

Real pbeta(const Real& q, const Real& shape1, const Real& shape2, Tail tail) {
  return between(tail, q, 0, 1, less_equal(0, shape1) * less_equal(0, shape2),
                 [&] { return from_logit(tail, beta_logit(logit(q), shape1, shape2)); });
}

Real qbeta(const Real& p, const Real& shape1, const Real& shape2, Tail tail) {
  return invlogit(beta_logit_quantile(to_logit(tail, p), shape1, shape2));
}

double rbeta(Generator& generator, double shape1, double shape2) {
  const double draw = 1 / (1 + std::exp(-logit_beta_draw(generator, shape1, shape2)));
  return shape1 == 0 || shape2 == 0 ? draw : inside_unit(draw);
}

Real dexp(const Real& x, const Real& rate, bool give_log) {
  return density(log(rate) - guarded_product(rate, x), less(x, 0), positive(rate), give_log);
}

Real pexp(const Real& q, const Real& rate, Tail tail) {
  return between(tail, q, 0, infinity, less_equal(0, rate),
                 [&] { return from_log(mirrored(tail), -guarded_product(rate, q)); });
}

Real qexp(const Real& p, const Real& rate, Tail tail) {
  return -to_log(mirrored(tail), p) / rate + require(positive(rate));
}

double rexp(Generator& generator, double rate) {
  return rate > 0 ? -std::log(generator.uniform()) / rate : undefined;
}

Real dgamma(const Real& x, const Real& shape, const Real& scale, bool give_log) {
  constexpr double tiny = 1e-30;  // below which x / scale might underflow
  const auto careful = [&] { return log_gamma_density(x / scale, shape) - log(x); };
  const auto plain = [&] {
    const Real log_gamma = where(equal(x, 0) * equal(shape, 0), 0, lgamma(shape));
    return count_log(shape - 1, x) - x / scale - shape * log(scale) - log_gamma;
  };
  // Ordinary data need no guard, since invalid parameters make that formula NaN.
  if (!x.depends_on_parameters() && x.value() >= tiny && x.value() < infinity)
    return density(careful(), 0, 1, give_log);
  return density(either(less(x, tiny), plain, careful), off_half_line(x),
                 less_equal(0, shape) * positive(scale), give_log);
}

Real pgamma(const Real& q, const Real& shape, const Real& scale, Tail tail) {
  return between(tail, q, 0, infinity, less_equal(0, shape) * positive(scale),
                 [&] { return from_logit(tail, gamma_logit(log(q / scale), shape)); });
}

Real qgamma(const Real& p, const Real& shape, const Real& scale, Tail tail) {
  return located(0, scale, exp(gamma_log_quantile(to_logit(tail, p), shape)));
}

double rgamma(Generator& generator, double shape, double scale) {
  if (!(scale >= 0)) return undefined;
  const double log_draw = log_gamma_draw(generator, shape), standard = std::exp(log_draw);
  const double draw = standard < least_positive ? std::exp(log_draw + std::log(scale)) : scale * standard;
  return shape == 0 || scale == 0 ? draw : inside_half_line(draw);
}

Real dlgamma(const Real& x, const Real& shape, const Real& scale, bool give_log) {
  const Real log_ratio = x - log(where(equal(shape, 0), 1, shape) * scale);
  const Real inside = guarded_product(shape, log_ratio - expm1(log_ratio)) + log_gamma_peak(shape);
  return density(inside, is_infinite(x), less_equal(0, shape) * positive(scale), give_log);
}

Real plgamma(const Real& q, const Real& shape, const Real& scale, Tail tail) {
  return between(tail, q, -infinity, infinity, less_equal(0, shape) * positive(scale),
                 [&] { return from_logit(tail, gamma_logit(q - log(scale), shape)); });
}

double rlgamma(Generator& generator, double shape, double scale) {
  return std::log(scale) + log_gamma_draw(generator, shape);
}

Real dweibull(const Real& x, const Real& shape, const Real& scale, bool give_log) {
  const Real inside = either(
      equal(x, 0), [&] { return count_log(shape - 1, x) - where(equal(shape, 1), x / scale, 0); },
      [&] {
        const Real log_z = log(x) - log(scale);
        return guarded_product(shape - 1, log_z) - exp(shape * log_z);
      });
  return density(inside + log(shape / scale), off_half_line(x), positive(shape) * positive(scale), give_log);
}

Real pweibull(const Real& q, const Real& shape, const Real& scale, Tail tail) {
  return between(tail, q, 0, infinity, positive(shape) * positive(scale), [&] {
    // A tiny cumulative hazard equals the lower tail, and may underflow.
    const Real log_hazard = shape * log(q / scale), result = from_log(mirrored(tail), -exp(log_hazard));
    return tail.lower && tail.give_log ? where(less(log_hazard, log_below_rounding), log_hazard, result)
                                       : result;
  });
}

Real qweibull(const Real& p, const Real& shape, const Real& scale, Tail tail) {
  // A tiny lower tail equals the cumulative hazard, and may underflow.
  const Real z = to_logit(tail, p);
  const Real log_hazard = where(less(z, log_below_rounding), z, log(log1p_exp(z)));
  return located(0, scale, exp(log_hazard / shape)) + require(positive(shape));
}

double rweibull(Generator& generator, double shape, double scale) {
  const double standard = qweibull(generator.uniform(), shape, 1).value();
  return scale > 0 ? inside_half_line(scale * standard) : scale == 0 && shape > 0 ? 0 : undefined;
}

Real df(const Real& x, const Real& df1, const Real& df2, bool give_log) {
  // At 0 the density is 0 or infinite unless df1 is 2.
  const Real inside = either(
      equal(x, 0), [&] { return count_log(df1 / 2 - 1, x) - (1 + 2 / df2) * x; },
      [&] { return log_f_density(log(x), 2 / df1, 2 / df2) - log(x); });
  return density(inside, off_half_line(x), positive(df1) * positive(df2), give_log);
}

Real pf(const Real& q, const Real& df1, const Real& df2, Tail tail) {
  return between(tail, q, 0, infinity, positive(df1) * positive(df2),
                 [&] { return from_logit(tail, f_logit(log(q), 2 / df1, 2 / df2)); });
}

Real qf(const Real& p, const Real& df1, const Real& df2, Tail tail) {
  return exp(f_log_quantile(to_logit(tail, p), 2 / df1, 2 / df2)) + require(positive(df1) * positive(df2));
}

double rf(Generator& generator, double df1, double df2) {
  const double a = std::min(df1, endless) / 2, b = std::min(df2, endless) / 2;
  return inside_half_line(std::exp(std::log(b / a) + logit_beta_draw(generator, a, b)));
}

Real dtweedie(const Real& x, const Real& mu, const Real& phi, const Real& p, bool give_log) {
  // The variable is the sum of a Poisson number of gamma variables. At a mean m, that number's own mean is
  // exp(log_precision(m)) / (2 - p).
  const auto log_precision = [&](const Real& m) { return (2 - p) * log(m) - log(phi); };
  const auto at_zero = [&] { return where(equal(mu, 0), 0, -exp(log_precision(mu)) / (2 - p)); };
  const auto above_zero = [&] {
    // The series is taken at mean x, so it does not depend on mu. The deviance makes up the difference.
    const Real log_ratio = log(mu / x), own = log_precision(x);
    const Real half_deviance =
        exp(own) * log_ratio * (exprel((2 - p) * log_ratio) - exprel((1 - p) * log_ratio));
    return tweedie_series(own, p) - log(x) - where(equal(mu, 0), infinity, half_deviance);
  };
  const Real valid = less_equal(0, mu) * (positive(phi) * less(1, p) * less_equal(p, 2));
  return density(either(equal(x, 0), at_zero, above_zero), off_half_line(x), valid, give_log);
}

Real ptweedie(const Real& q, const Real& mu, const Real& phi, const Real& p, Tail tail) {
  const Real log_count = (2 - p) * log(mu) - log(phi * (2 - p));
  const auto above_zero = [&] {
    const Real log_x = log(q / (phi * (p - 1))) - (p - 1) * log(mu);
    return from_logit(tail, either(
                                equal(p, 2), [&] { return gamma_logit(log_x, 1 / phi); },
                                [&] { return tweedie_logit(log_x, log_count, (2 - p) / (p - 1)); }));
  };
  const Real valid = less_equal(0, mu) * (positive(phi) * less(1, p) * less_equal(p, 2));
  return bounded(tail, less(q, 0), equal(q, infinity) + equal(mu, 0) * less_equal(0, q), valid, [&] {
    return either(equal(q, 0), [&] { return from_log(tail, -exp(log_count)); }, above_zero);
  });
}

double rtweedie(Generator& generator, double mu, double phi, double p) {
  if (!(mu >= 0 && phi > 0 && p > 1 && p <= 2)) return undefined;
  if (p == 2) return rgamma(generator, 1 / phi, phi * mu);
  const double count = rpois(generator, std::pow(mu, 2 - p) / (phi * (2 - p)));
  return count == 0 ? 0 : rgamma(generator, count * (2 - p) / (p - 1), phi * (p - 1) * std::pow(mu, p - 1));
}

}  // namespace tmbpy::stats
