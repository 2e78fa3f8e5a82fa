// Densities of continuous distributions. What depends on scales and shapes alone is kept in its own summand.
#include "library/math/formula.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::stats {
namespace {

// log(1 + (x / scale)²), also where the square overflows.
Real log1p_square(const Real& x, const Real& scale) {
  const Real z = guarded_quotient(x, scale), plain = log1p(z * z);
  if (!(std::abs(z.value()) > 1e50)) return plain;
  return where(less(abs(z), 1e50), plain, 2 * (log(abs(x)) - log(scale)));
}

}  // namespace

Real dnorm(const Real& x, const Real& mean, const Real& sd, bool give_log) {
  const Real z = guarded_quotient(x - mean, sd);
  const Real result = -0.5 * (z * z) - (log(sd) + log_root_2pi);
  return give_log ? result : exp(result);
}

Real dlnorm(const Real& x, const Real& meanlog, const Real& sdlog, bool give_log) {
  const Real log_x = log(x);
  const Real inside = either(
      less_equal(x, 0), [&] { return require(equal(meanlog, meanlog)) - infinity; },
      [&] { return dnorm(log_x, meanlog, sdlog, true) - log_x; });
  return density(inside, 0, positive(sdlog), give_log);
}

Real dlogis(const Real& x, const Real& location, const Real& scale, bool give_log) {
  const Real z = guarded_quotient(x - location, scale);
  return density(-log1p_exp(z) - log1p_exp(-z) - log(scale), 0, 1, give_log);
}

Real dcauchy(const Real& x, const Real& location, const Real& scale, bool give_log) {
  return density(-log1p_square(x - location, scale) - log(pi * scale), 0, 1, give_log);
}

Real dt(const Real& x, const Real& df, bool give_log) {
  return density(-0.5 * (1 + 1 / df) * damped_square(x, 1 / df) + log_t_height(df), 0, positive(df),
                 give_log);
}

Real dsn(const Real& x, const Real& alpha, bool give_log) {
  const Real inside = dnorm(x, 0, 1, true) + log_2 + log_normal_cdf(guarded_product(alpha, x));
  return density(inside, is_infinite(x), equal(alpha, alpha), give_log);
}

Real dSHASHo(const Real& x, const Real& mu, const Real& sigma, const Real& nu, const Real& tau,
             bool give_log) {
  const Real z = (x - mu) / sigma, w = guarded_product(tau, asinh(z)) - nu;
  const Real log_cosh = logspace_add(w, -w) - log_2;
  const Real inside = dnorm(sinh(w), 0, 1, true) + log_cosh - 0.5 * log1p_square(z, 1) + log(tau / sigma);
  return density(inside, is_infinite(x), positive(sigma) * positive(tau), give_log);
}

Real dunif(const Real& x, const Real& min, const Real& max, bool give_log) {
  return density(-log(max - min), less(x, min) + less(max, x), less(min, max) * equal(x, x), give_log);
}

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

Real dexp(const Real& x, const Real& rate, bool give_log) {
  return density(log(rate) - guarded_product(rate, x), less(x, 0), positive(rate), give_log);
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

Real dlgamma(const Real& x, const Real& shape, const Real& scale, bool give_log) {
  const Real log_ratio = x - log(where(equal(shape, 0), 1, shape) * scale);
  const Real inside = guarded_product(shape, log_ratio - expm1(log_ratio)) + log_gamma_peak(shape);
  return density(inside, is_infinite(x), less_equal(0, shape) * positive(scale), give_log);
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

Real df(const Real& x, const Real& df1, const Real& df2, bool give_log) {
  // At 0 the density is 0 or infinite unless df1 is 2.
  const Real inside = either(
      equal(x, 0), [&] { return count_log(df1 / 2 - 1, x) - (1 + 2 / df2) * x; },
      [&] { return log_f_density(log(x), 2 / df1, 2 / df2) - log(x); });
  return density(inside, off_half_line(x), positive(df1) * positive(df2), give_log);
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

}  // namespace tmbpy::stats
