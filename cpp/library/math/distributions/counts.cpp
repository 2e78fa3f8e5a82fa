// The Poisson, binomial and beta-binomial distributions. Draws are by exact methods.
#include "library/math/distributions/parts.hpp"
#include "tmbpy/partials.hpp"

namespace tmbpy::stats {
namespace {

// A probability that vanishes as such a power still has derivatives where it is 0, which its logarithm loses.
bool is_low_power(const Real& count) {
  return !count.depends_on_parameters() && count.value() > 0 && count.value() <= max_order;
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

Real binomial_tail(const Real& q, const Real& size, const Real& logit_p, const Real& log_q, Tail tail) {
  const Real valid = less_equal(0, size) * less(size, infinity) * equal(logit_p, logit_p);
  const Real at_one = less_equal(size, q) + equal(logit_p, -infinity);
  return count_tail(q, tail, count_times(size, log_q), at_one, valid,
                    [&](const Real& next) { return beta_logit(-logit_p, size - next + 1, next); });
}

// Below this, events are counted one by one. Above it, the time of a middle event splits the count in two.
constexpr double few = 16;

bool is_count(double x) { return x >= 0 && x < infinity && x == std::floor(x); }

}  // namespace

Real log_poisson(const Real& x, const Real& lambda, const Real& x_log_lambda) {
  return by_size(
      is_large(x), x, [&](const Real& count) { return log_gamma_density(lambda, count) - log(count); },
      [&] { return x_log_lambda - lambda - lfactorial(x); });
}

Real dpois(const Real& x, const Real& lambda, bool give_log) {
  if (!give_log && is_low_power(x))
    return pow(at_most(lambda, endless), x) *
           density(-lambda - lfactorial(x), 0, less_equal(0, lambda), false);
  // Where the logarithm is taken, it makes the NaN.
  const Real valid = either(positive(x), [] { return 1; }, [&] { return less_equal(0, lambda); });
  return density(log_poisson(x, lambda, count_log(x, lambda)), off_half_line(x), valid, give_log);
}

Real ppois(const Real& q, const Real& lambda, Tail tail) {
  return count_tail(q, tail, -lambda, equal(lambda, 0), less_equal(0, lambda),
                    [&](const Real& next) { return -gamma_logit(log(lambda), next); });
}

double rpois(Generator& generator, double lambda) {
  if (!(lambda >= 0 && lambda < infinity)) return undefined;
  double count = 0;
  while (lambda > few) {
    // Seven eighths of the mean usually fall short, which leaves a Poisson of an eighth the size (Ahrens and
    // Dieter, 1974).
    const double events = std::floor(0.875 * lambda), time = rgamma(generator, events, 1);
    if (time > lambda) return count + rbinom(generator, events - 1, lambda / time);
    count += events, lambda -= time;
  }
  const double limit = std::exp(-lambda);
  for (double product = generator.uniform(); product > limit; product *= generator.uniform()) count += 1;
  return count;
}

Real dbinom(const Real& x, const Real& size, const Real& prob, bool give_log) {
  const Real rest = size - x;
  const auto low = [&](const Real& count) { return !give_log && is_low_power(count) ? count : Real(0); };
  const auto powers = [&] { return count_log(x - low(x), prob) + count_log1p(rest - low(rest), -prob); };
  const Real result = binomial(x, size, [&] { return logit(prob); }, powers, is_probability(prob), give_log);
  return give_log ? result
                  : guarded_product(guarded_product(result, pow(prob, low(x))), pow(1 - prob, low(rest)));
}

Real pbinom(const Real& q, const Real& size, const Real& prob, Tail tail) {
  return binomial_tail(q, size, logit(prob), log1p(-prob), tail);
}

double rbinom(Generator& generator, double size, double prob) {
  if (!(is_count(size) && prob >= 0 && prob <= 1)) return undefined;
  if (prob == 0 || prob == 1) return size * prob;
  double count = 0;
  while (size > few) {
    const double rank = std::floor(size / 2) + 1, middle = rbeta(generator, rank, size + 1 - rank);
    if (middle < prob) {
      count += rank, size -= rank, prob = (prob - middle) / (1 - middle);
    } else {
      size = rank - 1, prob /= middle;
    }
  }
  for (; size > 0; --size) count += generator.uniform() < prob;
  return count;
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

Real pbinom_robust(const Real& q, const Real& size, const Real& logit_p, Tail tail) {
  return binomial_tail(q, size, logit_p, log_invlogit(-logit_p), tail);
}

double rbinom_robust(Generator& generator, double size, double logit_p) {
  const double rarer = rbinom(generator, size, 1 / (1 + std::exp(std::abs(logit_p))));
  return logit_p > 0 ? size - rarer : rarer;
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

double rbetabinom(Generator& generator, double size, double shape1, double shape2) {
  return rbinom(generator, size, rbeta(generator, shape1, shape2));
}

}  // namespace tmbpy::stats
