// Draws from discrete distributions, all by exact methods.
#include <algorithm>
#include <cmath>

#include "library/math/constants.hpp"
#include "library/math/series.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::stats {
namespace {

// Below this, events are counted one by one. Above it, the time of a middle event splits the count in two.
constexpr double few = 16;

bool is_count(double x) { return x >= 0 && x < infinity && x == std::floor(x); }

// Poisson with a gamma mean.
double mixed_poisson(Generator& generator, double size, double log_mean) {
  if (size > endless || log_mean == -infinity) return rpois(generator, std::exp(log_mean));
  if (size == 0) return std::isnan(log_mean) ? undefined : 0;
  return rpois(generator, std::exp(log_mean + rlgamma(generator, size, 1) - std::log(size)));
}

double inflate(Generator& generator, double draw, double zip) {
  if (std::isnan(draw) || !(zip >= 0 && zip <= 1)) return undefined;
  return generator.uniform() < zip ? 0 : draw;
}

// Rejection from an envelope that is flat around the mode and geometric beyond, as log-concavity allows.
double compois_draw(Generator& generator, double log_mode, double nu) {
  if (!(nu > 0 && nu < infinity && log_mode < 35)) return undefined;  // beyond that, counts are not exact
  if (log_mode == -infinity) return 0;
  const double mode = std::exp(log_mode), peak = std::floor(mode);
  const auto log_poisson = [&](double k) {
    return mode < 1 ? k * log_mode - lfactorial(k).value() : dpois(k, mode, true).value();
  };
  const double top = log_poisson(peak);
  const auto height = [&](double k) { return k < 0 ? -infinity : nu * (log_poisson(k) - top); };

  struct Side {
    double edge, slope, area;  // the envelope is exp(slope |k - peak|) from the edge outwards
  } sides[2];
  for (const int side : {0, 1}) {
    const double direction = side == 0 ? -1 : 1;
    double distance = std::max(1.0, std::floor(std::sqrt(mode / nu)));
    if (side == 0) distance = std::min(distance, peak + 1);
    while (height(peak + direction * distance) > -0.5) distance *= 2;
    const double edge = std::max(-1.0, peak + direction * distance), level = height(edge);
    sides[side] = {edge, level / distance, std::exp(level) / -std::expm1(level / distance)};
  }
  const double flat = sides[1].edge - sides[0].edge - 1, total = flat + sides[0].area + sides[1].area;
  if (!(total < 1e16)) return undefined;
  for (;;) {
    const double position = generator.uniform() * total;
    double k = sides[0].edge + 1 + std::floor(position), envelope = 0;
    if (position >= flat) {
      const Side& side = sides[position - flat >= sides[0].area];
      k = side.edge + std::copysign(std::floor(std::log(generator.uniform()) / side.slope), side.edge - peak);
      envelope = side.slope * std::abs(k - peak);
    }
    if (std::log(generator.uniform()) < height(k) - envelope) return k;
  }
}

}  // namespace

double rpois(Generator& generator, double lambda) {
  if (!(lambda >= 0 && lambda < infinity)) return undefined;
  double count = 0;
  while (lambda > few) {
    const double events = std::floor(0.875 * lambda), time = rgamma(generator, events, 1);
    if (time > lambda) return count + rbinom(generator, events - 1, lambda / time);
    count += events, lambda -= time;
  }
  const double limit = std::exp(-lambda);
  for (double product = generator.uniform(); product > limit; product *= generator.uniform()) count += 1;
  return count;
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

double rbinom_robust(Generator& generator, double size, double logit_p) {
  const double rarer = rbinom(generator, size, 1 / (1 + std::exp(std::abs(logit_p))));
  return logit_p > 0 ? size - rarer : rarer;
}

double rbetabinom(Generator& generator, double size, double shape1, double shape2) {
  return rbinom(generator, size, rbeta(generator, shape1, shape2));
}

double rnbinom(Generator& generator, double size, double prob) {
  return rnbinom_logit(generator, size, logit(prob).value());
}

double rnbinom_logit(Generator& generator, double size, double logit_p) {
  return mixed_poisson(generator, size, std::log(size) - logit_p);
}

double rnbinom2(Generator& generator, double mu, double var) {
  return var >= mu ? mixed_poisson(generator, mu / (var - mu) * mu, std::log(mu)) : undefined;
}

double rnbinom_robust(Generator& generator, double log_mu, double log_var_minus_mu) {
  return mixed_poisson(generator, std::exp(2 * log_mu - log_var_minus_mu), log_mu);
}

double rzipois(Generator& generator, double lambda, double zip) {
  return inflate(generator, rpois(generator, lambda), zip);
}

double rzinbinom(Generator& generator, double size, double prob, double zip) {
  return inflate(generator, rnbinom(generator, size, prob), zip);
}

double rzinbinom2(Generator& generator, double mu, double var, double zip) {
  return inflate(generator, rnbinom2(generator, mu, var), zip);
}

double rcompois(Generator& generator, double mode, double nu) {
  return compois_draw(generator, std::log(mode), nu);
}

double rcompois2(Generator& generator, double mean, double nu) {
  if (nu == 0) return mixed_poisson(generator, 1, std::log(mean));
  return compois_draw(generator, compois_calc_loglambda(std::log(mean), nu).value() / nu, nu);
}

double rcombinom(Generator& generator, double size, double logitp, double nu) {
  if (!is_combinom_size(size) || std::isnan(logitp) || !std::isfinite(nu)) return undefined;
  if (std::isinf(logitp)) return logitp > 0 ? size : 0;
  // The largest log weight plus Gumbel noise falls on each count with its probability.
  double best = -infinity, draw = undefined;
  for_each_log_choose(size, [&](double k, double log_choose) {
    const double score = k * logitp + nu * log_choose - std::log(-std::log(generator.uniform()));
    if (score > best) best = score, draw = k;
  });
  return draw;
}

double rcombinom2(Generator& generator, double size, double mean, double nu) {
  if (size == 0 && mean == 0) return 0;
  return rcombinom(generator, size, combinom_calc_logitp(mean, nu, size).value(), nu);
}

std::vector<double> rmultinom(Generator& generator, double size, const std::vector<double>& prob) {
  // Each count is binomial given those before it. Summing from the end makes the last share exactly 1.
  std::vector<double> rest(prob.size() + 1), counts(prob.size(), undefined);
  for (std::size_t k = prob.size(); k-- > 0;) rest[k] = prob[k] >= 0 ? rest[k + 1] + prob[k] : undefined;
  if (!(std::abs(rest[0] - 1) <= sum_tolerance)) return counts;
  for (std::size_t k = 0; k < prob.size(); ++k)
    size -= counts[k] = rbinom(generator, size, prob[k] == 0 ? 0 : prob[k] / rest[k]);
  return counts;
}

}  // namespace tmbpy::stats
