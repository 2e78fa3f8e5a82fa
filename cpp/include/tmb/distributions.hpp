// TMB's univariate distributions and special functions, on any mixture of Type, double, int and vectors.
//
// A function of the same name that a user defines is more specialised, and comes first. An explicit
// template argument, as in dnorm<Type>(...), sets the least scalar of the result.
#pragma once

#include "tmb/elementwise.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::tmb {

// Applies a function of Real in the scalar T.
template <class T, class F, class... X>
auto apply_to_reals(const F& f, const X&... x) {
  if constexpr (std::is_same_v<T, Real>) {
    return elementwise<T>(f, x...);
  } else {
    return elementwise<T>([&](const auto&... y) { return f(y...).value(); }, x...);
  }
}

// erf(z) ≈ tanh(linear z + cubic z³).
inline constexpr double erf_linear = 993.0 / 880, erf_cubic = 89.0 / 880;

inline Real approximate_pnorm(const Real& x) {
  const Real z = x * M_SQRT1_2;
  return invlogit(2 * z * (erf_linear + erf_cubic * z * z));
}

// Its inverse, by the hyperbolic solution of a cubic with one real root.
inline Real approximate_qnorm(const Real& p) {
  const double radius = std::sqrt(erf_linear / (3 * erf_cubic));
  return 2 * M_SQRT2 * radius * sinh(asinh(stats::logit(p) * 0.75 / (erf_linear * radius)) / 3);
}

// TMB leaves out the binomial coefficient for a size of at most 1, which shows when k is a proportion.
inline Real binomial_by_logit(const Real& k, const Real& size, const Real& logit_p, bool give_log) {
  const Real density = stats::dbinom_robust(k, size, logit_p, give_log);
  const bool is_whole = k.value() == 0 || k.value() == size.value();
  if (!size.depends_on_parameters() && (size.value() > 1 || (is_whole && !k.depends_on_parameters())))
    return density;
  const Real surplus = where(less(1, size), 0, stats::lchoose(size, k));
  return give_log ? density - surplus : density * exp(-surplus);
}

template <class>
using RealFor = Real;

// In TMB the argument of rexp acts as a mean.
inline double draw_exponential(stats::Generator& source, double mean) {
  return stats::rexp(source, 1 / mean);
}

}  // namespace tmbpy::tmb

#define TMBPY_REAL(x) const tmbpy::Real& x##_
#define TMBPY_VALUE(x) x##_.value()

// `body` is an expression in the Real arguments a_, b_ and so on.
#define TMBPY_DEFINE(name, count, parameters, body)                                                         \
  template <class Least = double, TMBPY_EACH(count, TMBPY_CLASS)>                                           \
  tmbpy::tmb::ResultOf<Least, TMBPY_EACH(count, TMBPY_TYPE)> name parameters {                              \
    return tmbpy::tmb::apply_to_reals<tmbpy::tmb::ScalarOf<Least, TMBPY_EACH(count, TMBPY_TYPE)>>(          \
        [=](TMBPY_EACH(count, TMBPY_REAL)) -> tmbpy::Real { return body; }, TMBPY_EACH(count, TMBPY_NAME)); \
  }
#define TMBPY_WITH_LOG(name, count, ...)                                      \
  TMBPY_DEFINE(name, count, (TMBPY_EACH(count, TMBPY_ANY), int give_log = 0), \
               tmbpy::stats::name(TMBPY_EACH(count, TMBPY_NAME), __VA_ARGS__))
// It takes the numbers that ours takes, and so may leave out those with defaults.
#define TMBPY_PLAIN(name)                                                      \
  template <class Least = double, class... X,                                  \
            class = decltype(tmbpy::stats::name(tmbpy::tmb::RealFor<X>()...))> \
  tmbpy::tmb::ResultOf<Least, X...> name(const X&... x) {                      \
    return tmbpy::tmb::apply_to_reals<tmbpy::tmb::ScalarOf<Least, X...>>(      \
        [](const auto&... y) { return tmbpy::stats::name(y...); }, x...);      \
  }
#define TMBPY_SAMPLER(name, count, draw)                                                           \
  TMBPY_DEFINE(name, count, (TMBPY_EACH(count, TMBPY_ANY)),                                        \
               draw(tmbpy::tmb::generator(), TMBPY_EACH(count, TMBPY_VALUE)))                      \
  template <class Least = double, TMBPY_EACH(count, TMBPY_CLASS),                                  \
            class Type = tmbpy::tmb::ScalarOf<Least, TMBPY_EACH(count, TMBPY_TYPE)>>               \
  tmbutils::vector<Type> name(int n, TMBPY_EACH(count, TMBPY_ANY)) {                               \
    return tmbpy::tmb::repeat<Type>(n, [&] { return name<Type>(TMBPY_EACH(count, TMBPY_NAME)); }); \
  }

