// Densities of a vector of counts or shares.
#include "math/formula.hpp"
#include "tmbpy/distributions.hpp"
#include "tmbpy/error.hpp"
#include "tmbpy/special.hpp"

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

}  // namespace

Real dmultinom_unchecked(const std::vector<Real>& x, const std::vector<Real>& prob, bool give_log) {
  check_lengths("dmultinom", x, prob);
  Real result = lfactorial(sum(x)), outside = 0, guards = 0;
  for (std::size_t k = 0; k < x.size(); ++k) {
    result += count_log(x[k], prob[k]) - lfactorial(x[k]);
    outside += less(x[k], 0);
    guards += require(less_equal(0, prob[k]));
  }
  return density(where(outside, -infinity, result) + guards, 0, 1, give_log);
}

Real dmultinom(const std::vector<Real>& x, const std::vector<Real>& prob, bool give_log) {
  return density(dmultinom_unchecked(x, prob, true), 0, 1 - misses_one(prob), give_log);
}

Real ddirichlet(const std::vector<Real>& x, const std::vector<Real>& alpha, bool give_log) {
  check_lengths("ddirichlet", x, alpha);
  Real result = lgamma(sum(alpha)), outside = misses_one(x), guards = 0;
  for (std::size_t k = 0; k < x.size(); ++k) {
    result += count_log(alpha[k] - 1, x[k]) - lgamma(alpha[k]);
    outside += less(x[k], 0);
    guards += require(positive(alpha[k]));
  }
  return density(where(outside, -infinity, result) + guards, 0, 1, give_log);
}

}  // namespace tmbpy::stats
