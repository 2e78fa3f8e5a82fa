// Distributions of a vector of counts or shares.
#include "library/math/distributions/parts.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::stats {
namespace {

void check_lengths(const char* name, const std::vector<Real>& x, const std::vector<Real>& parameter) {
  if (x.size() != parameter.size())
    fail(ErrorKind::value, "%s() needs vectors of one length, but was given %zu and %zu", name, x.size(),
         parameter.size());
}

Real sum(const std::vector<Real>& values) {
  Real total = 0;
  for (const Real& value : values) total += value;
  return total;
}

Real misses_one(const std::vector<Real>& shares) { return less(sum_tolerance, abs(sum(shares) - 1)); }

// total (Σ shares - 1). A large total would magnify the mere rounding of the shares, so that is left out.
Real surplus(const Real& total, const std::vector<Real>& shares) {
  constexpr double rounding = 1e-13;
  const Real excess = sum(shares) - 1;
  return where(is_large(total) * less(abs(excess), rounding), 0, total * excess);
}

}  // namespace

Real dmultinom_unchecked(const std::vector<Real>& x, const std::vector<Real>& prob, bool give_log) {
  check_lengths("dmultinom", x, prob);
  const Real total = sum(x);
  // Poisson counts, given their total. No large terms cancel in these.
  const auto careful = [&](const Real& size) {
    Real result = surplus(size, prob) - dpois(size, size, true);
    for (std::size_t k = 0; k < x.size(); ++k) result += dpois(x[k], size * prob[k], true);
    return result;
  };
  const auto plain = [&] {
    Real result = lfactorial(total);
    for (std::size_t k = 0; k < x.size(); ++k) result += count_log(x[k], prob[k]) - lfactorial(x[k]);
    return result;
  };
  Real outside = 0, guards = 0;
  for (std::size_t k = 0; k < x.size(); ++k) {
    outside += less(x[k], 0);
    guards += require(less_equal(0, prob[k]));
  }
  return density(where(outside, -infinity, by_size(is_large(total), total, careful, plain)) + guards, 0, 1,
                 give_log);
}

Real dmultinom(const std::vector<Real>& x, const std::vector<Real>& prob, bool give_log) {
  return density(dmultinom_unchecked(x, prob, true), 0, 1 - misses_one(prob), give_log);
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

Real ddirichlet(const std::vector<Real>& x, const std::vector<Real>& alpha, bool give_log) {
  check_lengths("ddirichlet", x, alpha);
  // Gamma variables, given that they sum to their mean. No large terms cancel in these.
  const Real total = sum(alpha), scale = 1 / total;
  Real result = surplus(total, x) - log_gamma_peak(total), outside = misses_one(x),
       guards = require(positive(total));
  for (std::size_t k = 0; k < x.size(); ++k) {
    result += dgamma(x[k], alpha[k], scale, true);
    outside += less(x[k], 0);
    guards += require(less_equal(0, alpha[k]));
  }
  return density(where(outside, -infinity, result) + guards, 0, 1, give_log);
}

std::vector<double> rdirichlet(Generator& generator, double, const std::vector<double>& alpha) {
  std::vector<double> shares;
  double top = -infinity, total = 0;
  for (const double shape : alpha) top = std::max(top, shares.emplace_back(rlgamma(generator, shape, 1)));
  for (double& share : shares) total += share = std::exp(share - top);
  const bool varies = std::count(alpha.begin(), alpha.end(), 0.0) + 1 < static_cast<Index>(alpha.size());
  for (std::size_t k = 0; k < shares.size(); ++k)
    shares[k] = varies && alpha[k] > 0 ? inside_unit(shares[k] / total) : shares[k] / total;
  return shares;
}

Real ddirmult(const std::vector<Real>& x, const std::vector<Real>& alpha, bool give_log) {
  check_lengths("ddirmult", x, alpha);
  const Real size = sum(x), total = sum(alpha);
  Real result = lfactorial(size) - log_rising(total, size), outside = 0, guards = require(positive(total));
  for (std::size_t k = 0; k < x.size(); ++k) {
    result += log_rising(alpha[k], x[k]) - lfactorial(x[k]);
    outside += less(x[k], 0);
    guards += require(less_equal(0, alpha[k]));
  }
  return density(where(outside, -infinity, result) + guards, 0, 1, give_log);
}

std::vector<double> rdirmult(Generator& generator, double size, const std::vector<double>& alpha) {
  return rmultinom(generator, size, rdirichlet(generator, 1, alpha));
}

}  // namespace tmbpy::stats
