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

// In TMB the argument of rexp acts as a mean.
inline double draw_exponential(stats::Generator& source, double mean) {
  return stats::rexp(source, 1 / mean);
}

}  // namespace tmbpy::tmb

#define TMBPY_DEFAULTED(x) class Type_##x = double
#define TMBPY_REAL(x) const tmbpy::Real& x##_
#define TMBPY_VALUE(x) x##_.value()

// `body` is an expression in the Real arguments a_, b_ and so on.
#define TMBPY_DEFINE(name, count, parameters, body)                                                         \
  template <class Least = double, TMBPY_EACH(count, TMBPY_DEFAULTED)>                                       \
  tmbpy::tmb::ResultOf<Least, TMBPY_EACH(count, TMBPY_TYPE)> name parameters {                              \
    return tmbpy::tmb::apply_to_reals<tmbpy::tmb::ScalarOf<Least, TMBPY_EACH(count, TMBPY_TYPE)>>(          \
        [=](TMBPY_EACH(count, TMBPY_REAL)) -> tmbpy::Real { return body; }, TMBPY_EACH(count, TMBPY_NAME)); \
  }
#define TMBPY_FUNCTION(name, count) \
  TMBPY_DEFINE(name, count, (TMBPY_EACH(count, TMBPY_ANY)), tmbpy::stats::name(TMBPY_EACH(count, TMBPY_NAME)))
#define TMBPY_DENSITY(name, count)                                            \
  TMBPY_DEFINE(name, count, (TMBPY_EACH(count, TMBPY_ANY), int give_log = 0), \
               tmbpy::stats::name(TMBPY_EACH(count, TMBPY_NAME), give_log))
#define TMBPY_SAMPLER_FROM(name, count, draw)                                                      \
  TMBPY_DEFINE(name, count, (TMBPY_EACH(count, TMBPY_ANY)),                                        \
               draw(tmbpy::tmb::generator(), TMBPY_EACH(count, TMBPY_VALUE)))                      \
  template <class Least = double, TMBPY_EACH(count, TMBPY_CLASS),                                  \
            class Type = tmbpy::tmb::ScalarOf<Least, TMBPY_EACH(count, TMBPY_TYPE)>>               \
  tmbutils::vector<Type> name(int n, TMBPY_EACH(count, TMBPY_ANY)) {                               \
    return tmbpy::tmb::repeat<Type>(n, [&] { return name<Type>(TMBPY_EACH(count, TMBPY_NAME)); }); \
  }
#define TMBPY_SAMPLER(name, count) TMBPY_SAMPLER_FROM(name, count, tmbpy::stats::name)

// clang-format off
TMBPY_DENSITY(dnorm, 3)          TMBPY_DENSITY(dlogis, 3)         TMBPY_DENSITY(dt, 2)
TMBPY_DENSITY(dsn, 2)            TMBPY_DENSITY(dSHASHo, 5)        TMBPY_DENSITY(dbeta, 3)
TMBPY_DENSITY(dexp, 2)           TMBPY_DENSITY(dgamma, 3)         TMBPY_DENSITY(dlgamma, 3)
TMBPY_DENSITY(dweibull, 3)       TMBPY_DENSITY(df, 3)             TMBPY_DENSITY(dtweedie, 4)
TMBPY_DENSITY(dpois, 2)          TMBPY_DENSITY(dbinom, 3)         TMBPY_DENSITY(dnbinom_logit, 3)
TMBPY_DENSITY(dnbinom, 3)        TMBPY_DENSITY(dnbinom2, 3)       TMBPY_DENSITY(dnbinom_robust, 3)
TMBPY_DENSITY(dzipois, 3)        TMBPY_DENSITY(dzinbinom, 4)
TMBPY_DENSITY(dzinbinom2, 4)     TMBPY_DENSITY(dcompois, 3)       TMBPY_DENSITY(dcompois2, 3)
TMBPY_DENSITY(dcombinom, 4)      TMBPY_DENSITY(dcombinom2, 4)

TMBPY_FUNCTION(ppois, 2)         TMBPY_FUNCTION(pexp, 2)          TMBPY_FUNCTION(qexp, 2)
TMBPY_FUNCTION(pweibull, 3)      TMBPY_FUNCTION(qweibull, 3)      TMBPY_FUNCTION(pbeta, 3)
TMBPY_FUNCTION(qbeta, 3)         TMBPY_FUNCTION(logit, 1)         TMBPY_FUNCTION(squeeze, 1)
TMBPY_FUNCTION(logspace_add, 2)  TMBPY_FUNCTION(logspace_sub, 2)  TMBPY_FUNCTION(lfactorial, 1)
TMBPY_FUNCTION(lbeta, 2)         TMBPY_FUNCTION(matern, 3)        TMBPY_FUNCTION(besselI, 2)
TMBPY_FUNCTION(besselJ, 2)       TMBPY_FUNCTION(besselK, 2)       TMBPY_FUNCTION(besselY, 2)
TMBPY_FUNCTION(compois_calc_logZ, 2)   TMBPY_FUNCTION(compois_calc_loglambda, 2)
TMBPY_FUNCTION(combinom_calc_logZ, 3)  TMBPY_FUNCTION(combinom_calc_logitp, 3)

