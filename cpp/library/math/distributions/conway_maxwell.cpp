// The Conway-Maxwell-Poisson and Conway-Maxwell-binomial distributions.
#include "library/math/distributions/parts.hpp"

namespace tmbpy::stats {
namespace {

Real compois(const Real& x, const Real& mode, const Real& log_mode, const Real& nu, bool give_log) {
  const Real inside = nu * log_poisson(x, mode, count_times(x, log_mode)) - compois_series(log_mode, nu);
  return density(inside, off_half_line(x), less_equal(0, mode) * positive(nu), give_log);
}

// Rejection from an envelope that is flat around the mode and geometric beyond, as log-concavity allows.
double compois_draw(Generator& generator, double log_mode, double nu) {
  constexpr double max_log_mode = 35, max_area = 1e16;  // beyond these, counts are not exact
  if (!(nu > 0 && nu < infinity && log_mode < max_log_mode)) return undefined;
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
    // The edge is where a normal density would be one deviation out, which makes the envelope tight.
    while (height(peak + direction * distance) > -0.5) distance *= 2;
    const double edge = std::max(-1.0, peak + direction * distance), level = height(edge);
    sides[side] = {edge, level / distance, std::exp(level) / -std::expm1(level / distance)};
  }
  const double flat = sides[1].edge - sides[0].edge - 1, total = flat + sides[0].area + sides[1].area;
  if (!(total < max_area)) return undefined;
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

Real dcompois(const Real& x, const Real& mode, const Real& nu, bool give_log) {
  return compois(x, mode, log(mode), nu, give_log);
}

double rcompois(Generator& generator, double mode, double nu) {
  return compois_draw(generator, std::log(mode), nu);
}

Real dcompois2(const Real& x, const Real& mean, const Real& nu, bool give_log) {
  const Real log_rate = compois_calc_loglambda(log(mean), nu);
  const auto by_mode = [&](const Real& own) { return compois(x, exp(own / nu), own / nu, nu, true); };
  // This form passes smoothly into the geometric distribution at ν = 0, but cancels near a large mode.
  const auto by_rate = [&](const Real& own) {
    return count_times(x, own) - nu * lfactorial(x) - compois_calc_logZ(own, nu);
  };
  constexpr double most_by_rate = 50;  // up to this count, it loses less than 10⁻¹²
  const auto by_either = [&] {
    return by_size(less_equal(0, log_rate), log_rate, by_mode,
                   [&] { return by_rate(where(less(log_rate, 0), log_rate, undefined)); });
  };
  return density(either(less(most_by_rate, x), by_either, [&] { return by_rate(log_rate); }),
                 off_half_line(x), less_equal(0, mean) * less_equal(0, nu), give_log);
}

double rcompois2(Generator& generator, double mean, double nu) {
  if (nu == 0) return rnbinom_logit(generator, 1, -std::log(mean));
  return compois_draw(generator, compois_calc_loglambda(std::log(mean), nu).value() / nu, nu);
}

Real dcombinom(const Real& x, const Real& size, const Real& logitp, const Real& nu, bool give_log) {
  const Real log_z = combinom_calc_logZ(logitp, nu, size);
  const Real inside = either(
      is_infinite(logitp), [&] { return log(equal(x, where(positive(logitp), size, 0))); },
      [&] { return nu * lchoose(size, x) + x * logitp - log_z; });
  const Real valid = less_equal(0, size) * equal(size, floor(size)) * equal(nu, nu) * equal(x, x);
  return density(inside, less(x, 0) + less(size, x), valid, give_log);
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

Real dcombinom2(const Real& x, const Real& size, const Real& mean, const Real& nu, bool give_log) {
  // With no trials the mean is 0, and any logit gives it.
  const Real logitp = where(equal(size, 0) * equal(mean, 0), 0, combinom_calc_logitp(mean, nu, size));
  return dcombinom(x, size, logitp, nu, give_log) + require(less_equal(0, mean) * less_equal(mean, size));
}

double rcombinom2(Generator& generator, double size, double mean, double nu) {
  if (size == 0 && mean == 0) return 0;
  return rcombinom(generator, size, combinom_calc_logitp(mean, nu, size).value(), nu);
}

}  // namespace tmbpy::stats
