// What the formulas of several distributions share.
#pragma once

#include <algorithm>

#include "library/math/formula.hpp"

namespace tmbpy::stats {

// A density from its logarithm inside the support, the mask of what is outside, and that of valid parameters.
inline Real density(const Real& inside, const Real& outside, const Real& valid, bool give_log) {
  const Real result = where(outside, -infinity, inside) + require(valid);
  return give_log ? result : exp(result);
}

// log(λ^x e^-λ / x!), given x log λ.
Real log_poisson(const Real& x, const Real& lambda, const Real& x_log_lambda);

inline Tail mirrored(Tail tail) { return {!tail.lower, tail.give_log}; }

// The probability that a caller means, from the logit or the logarithm of the lower tail. Those forms keep
// both tails accurate.
inline Real from_logit(Tail tail, const Real& z) {
  const Real own = tail.lower ? z : -z;
  return tail.give_log ? log_invlogit(own) : invlogit(own);
}
inline Real from_log(Tail tail, const Real& x) {
  if (tail.lower) return tail.give_log ? x : exp(x);
  return tail.give_log ? log1m_exp(x) : -expm1(x);
}

// Their inverses, which are NaN unless p is a probability.
inline Real to_logit(Tail tail, const Real& p) {
  const Real own = tail.give_log ? p - log1m_exp(p) : logit(p);
  return tail.lower ? own : -own;
}
inline Real to_log(Tail tail, const Real& p) {
  if (tail.give_log) return tail.lower ? p + require(less_equal(p, 0)) : log1m_exp(p);
  return (tail.lower ? log(p) : log1p(-p)) + require(is_probability(p));
}

// A distribution function, given the masks for where it is 0 and 1 and that of valid parameters.
template <class Inside>
Real bounded(Tail tail, const Real& at_zero, const Real& at_one, const Real& valid, Inside inside) {
  const auto constant = [&] { return where(at_zero, from_log(tail, -infinity), from_log(tail, 0)); };
  return either(at_zero + at_one, constant, inside) + require(valid);
}
template <class Inside>
Real between(Tail tail, const Real& q, const Real& low, const Real& high, const Real& valid, Inside inside) {
  return bounded(tail, less_equal(q, low), less_equal(high, q), valid, inside);
}

// The distribution function of a count, given the log probability of 0, and logit(k + 1) for larger k.
// `at_one` marks where all the probability lies at or below q.
template <class Logit>
Real count_tail(const Real& q, Tail tail, const Real& log_at_zero, const Real& at_one, const Real& valid,
                Logit logit) {
  // The formula for 0 comes first, since it has the right slope where the distribution is degenerate.
  const Real beyond = less_equal(1, q) * at_one + equal(q, infinity);
  return bounded(tail, less(q, 0), beyond, valid, [&] {
    return either(
        less(q, 1), [&] { return from_log(tail, log_at_zero); },
        [&] { return from_logit(tail, logit(floor(q) + 1)); });
  });
}

// The quantile of a distribution with a location and a scale, from that of its standard form.
inline Real located(const Real& location, const Real& scale, const Real& standard) {
  const auto at_an_end = [&] { return standard + require(equal(location, location)); };
  return either(is_infinite(standard), at_an_end,
                [&] { return location + guarded_product(scale, standard); }) +
         require(less_equal(0, scale));
}

// A draw that has rounded to an end of an open support, where its density is not finite, moves just inside.
inline constexpr double least_positive = std::numeric_limits<double>::min();
inline double inside_half_line(double x) {
  return std::clamp(x, least_positive, std::numeric_limits<double>::max());
}
inline double inside_unit(double x) { return std::clamp(x, least_positive, std::nextafter(1.0, 0.0)); }

}  // namespace tmbpy::stats