// The functions whose reach in the table is `tmb` or `tmb_log`. Each of these keeps the definition that fits.
#define TMBPY_REACH_none(plain, with_log)
#define TMBPY_REACH_foreign(plain, with_log)
#define TMBPY_REACH_python(plain, with_log)
#define TMBPY_REACH_tmb(plain, with_log) TMBPY_UNWRAP plain
#define TMBPY_REACH_tmb_log(plain, with_log) TMBPY_UNWRAP with_log
#define TMBPY_REACH_tmb_apart(plain, with_log)
#define TMBPY_TAIL(name, count, reach) \
  TMBPY_REACH_##reach((TMBPY_PLAIN(name)), (TMBPY_WITH_LOG(name, count, {true, give_log != 0})))
#define TMBPY_DISTRIBUTION(name, parameters, support, D, P, Q, R, ...)                               \
  TMBPY_REACH_##D((TMBPY_WITH_LOG(d##name, TMBPY_COUNT(x, TMBPY_UNWRAP parameters), give_log)), ()); \
  TMBPY_TAIL(p##name, TMBPY_COUNT(q, TMBPY_UNWRAP parameters), P);                                   \
  TMBPY_TAIL(q##name, TMBPY_COUNT(p, TMBPY_UNWRAP parameters), Q);                                   \
  TMBPY_REACH_##R((TMBPY_SAMPLER(r##name, TMBPY_COUNT parameters, tmbpy::stats::r##name)), ())
#define TMBPY_OF_VECTORS(...)
#define TMBPY_SPECIAL(name, arguments, reach, ...) TMBPY_REACH_##reach((TMBPY_PLAIN(name)), ())
#include "tmbpy/function_table.hpp"

// Those whose reach is `tmb_apart`. real.hpp has lgamma.
TMBPY_SAMPLER(rexp, 1, tmbpy::tmb::draw_exponential);
TMBPY_DEFINE(dbinom_robust, 3, (TMBPY_EACH(3, TMBPY_ANY), int give_log = 0),
             tmbpy::tmb::binomial_by_logit(a_, b_, c_, give_log));
TMBPY_DEFINE(norm2SHASHo, 5, (TMBPY_EACH(5, TMBPY_ANY), int = 0),
             tmbpy::stats::norm2SHASHo(a_, b_, c_, d_, e_));

// Old templates use these approximations, and their estimates depend on them.
TMBPY_DEFINE(pnorm_approx, 1, (TMBPY_ANY(a)), tmbpy::tmb::approximate_pnorm(a_));
TMBPY_DEFINE(qnorm_approx, 1, (TMBPY_ANY(a)), tmbpy::tmb::approximate_qnorm(a_));
TMBPY_DEFINE(lgamma_approx, 1, (TMBPY_ANY(a)), lgamma(a_));

// As in TMB, `p` is used as it is, whatever its sum.
template <class X, class P, class Type = tmbpy::tmb::ScalarOf<X, P>>
Type dmultinom(const X& x, const P& p, int give_log = 0) {
  using namespace tmbpy;
  // The plain formula cancels at large counts. At others it is kept, since as in TMB it takes a count that
  // rounding has left just below 0.
  if (Real(x.sum()).value() > stats::large_count)
    return tmb::from_real<Type>(
        stats::dmultinom_unchecked(tmb::to_linalg(x).values, tmb::to_linalg(p).values, give_log));
  const auto term = [](const Real& count, const Real& probability) {
    return stats::xlogy(count, probability) - stats::lfactorial(count);
  };
  const Type log_density = ::lfactorial<Type>(x.sum()) + tmb::apply_to_reals<Type>(term, x, p).sum();
  return give_log ? log_density : exp(log_density);
}

namespace atomic {

namespace compois_utils {

template <class T>
T calc_logZ(T loglambda, T nu) {
  if constexpr (tmbpy::tmb::is_scalar<T>) {
    return ::compois_calc_logZ(loglambda, nu);
  } else {
    return T();  // a tiny_ad::variable, which raises
  }
}

template <class T>
T calc_loglambda(T logmean, T nu) {
  return ::compois_calc_loglambda(logmean, nu);
}

}  // namespace compois_utils

// The series W of Dunn and Smyth (2005) at x = (y, φ, p, 0). The density at y > 0 is W / y times
// exp((y μ^(1 − p) / (1 − p) − μ^(2 − p) / (2 − p)) / φ), whatever μ; here it is y.
template <class T>
CppAD::vector<T> tweedie_logW(const CppAD::vector<T>& x) {
  if (CppAD::Integer(x[3]) != 0)
    tmbpy::fail(tmbpy::ErrorKind::value,
                "tweedie_logW takes the order 0 alone; autodiff:: gives derivatives");
  const T y = x[0], phi = x[1], p = x[2];
  return std::vector<T>{::dtweedie(y, y, phi, p, true) + log(y) - pow(y, 2 - p) / (phi * (1 - p) * (2 - p))};
}

}  // namespace atomic
