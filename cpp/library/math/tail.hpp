// The two flags of a distribution function or a quantile.
#pragma once

#include "library/math/formula.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::stats {

// Converts between the probability that a caller means, and forms that keep both tails accurate.
struct Tail {
  bool lower, give_log;

  Tail mirrored() const { return {!lower, give_log}; }

  // From the logit or the logarithm of the lower tail.
  Real from_logit(const Real& z) const {
    const Real own = lower ? z : -z;
    return give_log ? log_invlogit(own) : invlogit(own);
  }
  Real from_log(const Real& x) const {
    if (lower) return give_log ? x : exp(x);
    return give_log ? log1m_exp(x) : -expm1(x);
  }

  // To the logit or the logarithm of the lower tail. They are NaN unless p is a probability.
  Real to_logit(const Real& p) const {
    const Real own = give_log ? p - log1m_exp(p) : logit(p);
    return lower ? own : -own;
  }
  Real to_log(const Real& p) const {
    if (give_log) return lower ? p + require(less_equal(p, 0)) : log1m_exp(p);
    return (lower ? log(p) : log1p(-p)) + require(is_probability(p));
  }

  // A distribution function, given the masks for where it is 0 and 1 and that of valid parameters.
  template <class Inside>
  Real bounded(const Real& at_zero, const Real& at_one, const Real& valid, Inside inside) const {
    const auto constant = [&] { return where(at_zero, from_log(-infinity), from_log(0)); };
    return either(at_zero + at_one, constant, inside) + require(valid);
  }
  template <class Inside>
  Real between(const Real& q, const Real& low, const Real& high, const Real& valid, Inside inside) const {
    return bounded(less_equal(q, low), less_equal(high, q), valid, inside);
  }
};

}  // namespace tmbpy::stats
