// Densities of continuous distributions. What depends on scales and shapes alone is kept in its own summand.
#include "math/formula.hpp"
#include "tmbpy/distributions.hpp"
#include "tmbpy/special.hpp"

namespace tmbpy::stats {
namespace {

// log(1 + (x / scale)²), also where the square overflows.
Real log1p_square(const Real& x, const Real& scale) {
  const Real z = x / scale, plain = log1p(z * z);
  if (!(std::abs(z.value()) > 1e50)) return plain;
  return where(less(abs(z), 1e50), plain, 2 * (log(abs(x)) - log(scale)));
}

}  // namespace

Real dnorm(const Real& x, const Real& mean, const Real& sd, bool give_log) {
  const Real z = (x - mean) / sd;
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
  const Real z = (x - location) / scale;
  return density(-log1p_exp(z) - log1p_exp(-z) - log(scale), 0, 1, give_log);
}

Real dcauchy(const Real& x, const Real& location, const Real& scale, bool give_log) {
  return density(-log1p_square(x - location, scale) - log(pi * scale), 0, 1, give_log);
}

Real dt(const Real& x, const Real& df, bool give_log) {
  const Real nu = at_most(df, endless);

  return density(-0.5 * (nu + 1) * log1p_square(x, sqrt(nu)) + log_t_height(nu), 0, 1, give_log);
}

Real dsn(const Real& x, const Real& alpha, bool give_log) {
  const Real inside = dnorm(x, 0, 1, true) + log_2 + log_normal_cdf(alpha * x);
  return density(inside, is_infinite(x), equal(alpha, alpha), give_log);
}

Real dSHASHo(const Real& x, const Real& mu, const Real& sigma, const Real& nu, const Real& tau,
             bool give_log) {
  const Real z = (x - mu) / sigma, w = tau * asinh(z) - nu;
  const Real log_cosh = logspace_add(w, -w) - log_2;
  const Real inside = dnorm(sinh(w), 0, 1, true) + log_cosh - 0.5 * log1p_square(z, 1) + log(tau / sigma);
  return density(inside, is_infinite(x), positive(sigma) * positive(tau), give_log);
}

Real dunif(const Real& x, const Real& min, const Real& max, bool give_log) {
  return density(-log(max - min), less(x, min) + less(max, x), less(min, max) * equal(x, x), give_log);
}

Real dbeta(const Real& x, const Real& shape1, const Real& shape2, bool give_log) {
  if (!x.depends_on_parameters() && x.value() > 0 && x.value() < 1)
    return density(log_beta_density(x, shape1, shape2), 0, 1, give_log);
  const auto plain = [&] {
    return count_log(shape1 - 1, x) + count_log1p(shape2 - 1, -x) - lbeta(shape1, shape2);
  };
  const auto careful = [&] { return log_beta_density(x, shape1, shape2); };
  const Real inside =
      is_large(shape1.value() + shape2.value()) ? either(positive(x) * less(x, 1), careful, plain) : plain();
  return density(inside, less(x, 0) + less(1, x), positive(shape1) * positive(shape2), give_log);
}

Real dexp(const Real& x, const Real& rate, bool give_log) {
  return density(log(rate) - rate * x, less(x, 0), positive(rate), give_log);
}

Real dgamma(const Real& x, const Real& shape, const Real& scale, bool give_log) {
  constexpr double tiny = 1e-30;  // below which the ratio to the mean might underflow
  const auto careful = [&] { return log_gamma_density(x / (shape * scale), shape) - log(x); };
  const auto plain = [&] { return count_log(shape - 1, x) - x / scale - shape * log(scale) - lgamma(shape); };
  // Ordinary data need no guard, since invalid parameters make that formula NaN.
  if (!x.depends_on_parameters() && x.value() >= tiny && x.value() < infinity)
    return density(careful(), 0, 1, give_log);
  return density(either(less(x, tiny), plain, careful), off_half_line(x), positive(shape) * positive(scale),
                 give_log);
}

Real dlgamma(const Real& x, const Real& shape, const Real& scale, bool give_log) {
  const Real log_ratio = x - log(shape * scale);
  const Real inside = shape * (log_ratio - expm1(log_ratio)) + log_gamma_density(1, shape);
  return density(inside, is_infinite(x), positive(shape) * positive(scale), give_log);
}

Real dweibull(const Real& x, const Real& shape, const Real& scale, bool give_log) {
  const Real z = x / scale;
  const Real inside = either(
      equal(x, 0), [&] { return count_log(shape - 1, x) - where(equal(shape, 1), z, 0); },
      [&] {
        const Real log_z = log(z);
        return (shape - 1) * log_z - exp(shape * log_z);
      });
  return density(inside + log(shape / scale), off_half_line(x), positive(shape) * positive(scale), give_log);
}

Real df(const Real& x, const Real& df1, const Real& df2, bool give_log) {
  const Real a = at_most(df1, endless) / 2, b = at_most(df2, endless) / 2;
  const Real inside = either(
      equal(x, 0), [&] { return count_log(a - 1, x) + a * log(a / b) - lbeta(a, b); },
      [&] { return logit_beta_density(log(x * a / b), a, b) - log(x); });
  return density(inside, off_half_line(x), positive(df1) * positive(df2), give_log);
}

Real dtweedie(const Real& x, const Real& mu, const Real& phi, const Real& p, bool give_log) {
  // The variable is a Poisson number of gamma variables. Their expected number at a mean m is
  // exp(log_count(m)).
  const auto log_count = [&](const Real& m) { return (2 - p) * log(m) - log(phi * (2 - p)); };
  const auto at_zero = [&] { return where(equal(mu, 0), 0, -exp(log_count(mu))); };
  const auto above_zero = [&] {
    // The series is taken at mean x, so it does not depend on mu. The deviance makes up the difference.
    const Real shape = (2 - p) / (p - 1), log_ratio = log(mu / x), own_count = log_count(x);
    const Real half_deviance =
        exp(own_count) * (expm1((2 - p) * log_ratio) + shape * expm1((1 - p) * log_ratio));
    return tweedie_series(own_count, shape) - log(x) - half_deviance;
  };
  const Real valid = less_equal(0, mu) * (positive(phi) * less(1, p) * less(p, 2));
  return density(either(equal(x, 0), at_zero, above_zero), off_half_line(x), valid, give_log);
}

}  // namespace tmbpy::stats
