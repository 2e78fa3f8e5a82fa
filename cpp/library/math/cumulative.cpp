// Distribution functions.
#include "library/math/tail.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::stats {
namespace {

Real standard_normal(const Real& z, Tail tail) {
  const Real own = tail.lower ? z : -z;
  return tail.give_log ? log_normal_cdf(own) : 0.5 * erfc(own * (-1 / root_2));
}

// The distribution function of a count, given the log probability of 0, and logit(k + 1) for larger k.
// `at_one` marks where all the probability lies at or below q.
template <class Logit>
Real count_tail(const Real& q, Tail tail, const Real& log_at_zero, const Real& at_one, const Real& valid,
                Logit logit) {
  // The formula for 0 comes first, since it has the right slope where the distribution is degenerate.
  const Real beyond = less_equal(1, q) * at_one + equal(q, infinity);
  return tail.bounded(less(q, 0), beyond, valid, [&] {
    return either(
        less(q, 1), [&] { return tail.from_log(log_at_zero); },
        [&] { return tail.from_logit(logit(floor(q) + 1)); });
  });
}

Real binomial(const Real& q, const Real& size, const Real& logit_p, const Real& log_q, Tail tail) {
  const Real valid = less_equal(0, size) * less(size, infinity) * equal(logit_p, logit_p);
  const Real at_one = less_equal(size, q) + equal(logit_p, -infinity);
  return count_tail(q, tail, count_times(size, log_q), at_one, valid,
                    [&](const Real& next) { return beta_logit(-logit_p, size - next + 1, next); });
}

Real negative_binomial(const Real& q, const Real& size, const Real& logit_p, const Real& log_p, Tail tail) {
  return count_tail(q, tail, guarded_product(size, log_p), equal(logit_p, infinity),
                    less_equal(0, size) * less(-infinity, logit_p),
                    [&](const Real& next) { return beta_logit(logit_p, size, next); });
}

// The negative binomial by its mean and 1 / size, in which it passes smoothly into the Poisson.
Real overdispersed(const Real& q, const Real& log_mu, const Real& reciprocal, const Real& log_at_zero,
                   const Real& valid, Tail tail) {
  return count_tail(q, tail, log_at_zero, equal(log_mu, -infinity), valid,
                    [&](const Real& next) { return f_logit(log(next) - log_mu, reciprocal, 1 / next); });
}

// `log_tail` is that of the distribution without its extra zeros, on the side that is asked for.
Real zero_inflated(const Real& q, const Real& log_tail, const Real& zip, Tail tail) {
  const Real inflated = tail.lower ? log_inflated(log_tail, zip) : log1p(-zip) + log_tail;
  return density(where(less(q, 0), log_tail, inflated), 0, is_probability(zip), tail.give_log);
}

}  // namespace

Real pnorm(const Real& q, const Real& mean, const Real& sd, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  const Real is_point = equal(sd, 0);
  return tail.bounded(equal(q, -infinity) + is_point * less(q, mean),
                      equal(q, infinity) + is_point * less_equal(mean, q), less_equal(0, sd),
                      [&] { return standard_normal((q - mean) / sd, tail); });
}

Real plnorm(const Real& q, const Real& meanlog, const Real& sdlog, bool lower_tail, bool give_log) {
  return pnorm(where(less_equal(q, 0), -infinity, log(q)), meanlog, sdlog, lower_tail, give_log);
}

Real plogis(const Real& q, const Real& location, const Real& scale, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, -infinity, infinity, positive(scale),
                      [&] { return tail.from_logit((q - location) / scale); });
}

Real pcauchy(const Real& q, const Real& location, const Real& scale, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, -infinity, infinity, positive(scale), [&] {
    return tail.from_logit(log(atan2(scale, location - q) / atan2(scale, q - location)));
  });
}

Real pt(const Real& q, const Real& df, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, -infinity, infinity, positive(df), [&] { return tail.from_logit(t_logit(q, df)); });
}

Real pSHASHo(const Real& q, const Real& mu, const Real& sigma, const Real& nu, const Real& tau,
             bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, -infinity, infinity, positive(sigma) * positive(tau), [&] {
    return standard_normal(sinh(guarded_product(tau, asinh((q - mu) / sigma)) - nu), tail);
  });
}

Real punif(const Real& q, const Real& min, const Real& max, bool lower_tail, bool give_log) {
  return Tail{lower_tail, give_log}.between(q, min, max, less(min, max), [&] {
    const Real below = (q - min) / (max - min), above = (max - q) / (max - min);
    const Real own = lower_tail ? below : above, other = lower_tail ? above : below;
    return give_log ? where(less(own, 0.5), log(own), log1p(-other)) : own;
  });
}

