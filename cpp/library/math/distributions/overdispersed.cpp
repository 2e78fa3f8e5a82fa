// The negative binomial distribution in its four forms, and counts with extra zeros.
#include "library/math/distributions/parts.hpp"

namespace tmbpy::stats {
namespace {

// `powers` gives size log p + x log(1 - p).
template <class Logit, class Powers>
Real negative_binomial(const Real& x, const Real& size, Logit logit_p, Powers powers) {
  return by_size(
      is_large(x), x,
      [&](const Real& count) { return logit_beta_density(logit_p(), size, count) - log(count); },
      [&] { return powers() + log_rising(size, x) - lfactorial(x); });
}

Real negative_binomial_tail(const Real& q, const Real& size, const Real& logit_p, const Real& log_p,
                            Tail tail) {
  return count_tail(q, tail, guarded_product(size, log_p), equal(logit_p, infinity),
                    less_equal(0, size) * less(-infinity, logit_p),
                    [&](const Real& next) { return beta_logit(logit_p, size, next); });
}

Real log_nbinom_size(const Real& log_mu, const Real& log_var_minus_mu) {
  // At a mean of 0, as from the offset of an effort of 0, any size will do.
  return where(equal(log_mu, -infinity), 0, 2 * log_mu - log_var_minus_mu);
}

// The negative binomial by its mean and 1 / size, in which it passes smoothly into the Poisson.
template <class LogMean, class Reciprocal, class Plain>
Real overdispersed(const Real& x, LogMean log_mu, Reciprocal reciprocal, Plain plain) {
  const auto careful = [&](const Real& count) {
    return log_f_density(log(count) - log_mu(), reciprocal(), 1 / count) - log(count);
  };
  return by_size(is_large(x), x, careful, [&] { return plain() - lfactorial(x); });
}

// Its distribution function.
Real overdispersed_tail(const Real& q, const Real& log_mu, const Real& reciprocal, const Real& log_at_zero,
                        const Real& valid, Tail tail) {
  return count_tail(q, tail, log_at_zero, equal(log_mu, -infinity), valid,
                    [&](const Real& next) { return f_logit(log(next) - log_mu, reciprocal, 1 / next); });
}

// Poisson with a gamma mean.
double mixed_poisson(Generator& generator, double size, double log_mean) {
  if (size > endless || log_mean == -infinity) return rpois(generator, std::exp(log_mean));
  if (size == 0) return std::isnan(log_mean) ? undefined : 0;
  return rpois(generator, std::exp(log_mean + rlgamma(generator, size, 1) - std::log(size)));
}

Real log_inflated(const Real& log_p, const Real& zip) {
  constexpr double log_largest = 700;  // whose exponential is finite
  // The first form keeps its digits where p is near 1, and its slope where zip is 0 and p underflows.
  return either(
      less(-0.5, log_p) + equal(zip, 0),
      [&] { return log_p + log1p(zip * expm1(at_most(-log_p, log_largest))); },
      [&] { return log(zip + guarded_product(1 - zip, exp(log_p))); });
}

Real zero_inflated(const Real& x, const Real& log_mass, const Real& zip, bool give_log) {
  const Real inside = either(
      equal(x, 0), [&] { return log_inflated(log_mass, zip); }, [&] { return log1p(-zip) + log_mass; });
  return density(inside, 0, is_probability(zip), give_log);
}

// `log_tail` is that of the distribution without its extra zeros, on the side that is asked for.
Real zero_inflated_tail(const Real& q, const Real& log_tail, const Real& zip, Tail tail) {
  const Real inflated = tail.lower ? log_inflated(log_tail, zip) : log1p(-zip) + log_tail;
  return density(where(less(q, 0), log_tail, inflated), 0, is_probability(zip), tail.give_log);
}

double inflate(Generator& generator, double draw, double zip) {
  if (std::isnan(draw) || !(zip >= 0 && zip <= 1)) return undefined;
  return generator.uniform() < zip ? 0 : draw;
}

}  // namespace

Real dnbinom(const Real& x, const Real& size, const Real& prob, bool give_log) {
  const Real inside = negative_binomial(
      x, size, [&] { return logit(prob); }, [&] { return size * log(prob) + count_log1p(x, -prob); });
  return density(inside, off_half_line(x), positive(prob) * less_equal(prob, 1) * less_equal(0, size),
                 give_log);
}

Real pnbinom(const Real& q, const Real& size, const Real& prob, Tail tail) {
  return negative_binomial_tail(q, size, logit(prob), log(prob), tail);
}

double rnbinom(Generator& generator, double size, double prob) {
  return rnbinom_logit(generator, size, logit(prob).value());
}

Real dnbinom_logit(const Real& x, const Real& size, const Real& logit_p, bool give_log) {
  const Real inside = negative_binomial(
      x, size, [&] { return logit_p; },
      [&] { return guarded_product(size, log_invlogit(logit_p)) + count_times(x, log_invlogit(-logit_p)); });
  return density(inside, off_half_line(x), less_equal(0, size), give_log);
}

Real pnbinom_logit(const Real& q, const Real& size, const Real& logit_p, Tail tail) {
  return negative_binomial_tail(q, size, logit_p, log_invlogit(logit_p), tail);
}

double rnbinom_logit(Generator& generator, double size, double logit_p) {
  return mixed_poisson(generator, size, std::log(size) - logit_p);
}

Real dnbinom2(const Real& x, const Real& mu, const Real& var, bool give_log) {
  const Real odds = (var - mu) / mu;
  const auto plain = [&] {
    return log_rising_excess(odds / mu, x) + count_log(x, mu) - x * log1p(odds) - mu * damped_square(1, odds);
  };
  const Real inside = where(equal(mu, 0), where(equal(x, 0), -mu, -infinity),
                            overdispersed(x, [&] { return log(mu); }, [&] { return odds / mu; }, plain));
  return density(inside, off_half_line(x), less_equal(0, mu) * less_equal(mu, var) * equal(x, x), give_log);
}

Real pnbinom2(const Real& q, const Real& mu, const Real& var, Tail tail) {
  const Real odds = where(equal(mu, 0), 0, (var - mu) / mu);
  return overdispersed_tail(q, log(mu), odds / mu, -mu * damped_square(1, odds),
                            less_equal(0, mu) * less_equal(mu, var), tail);
}

double rnbinom2(Generator& generator, double mu, double var) {
  return var >= mu ? mixed_poisson(generator, mu / (var - mu) * mu, std::log(mu)) : undefined;
}

Real dnbinom_robust(const Real& x, const Real& log_mu, const Real& log_var_minus_mu, bool give_log) {
  const Real log_size = log_nbinom_size(log_mu, log_var_minus_mu);
  const auto plain = [&] {
    return nbinom_powers(log_mu, log_size, x) + log_rising_excess_by_log(log_size, x);
  };
  const Real inside = overdispersed(x, [&] { return log_mu; }, [&] { return exp(-log_size); }, plain);
  return density(inside, off_half_line(x), 1, give_log);
}

Real pnbinom_robust(const Real& q, const Real& log_mu, const Real& log_var_minus_mu, Tail tail) {
  const Real log_size = log_nbinom_size(log_mu, log_var_minus_mu);
  return overdispersed_tail(q, log_mu, exp(-log_size), nbinom_powers(log_mu, log_size, 0),
                            equal(log_size, log_size), tail);
}

double rnbinom_robust(Generator& generator, double log_mu, double log_var_minus_mu) {
  return mixed_poisson(generator, std::exp(2 * log_mu - log_var_minus_mu), log_mu);
}

Real dzipois(const Real& x, const Real& lambda, const Real& zip, bool give_log) {
  return zero_inflated(x, dpois(x, lambda, true), zip, give_log);
}

Real pzipois(const Real& q, const Real& lambda, const Real& zip, Tail tail) {
  return zero_inflated_tail(q, ppois(q, lambda, {tail.lower, true}), zip, tail);
}

double rzipois(Generator& generator, double lambda, double zip) {
  return inflate(generator, rpois(generator, lambda), zip);
}

Real dzinbinom(const Real& x, const Real& size, const Real& prob, const Real& zip, bool give_log) {
  return zero_inflated(x, dnbinom(x, size, prob, true), zip, give_log);
}

Real pzinbinom(const Real& q, const Real& size, const Real& prob, const Real& zip, Tail tail) {
  return zero_inflated_tail(q, pnbinom(q, size, prob, {tail.lower, true}), zip, tail);
}

double rzinbinom(Generator& generator, double size, double prob, double zip) {
  return inflate(generator, rnbinom(generator, size, prob), zip);
}

Real dzinbinom2(const Real& x, const Real& mu, const Real& var, const Real& zip, bool give_log) {
  return zero_inflated(x, dnbinom2(x, mu, var, true), zip, give_log);
}

Real pzinbinom2(const Real& q, const Real& mu, const Real& var, const Real& zip, Tail tail) {
  return zero_inflated_tail(q, pnbinom2(q, mu, var, {tail.lower, true}), zip, tail);
}

double rzinbinom2(Generator& generator, double mu, double var, double zip) {
  return inflate(generator, rnbinom2(generator, mu, var), zip);
}

}  // namespace tmbpy::stats
