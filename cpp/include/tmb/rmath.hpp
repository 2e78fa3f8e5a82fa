// The functions of R's math library that templates call on double, mostly to simulate.
//
// Templates also declare them for themselves, so these are definitions with C linkage. They stay inside the
// model's library, and never meet those of an R in the same process.
#pragma once

#include <cmath>

#include "tmb/runtime.hpp"
#include "tmbpy/distributions.hpp"

inline double unif_rand() { return tmbpy::tmb::generator().uniform(); }
inline double norm_rand() { return tmbpy::tmb::generator().normal(); }
inline double exp_rand() { return -std::log(unif_rand()); }
inline void GetRNGstate() {}
inline void PutRNGstate() {}

namespace atomic::Rmath {

#define TMBPY_RMATH(name, parameters, call) \
  extern "C" double Rf_##name parameters { return tmbpy::stats::call.value(); }
// clang-format off
TMBPY_RMATH(dnorm4, (double x, double mean, double sd, int log), dnorm(x, mean, sd, log))
TMBPY_RMATH(pnorm5, (double q, double mean, double sd, int lower, int log), pnorm(q, mean, sd, {lower != 0, log != 0}))
TMBPY_RMATH(qnorm5, (double p, double mean, double sd, int lower, int log), qnorm(p, mean, sd, {lower != 0, log != 0}))
TMBPY_RMATH(pgamma, (double q, double shape, double scale, int lower, int log), pgamma(q, shape, scale, {lower != 0, log != 0}))
TMBPY_RMATH(qgamma, (double p, double shape, double scale, int lower, int log), qgamma(p, shape, scale, {lower != 0, log != 0}))
TMBPY_RMATH(dpois, (double x, double lambda, int log), dpois(x, lambda, log))
TMBPY_RMATH(ppois, (double q, double lambda, int lower, int log), ppois(q, lambda, {lower != 0, log != 0}))
TMBPY_RMATH(psigamma, (double x, double order), polygamma(order, x))
TMBPY_RMATH(logspace_add, (double logx, double logy), logspace_add(logx, logy))
TMBPY_RMATH(logspace_sub, (double logx, double logy), logspace_sub(logx, logy))
// clang-format on
#undef TMBPY_RMATH

extern "C" double Rf_lgammafn(double x) { return std::lgamma(x); }

// `tails` is 0 for the lower, 1 for the upper, and 2 for both.
extern "C" void Rf_pnorm_both(double q, double* lower, double* upper, int tails, int log) {
  if (tails != 1) *lower = Rf_pnorm5(q, 0, 1, true, log);
  if (tails != 0) *upper = Rf_pnorm5(q, 0, 1, false, log);
}

}  // namespace atomic::Rmath