TMBPY_SAMPLER(rnorm, 2)          TMBPY_SAMPLER(rpois, 1)          TMBPY_SAMPLER(runif, 2)
TMBPY_SAMPLER(rbinom, 2)         TMBPY_SAMPLER(rf, 2)             TMBPY_SAMPLER(rt, 1)
TMBPY_SAMPLER(rcompois, 2)       TMBPY_SAMPLER(rcompois2, 2)      TMBPY_SAMPLER(rgamma, 2)
TMBPY_SAMPLER(rbeta, 2)          TMBPY_SAMPLER(rlogis, 2)         TMBPY_SAMPLER(rweibull, 2)
TMBPY_SAMPLER(rtweedie, 3)       TMBPY_SAMPLER(rnbinom, 2)        TMBPY_SAMPLER(rnbinom2, 2)
TMBPY_SAMPLER_FROM(rexp, 1, tmbpy::tmb::draw_exponential)

TMBPY_DEFINE(dbinom_robust, 3, (TMBPY_EACH(3, TMBPY_ANY), int give_log = 0),
                  tmbpy::tmb::binomial_by_logit(a_, b_, c_, give_log))
TMBPY_DEFINE(invlogit, 1, (TMBPY_ANY(a)), tmbpy::invlogit(a_))
TMBPY_DEFINE(pnorm, 3, (TMBPY_ANY(a), TMBPY_ANY(b) = 0, TMBPY_ANY(c) = 1), tmbpy::stats::pnorm(a_, b_, c_))
TMBPY_DEFINE(qnorm, 3, (TMBPY_ANY(a), TMBPY_ANY(b) = 0, TMBPY_ANY(c) = 1), tmbpy::stats::qnorm(a_, b_, c_))
TMBPY_DEFINE(pgamma, 3, (TMBPY_ANY(a), TMBPY_ANY(b), TMBPY_ANY(c) = 1), tmbpy::stats::pgamma(a_, b_, c_))
TMBPY_DEFINE(qgamma, 3, (TMBPY_ANY(a), TMBPY_ANY(b), TMBPY_ANY(c) = 1), tmbpy::stats::qgamma(a_, b_, c_))
TMBPY_DEFINE(pSHASHo, 5, (TMBPY_EACH(5, TMBPY_ANY), int give_log = 0),
             tmbpy::stats::pSHASHo(a_, b_, c_, d_, e_, {true, give_log != 0}))
TMBPY_DEFINE(qSHASHo, 5, (TMBPY_EACH(5, TMBPY_ANY), int log_p = 0),
             tmbpy::stats::qSHASHo(a_, b_, c_, d_, e_, {true, log_p != 0}))
TMBPY_DEFINE(norm2SHASHo, 5, (TMBPY_EACH(5, TMBPY_ANY), int = 0), tmbpy::stats::norm2SHASHo(a_, b_, c_, d_, e_))

// Old templates use these approximations, and their estimates depend on them.
TMBPY_DEFINE(pnorm_approx, 1, (TMBPY_ANY(a)), tmbpy::tmb::approximate_pnorm(a_))
TMBPY_DEFINE(qnorm_approx, 1, (TMBPY_ANY(a)), tmbpy::tmb::approximate_qnorm(a_))
TMBPY_DEFINE(lgamma_approx, 1, (TMBPY_ANY(a)), lgamma(a_))
    // clang-format on

    // As in TMB, `p` is used as it is, whatever its sum.
    template <class X, class P, class Type = tmbpy::tmb::ScalarOf<X, P>>
    Type dmultinom(const X& x, const P& p, int give_log = 0) {
  using namespace tmbpy;
  // The plain formula cancels at large counts. At others it is kept, since as in TMB it takes a count that
  // rounding has left just below 0.
  const auto reals = [](const auto& values) {
    const auto copy = tmb::elementwise<Real>([](const Real& value) { return value; }, values);
    return std::vector<Real>(copy.data(), copy.data() + copy.size());
  };
  constexpr double large_total = 1e5;
  if (Real(x.sum()).value() > large_total) {
    const Real result = stats::dmultinom_unchecked(reals(x), reals(p), give_log);
    if constexpr (std::is_same_v<Type, Real>) {
      return result;
    } else {
      return result.value();
    }
  }
  const auto term = [](const Real& count, const Real& probability) {
    return stats::xlogy(count, probability) - stats::lfactorial(count);
  };
  const Type log_density = ::lfactorial<Type>(x.sum()) + tmb::apply_to_reals<Type>(term, x, p).sum();
  return give_log ? log_density : exp(log_density);
}

#undef TMBPY_SAMPLER
#undef TMBPY_SAMPLER_FROM
#undef TMBPY_DENSITY
#undef TMBPY_FUNCTION
