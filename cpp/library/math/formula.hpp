// What the formulas on Real are written with. A test of data records nothing; a test of parameters is a mask.
// Where data of 0 could hide an invalid parameter, a formula uses guarded_product() or guarded_quotient().
#pragma once

#include <cmath>

#include "library/math/constants.hpp"
#include "record/guards.hpp"
#include "tmbpy/distributions.hpp"
#include "tmbpy/partials.hpp"

namespace tmbpy::stats {

inline bool is_constant(const Real& x, double value) {
  return !x.depends_on_parameters() && x.value() == value;
}

// where(), computing only the branch that is needed if the mask is constant.
template <class IfTrue, class IfFalse>
Real either(const Real& mask, IfTrue if_true, IfFalse if_false) {
  if (!mask.depends_on_parameters()) return mask.value() != 0 ? Real(if_true()) : Real(if_false());
  const Real first = if_true();
  return where(mask, first, if_false());
}

// Masks combine by * for "and", and by + for "or".
inline Real positive(const Real& x) { return less(0, x); }
inline Real is_infinite(const Real& x) { return equal(abs(x), infinity); }
inline Real off_half_line(const Real& x) { return less(x, 0) + equal(x, infinity); }
inline Real is_probability(const Real& p) { return less_equal(0, p) * less_equal(p, 1); }

// 0, or NaN unless `valid`. As a summand it leaves the rest of a formula, and its derivatives, as they are.
inline Real require(const Real& valid) { return where(valid, 0, undefined); }

inline Real at_most(const Real& x, double limit) { return where(less(limit, x), limit, x); }

inline Real is_large(const Real& count) { return less(large_count, count) * less(count, infinity); }

// Chooses between two formulas for one function. The careful one is slow, so where it is not needed it is
// given NaN for the count, on which it spends no time.
template <class Careful, class Plain>
Real by_size(const Real& large, const Real& count, Careful careful, Plain plain) {
  return either(large, [&] { return careful(where(large, count, undefined)); }, plain);
}

// x y, x log y and x log(1 + y), where a count x of 0 gives 0 even if the other factor is infinite.
Real count_times(const Real& x, const Real& y);
Real count_log(const Real& x, const Real& y);
Real count_log1p(const Real& x, const Real& y);

// The derivatives of these by their second argument stay accurate as it runs to its limit.
// log(1 + r x²) / r, which tends to x².
Real damped_square(const Real& x, const Real& r);
// x log(mean q) + size log q, where q = size / (mean + size). It tends to x log mean - mean.
Real nbinom_powers(const Real& log_mean, const Real& log_size, const Real& x);

// The nodes of gamma() and log_rising(), by which a graph shows its factorials.
extern const Function gamma_node, log_rising_node;

// log Γ(a + x) - log Γ(a), accurate however large a is.
Real log_rising(const Real& a, const Real& x);
// The same less x log a, by 1 / a, which may be 0.
Real log_rising_excess(const Real& reciprocal, const Real& x);
// That again by log a, for x > 0. It is faster, and holds where a underflows.
Real log_rising_excess_by_log(const Real& log_a, const Real& x);
// log(a^a e^-a / Γ(a)).
Real log_gamma_peak(const Real& a);

// Log densities that are NaN if a shape is negative, and accurate however large those are: of t at
// 0, of a beta variable inside (0, 1), of the logarithm of a gamma variable y of scale 1,
// and of the logit of a beta variable.
Real log_t_height(const Real& df);
Real log_beta_density(const Real& x, const Real& a, const Real& b);
Real log_gamma_density(const Real& y, const Real& shape);
Real logit_beta_density(const Real& logit, const Real& a, const Real& b);
// Of the logarithm of an F variable, by the reciprocals of half its degrees of freedom, which may be 0.
Real log_f_density(const Real& log_x, const Real& a_reciprocal, const Real& b_reciprocal);

// Distribution functions as logits, which hold both tails to full precision, and their inverses.
Real gamma_logit(const Real& log_x, const Real& shape);
Real beta_logit(const Real& logit_x, const Real& a, const Real& b);
Real f_logit(const Real& log_x, const Real& a_reciprocal, const Real& b_reciprocal);
Real t_logit(const Real& t, const Real& df);
// Of the sum of a Poisson number of gamma variables of scale 1.
Real tweedie_logit(const Real& log_x, const Real& log_count, const Real& shape);
Real gamma_log_quantile(const Real& logit, const Real& shape);
Real beta_logit_quantile(const Real& logit, const Real& a, const Real& b);
Real f_log_quantile(const Real& logit, const Real& a_reciprocal, const Real& b_reciprocal);
Real t_quantile(const Real& logit, const Real& df);
Real normal_quantile(const Real& logit);
Real log_normal_cdf(const Real& z);

// log(y f(y)) for a Tweedie variable of power p at its mean y, given log(y² / variance).
Real tweedie_series(const Real& log_precision, const Real& p);
// log Σ Poisson(k; mode)^ν.
Real compois_series(const Real& log_mode, const Real& nu);

// A sum that needs more terms is NaN.
inline constexpr double max_series_terms = 1e5;

inline bool is_combinom_size(double size) {
  return size >= 0 && size <= max_series_terms && size == std::floor(size);
}

// Calls visit(k, log choose(size, k)) for k = 0, ..., size, working inwards from both ends.
template <class Visit>
void for_each_log_choose(double size, Visit visit) {
  double log_choose = 0;
  for (double k = 0; 2 * k <= size; ++k) {
    visit(k, log_choose);
    if (2 * k < size) visit(size - k, log_choose);
    log_choose += std::log((size - k) / (k + 1));
  }
}

}  // namespace tmbpy::stats