Real pbeta(const Real& q, const Real& shape1, const Real& shape2, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, 0, 1, less_equal(0, shape1) * less_equal(0, shape2),
                      [&] { return tail.from_logit(beta_logit(logit(q), shape1, shape2)); });
}

Real pexp(const Real& q, const Real& rate, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, 0, infinity, less_equal(0, rate),
                      [&] { return tail.mirrored().from_log(-guarded_product(rate, q)); });
}

Real pgamma(const Real& q, const Real& shape, const Real& scale, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, 0, infinity, less_equal(0, shape) * positive(scale),
                      [&] { return tail.from_logit(gamma_logit(log(q / scale), shape)); });
}

Real plgamma(const Real& q, const Real& shape, const Real& scale, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, -infinity, infinity, less_equal(0, shape) * positive(scale),
                      [&] { return tail.from_logit(gamma_logit(q - log(scale), shape)); });
}

Real pweibull(const Real& q, const Real& shape, const Real& scale, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, 0, infinity, positive(shape) * positive(scale), [&] {
    // A tiny cumulative hazard equals the lower tail, and may underflow.
    const Real log_hazard = shape * log(q / scale), result = tail.mirrored().from_log(-exp(log_hazard));
    return lower_tail && give_log ? where(less(log_hazard, -40), log_hazard, result) : result;
  });
}

Real pf(const Real& q, const Real& df1, const Real& df2, bool lower_tail, bool give_log) {
  const Tail tail{lower_tail, give_log};
  return tail.between(q, 0, infinity, positive(df1) * positive(df2),
                      [&] { return tail.from_logit(f_logit(log(q), 2 / df1, 2 / df2)); });
}

Real ppois(const Real& q, const Real& lambda, bool lower_tail, bool give_log) {
  return count_tail(q, {lower_tail, give_log}, -lambda, equal(lambda, 0), less_equal(0, lambda),
                    [&](const Real& next) { return -gamma_logit(log(lambda), next); });
}

Real pbinom(const Real& q, const Real& size, const Real& prob, bool lower_tail, bool give_log) {
  return binomial(q, size, logit(prob), log1p(-prob), {lower_tail, give_log});
}

Real pbinom_robust(const Real& q, const Real& size, const Real& logit_p, bool lower_tail, bool give_log) {
  return binomial(q, size, logit_p, log_invlogit(-logit_p), {lower_tail, give_log});
}

Real pnbinom(const Real& q, const Real& size, const Real& prob, bool lower_tail, bool give_log) {
  return negative_binomial(q, size, logit(prob), log(prob), {lower_tail, give_log});
}

Real pnbinom_logit(const Real& q, const Real& size, const Real& logit_p, bool lower_tail, bool give_log) {
  return negative_binomial(q, size, logit_p, log_invlogit(logit_p), {lower_tail, give_log});
}

Real pnbinom_robust(const Real& q, const Real& log_mu, const Real& log_var_minus_mu, bool lower_tail,
                    bool give_log) {
  const Real log_size = log_nbinom_size(log_mu, log_var_minus_mu);
  return overdispersed(q, log_mu, exp(-log_size), nbinom_powers(log_mu, log_size, 0),
                       equal(log_size, log_size), {lower_tail, give_log});
}

Real pnbinom2(const Real& q, const Real& mu, const Real& var, bool lower_tail, bool give_log) {
  const Real odds = where(equal(mu, 0), 0, (var - mu) / mu);
  return overdispersed(q, log(mu), odds / mu, -mu * damped_square(1, odds),
                       less_equal(0, mu) * less_equal(mu, var), {lower_tail, give_log});
}

Real pzipois(const Real& q, const Real& lambda, const Real& zip, bool lower_tail, bool give_log) {
  return zero_inflated(q, ppois(q, lambda, lower_tail, true), zip, {lower_tail, give_log});
}

Real pzinbinom(const Real& q, const Real& size, const Real& prob, const Real& zip, bool lower_tail,
               bool give_log) {
  return zero_inflated(q, pnbinom(q, size, prob, lower_tail, true), zip, {lower_tail, give_log});
}

Real pzinbinom2(const Real& q, const Real& mu, const Real& var, const Real& zip, bool lower_tail,
                bool give_log) {
  return zero_inflated(q, pnbinom2(q, mu, var, lower_tail, true), zip, {lower_tail, give_log});
}

}  // namespace tmbpy::stats
