// Probabilities of discrete distributions.
#include "library/math/formula.hpp"
#include "tmbpy/distributions.hpp"
#include "tmbpy/partials.hpp"

namespace tmbpy::stats {
namespace {

// log(λ^x e^-λ / x!), given x log λ.
Real log_poisson(const Real& x, const Real& lambda, const Real& x_log_lambda) {
  return by_size(
      is_large(x), x, [&](const Real& count) { return log_gamma_density(lambda, count) - log(count); },
      [&] { return x_log_lambda - lambda - lfactorial(x); });
}

// `powers` gives x log p + (size - x) log(1 - p).
template <class Logit, class Powers>
Real binomial(const Real& x, const Real& size, Logit logit_p, Powers powers, const Real& valid,
              bool give_log) {
  const Real rest = size - x;
  const Real inside = by_size(
      is_large(x) * is_large(rest), x,
      [&](const Real& count) {
        return logit_beta_density(logit_p(), count, rest) + log(size / count / rest);
      },
      [&] { return powers() + lchoose(size, x); });
  return density(inside, less(x, 0) + less(size, x), valid * less_equal(0, size) * less(size, infinity),
                 give_log);
}

// `powers` gives size log p + x log(1 - p).
template <class Logit, class Powers>
Real negative_binomial(const Real& x, const Real& size, Logit logit_p, Powers powers) {
  return by_size(
      is_large(x), x,
      [&](const Real& count) { return logit_beta_density(logit_p(), size, count) - log(count); },
      [&] { return powers() + log_rising(size, x) - lfactorial(x); });
}

// The negative binomial by its mean and 1 / size, in which it passes smoothly into the Poisson.
template <class LogMean, class Reciprocal, class Plain>
Real overdispersed(const Real& x, LogMean log_mu, Reciprocal reciprocal, Plain plain) {
  const auto careful = [&](const Real& count) {
    return log_f_density(log(count) - log_mu(), reciprocal(), 1 / count) - log(count);
  };
  return by_size(is_large(x), x, careful, [&] { return plain() - lfactorial(x); });
}

// A probability that vanishes as such a power still has derivatives where it is 0, which its logarithm loses.
bool is_low_power(const Real& count) {
  return !count.depends_on_parameters() && count.value() > 0 && count.value() <= max_order;
}

Real zero_inflated(const Real& x, const Real& log_mass, const Real& zip, bool give_log) {
  const Real inside = either(
      equal(x, 0), [&] { return log_inflated(log_mass, zip); }, [&] { return log1p(-zip) + log_mass; });
  return density(inside, 0, is_probability(zip), give_log);
}

Real compois(const Real& x, const Real& mode, const Real& log_mode, const Real& nu, bool give_log) {
  const Real inside = nu * log_poisson(x, mode, count_times(x, log_mode)) - compois_series(log_mode, nu);
  return density(inside, off_half_line(x), less_equal(0, mode) * positive(nu), give_log);
}

}  // namespace

Real log_inflated(const Real& log_p, const Real& zip) {
  // The first form keeps its digits where p is near 1, and its slope where zip is 0 and p underflows.
  return either(
      less(-0.5, log_p) + equal(zip, 0), [&] { return log_p + log1p(zip * expm1(at_most(-log_p, 700))); },
      [&] { return log(zip + guarded_product(1 - zip, exp(log_p))); });
}

Real log_nbinom_size(const Real& log_mu, const Real& log_var_minus_mu) {
  // At a mean of 0, as from the offset of an effort of 0, any size will do.
  return where(equal(log_mu, -infinity), 0, 2 * log_mu - log_var_minus_mu);
}

Real dpois(const Real& x, const Real& lambda, bool give_log) {
  if (!give_log && is_low_power(x))
    return pow(at_most(lambda, endless), x) *
           density(-lambda - lfactorial(x), 0, less_equal(0, lambda), false);
  // Where the logarithm is taken, it makes the NaN.
  const Real valid = either(positive(x), [] { return 1; }, [&] { return less_equal(0, lambda); });
  return density(log_poisson(x, lambda, count_log(x, lambda)), off_half_line(x), valid, give_log);
}

Real dbinom(const Real& x, const Real& size, const Real& prob, bool give_log) {
  const Real rest = size - x;
  const auto low = [&](const Real& count) { return !give_log && is_low_power(count) ? count : Real(0); };
  const auto powers = [&] { return count_log(x - low(x), prob) + count_log1p(rest - low(rest), -prob); };
  const Real result = binomial(x, size, [&] { return logit(prob); }, powers, is_probability(prob), give_log);
  return give_log ? result
                  : guarded_product(guarded_product(result, pow(prob, low(x))), pow(1 - prob, low(rest)));
}

Real dbinom_robust(const Real& x, const Real& size, const Real& logit_p, bool give_log) {
  const auto powers = [&] {
    const Real rest = size - x;
    if (is_constant(size, 0)) return require(equal(logit_p, logit_p));
    if (is_constant(x, 0)) return -size * log1p_exp(logit_p);
    if (is_constant(rest, 0)) return -size * log1p_exp(-logit_p);
    // This is faster, but cancels if nearly all of many trials succeed.
    if (std::isfinite(logit_p.value()) && !rest.depends_on_parameters() && is_constant(is_large(x), 0))
      return x * logit_p - size * log1p_exp(logit_p);
    return count_times(x, log_invlogit(logit_p)) + count_times(rest, log_invlogit(-logit_p));
  };
  return binomial(x, size, [&] { return logit_p; }, powers, 1, give_log);
}

Real dbetabinom(const Real& x, const Real& size, const Real& shape1, const Real& shape2, bool give_log) {
  const Real rest = size - x, total = shape1 + shape2;
  const auto careful = [&](const Real& trials) {
    const auto by_bayes = [&] {
      // Bayes' rule holds at any probability. At the posterior mean none of its three factors is extreme.
      const Real a = shape1 + x, b = shape2 + (trials - x), z = log(a) - log(b);
      return dbinom_robust(x, trials, z, true) + logit_beta_density(z, shape1, shape2) -
             logit_beta_density(z, a, b);
    };
    // Where all trials end alike, this form is smooth as the shape of the other outcome vanishes.
    const Real none = equal(x, 0), seen = where(none, shape2, shape1), unseen = where(none, shape1, shape2);
    return either((none + equal(rest, 0)) * less(unseen, 1),
                  [&] { return log_rising(seen, unseen) - log_rising(seen + trials, unseen); }, by_bayes);
  };
  const Real inside = by_size(is_large(size), size, careful, [&] {
    return log_rising(shape1, x) + log_rising(shape2, rest) - log_rising(total, size) + lchoose(size, x);
  });
  const Real valid = less_equal(0, shape1) * less_equal(0, shape2) * positive(total) * less_equal(0, size);
  return density(inside, less(x, 0) + less(size, x), valid, give_log);
}

Real dnbinom(const Real& x, const Real& size, const Real& prob, bool give_log) {
  const Real inside = negative_binomial(
      x, size, [&] { return logit(prob); }, [&] { return size * log(prob) + count_log1p(x, -prob); });
  return density(inside, off_half_line(x), positive(prob) * less_equal(prob, 1) * less_equal(0, size),
                 give_log);
}

Real dnbinom_logit(const Real& x, const Real& size, const Real& logit_p, bool give_log) {
  const Real inside = negative_binomial(
      x, size, [&] { return logit_p; },
      [&] { return guarded_product(size, log_invlogit(logit_p)) + count_times(x, log_invlogit(-logit_p)); });
  return density(inside, off_half_line(x), less_equal(0, size), give_log);
}

Real dnbinom_robust(const Real& x, const Real& log_mu, const Real& log_var_minus_mu, bool give_log) {
  const Real log_size = log_nbinom_size(log_mu, log_var_minus_mu);
  const auto plain = [&] {
    return nbinom_powers(log_mu, log_size, x) + log_rising_excess_by_log(log_size, x);
  };
  const Real inside = overdispersed(x, [&] { return log_mu; }, [&] { return exp(-log_size); }, plain);
  return density(inside, off_half_line(x), 1, give_log);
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

Real dzipois(const Real& x, const Real& lambda, const Real& zip, bool give_log) {
  return zero_inflated(x, dpois(x, lambda, true), zip, give_log);
}

Real dzinbinom(const Real& x, const Real& size, const Real& prob, const Real& zip, bool give_log) {
  return zero_inflated(x, dnbinom(x, size, prob, true), zip, give_log);
}

Real dzinbinom2(const Real& x, const Real& mu, const Real& var, const Real& zip, bool give_log) {
  return zero_inflated(x, dnbinom2(x, mu, var, true), zip, give_log);
}

Real dcompois(const Real& x, const Real& mode, const Real& nu, bool give_log) {
  return compois(x, mode, log(mode), nu, give_log);
}

Real dcompois2(const Real& x, const Real& mean, const Real& nu, bool give_log) {
  const Real log_rate = compois_calc_loglambda(log(mean), nu);
  const auto by_mode = [&](const Real& own) { return compois(x, exp(own / nu), own / nu, nu, true); };
  // This form passes smoothly into the geometric distribution at ν = 0, but cancels if the mode is large.
  const auto by_rate = [&] {
    return count_times(x, log_rate) - nu * lfactorial(x) -
           compois_calc_logZ(where(less(log_rate, 0), log_rate, undefined), nu);
  };
  return density(by_size(less_equal(0, log_rate), log_rate, by_mode, by_rate), off_half_line(x),
                 less_equal(0, mean) * less_equal(0, nu), give_log);
}

Real dcombinom(const Real& x, const Real& size, const Real& logitp, const Real& nu, bool give_log) {
  const Real log_z = combinom_calc_logZ(logitp, nu, size);
  const Real inside = either(
      is_infinite(logitp), [&] { return log(equal(x, where(positive(logitp), size, 0))); },
      [&] { return nu * lchoose(size, x) + x * logitp - log_z; });
  const Real valid = less_equal(0, size) * equal(size, floor(size)) * equal(nu, nu) * equal(x, x);
  return density(inside, less(x, 0) + less(size, x), valid, give_log);
}

Real dcombinom2(const Real& x, const Real& size, const Real& mean, const Real& nu, bool give_log) {
  // With no trials the mean is 0, and any logit gives it.
  const Real logitp = where(equal(size, 0) * equal(mean, 0), 0, combinom_calc_logitp(mean, nu, size));
  return dcombinom(x, size, logitp, nu, give_log) + require(less_equal(0, mean) * less_equal(mean, size));
}

}  // namespace tmbpy::stats
