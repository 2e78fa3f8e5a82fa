// Quantiles.
#include "library/math/tail.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::stats {
namespace {

Real located(const Real& location, const Real& scale, const Real& standard) {
  const auto at_an_end = [&] { return standard + require(equal(location, location)); };
  return either(is_infinite(standard), at_an_end,
                [&] { return location + guarded_product(scale, standard); }) +
         require(less_equal(0, scale));
}

}  // namespace

Real qnorm(const Real& p, const Real& mean, const Real& sd, bool lower_tail, bool give_log) {
  return located(mean, sd, normal_quantile(Tail{lower_tail, give_log}.to_logit(p)));
}

Real qlnorm(const Real& p, const Real& meanlog, const Real& sdlog, bool lower_tail, bool give_log) {
  return exp(qnorm(p, meanlog, sdlog, lower_tail, give_log));
}

Real qlogis(const Real& p, const Real& location, const Real& scale, bool lower_tail, bool give_log) {
  return located(location, scale, Tail{lower_tail, give_log}.to_logit(p));
}

Real qcauchy(const Real& p, const Real& location, const Real& scale, bool lower_tail, bool give_log) {
  const Real z = Tail{lower_tail, give_log}.to_logit(p);
  const Real standard =
      where(less(abs(z), 1), tan(pi / 2 * tanh(z / 2)), sign(z) / tan(pi * invlogit(-abs(z))));
  return located(location, scale, standard);
}

Real qt(const Real& p, const Real& df, bool lower_tail, bool give_log) {
  return t_quantile(Tail{lower_tail, give_log}.to_logit(p), df) + require(positive(df));
}

Real norm2SHASHo(const Real& x, const Real& mu, const Real& sigma, const Real& nu, const Real& tau) {
  return located(mu, sigma, sinh((asinh(x) + nu) / tau)) + require(positive(tau));
}

Real qSHASHo(const Real& p, const Real& mu, const Real& sigma, const Real& nu, const Real& tau,
             bool lower_tail, bool give_log) {
  return norm2SHASHo(qnorm(p, 0, 1, lower_tail, give_log), mu, sigma, nu, tau);
}

Real qunif(const Real& p, const Real& min, const Real& max, bool lower_tail, bool give_log) {
  const Real own = give_log ? exp(p) : p, other = give_log ? -expm1(p) : 1 - p;
  const Real valid = less(min, max) * less_equal(0, own) * less_equal(0, other);
  return (lower_tail ? min * other + max * own : min * own + max * other) + require(valid);
}

Real qbeta(const Real& p, const Real& shape1, const Real& shape2, bool lower_tail, bool give_log) {
  return invlogit(beta_logit_quantile(Tail{lower_tail, give_log}.to_logit(p), shape1, shape2));
}

Real qexp(const Real& p, const Real& rate, bool lower_tail, bool give_log) {
  return -Tail{!lower_tail, give_log}.to_log(p) / rate + require(positive(rate));
}

Real qgamma(const Real& p, const Real& shape, const Real& scale, bool lower_tail, bool give_log) {
  return located(0, scale, exp(gamma_log_quantile(Tail{lower_tail, give_log}.to_logit(p), shape)));
}

Real qweibull(const Real& p, const Real& shape, const Real& scale, bool lower_tail, bool give_log) {
  // A tiny lower tail equals the cumulative hazard, and may underflow.
  const Real z = Tail{lower_tail, give_log}.to_logit(p);
  const Real log_hazard = where(less(z, -40), z, log(log1p_exp(z)));
  return located(0, scale, exp(log_hazard / shape)) + require(positive(shape));
}

Real qf(const Real& p, const Real& df1, const Real& df2, bool lower_tail, bool give_log) {
  return exp(f_log_quantile(Tail{lower_tail, give_log}.to_logit(p), 2 / df1, 2 / df2)) +
         require(positive(df1) * positive(df2));
}

}  // namespace tmbpy::stats
