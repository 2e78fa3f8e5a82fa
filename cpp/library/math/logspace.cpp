// Links, and arithmetic on logarithms.
#include "ir/primitives.hpp"
#include "library/math/formula.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy::stats {
namespace {

// `y`, or `harmless` where x is 0 and y is `singular`.
Real unless_singular(const Real& x, const Real& y, double singular, double harmless) {
  if (!x.depends_on_parameters() || (!y.depends_on_parameters() && y.value() != singular)) return y;
  return where(equal(x, 0) * equal(y, singular), harmless, y);
}

}  // namespace

Real count_times(const Real& x, const Real& y) {
  return is_constant(x, 0) ? Real(0) : x * unless_singular(x, y, -infinity, 0);
}

Real count_log(const Real& x, const Real& y) {
  return is_constant(x, 0) ? Real(0) : x * log(unless_singular(x, y, 0, 1));
}

Real count_log1p(const Real& x, const Real& y) {
  return is_constant(x, 0) ? Real(0) : x * log1p(unless_singular(x, y, -1, 0));
}

Real logit(const Real& p) { return log(p / (1 - p)); }

Real log_invlogit(const Real& x) { return -log1p_exp(-x); }

Real log1m_exp(const Real& x) {
  return either(less(-log_2, x), [&] { return log(-expm1(x)); }, [&] { return log1p(-exp(x)); });
}

Real logspace_add(const Real& logx, const Real& logy) { return apply(primitive::logspace_add, logx, logy); }

Real logspace_sub(const Real& logx, const Real& logy) {
  return logx + where(equal(logy, -infinity), 0, log1m_exp(logy - logx));
}

// Where x is 0, SciPy gives 0 for every y but NaN.
Real xlogy(const Real& x, const Real& y) {
  return where(equal(x, 0) * (less_equal(y, 0) + equal(y, infinity)), 0, guarded_product(x, log(y))) +
         require(equal(y, y));
}

Real xlog1py(const Real& x, const Real& y) {
  return where(equal(x, 0) * (less_equal(y, -1) + equal(y, infinity)), 0, guarded_product(x, log1p(y))) +
         require(equal(y, y));
}

Real squeeze(const Real& u) { return 0.5 + (u - 0.5) * (1 - std::numeric_limits<double>::epsilon()); }

Real boxcox(const Real& x, const Real& lambda) {
  const Real log_x = log(x);
  return either(
      is_infinite(log_x), [&] { return where(equal(lambda, 0), log_x, (pow(x, lambda) - 1) / lambda); },
      [&] { return log_x * exprel(lambda * log_x) + require(less(abs(lambda), infinity)); });
}

}  // namespace tmbpy::stats
