// Special functions, differentiable to third order in every argument. Outside its domain each is NaN.
#pragma once

#include "tmbpy/real.hpp"

namespace tmbpy::stats {

// Links and arithmetic on logarithms. real.hpp has invlogit and log1p_exp.
TMBPY_API Real logit(const Real& p);
TMBPY_API Real log_invlogit(const Real& x);
TMBPY_API Real log1m_exp(const Real& x);                          // log(1 - exp(x))
TMBPY_API Real logspace_add(const Real& logx, const Real& logy);  // log(x + y)
TMBPY_API Real logspace_sub(const Real& logx, const Real& logy);  // log(x - y)
TMBPY_API Real xlogy(const Real& x, const Real& y);               // x log y, with 0 log 0 = 0
TMBPY_API Real xlog1py(const Real& x, const Real& y);             // x log(1 + y), likewise
TMBPY_API Real squeeze(const Real& u);                            // [0, 1] into (0, 1), by a rounding error
TMBPY_API Real exprel(const Real& x);                             // (exp(x) - 1) / x
TMBPY_API Real boxcox(const Real& x, const Real& lambda);

// The gamma function's relatives. real.hpp has lgamma.
TMBPY_API Real gamma(const Real& x);
TMBPY_API Real digamma(const Real& x);
TMBPY_API Real polygamma(const Real& n, const Real& x);  // n is a whole number, and is not differentiated
TMBPY_API Real factorial(const Real& x);
TMBPY_API Real lfactorial(const Real& x);
TMBPY_API Real beta(const Real& a, const Real& b);
TMBPY_API Real lbeta(const Real& a, const Real& b);
TMBPY_API Real choose(const Real& n, const Real& k);  // for n ≥ 0; 0 unless -1 < k < n + 1
TMBPY_API Real lchoose(const Real& n, const Real& k);

// The error function's relatives. real.hpp has erf and erfc.
TMBPY_API Real erfcx(const Real& x);  // exp(x²) erfc(x)
TMBPY_API Real erfinv(const Real& x);
TMBPY_API Real erfcinv(const Real& x);

// Bessel functions of x ≥ 0 and any real order.
TMBPY_API Real besselI(const Real& x, const Real& nu);
TMBPY_API Real besselJ(const Real& x, const Real& nu);
TMBPY_API Real besselK(const Real& x, const Real& nu);
TMBPY_API Real besselY(const Real& x, const Real& nu);
TMBPY_API Real besselI_scaled(const Real& x, const Real& nu);  // times exp(-x)
TMBPY_API Real besselK_scaled(const Real& x, const Real& nu);  // times exp(x)

// The Matérn correlation at distance u, with range phi and smoothness kappa.
TMBPY_API Real matern(const Real& u, const Real& phi, const Real& kappa);

// Conway-Maxwell-Poisson: log Σ λ^k / k!^ν, and the log λ that gives a mean.
TMBPY_API Real compois_calc_logZ(const Real& loglambda, const Real& nu);
TMBPY_API Real compois_calc_loglambda(const Real& logmean, const Real& nu);
// Conway-Maxwell-binomial: log Σ choose(size, k)^ν exp(k logitp), and the logitp that gives a mean.
TMBPY_API Real combinom_calc_logZ(const Real& logitp, const Real& nu, const Real& size);
TMBPY_API Real combinom_calc_logitp(const Real& mean, const Real& nu, const Real& size);

}  // namespace tmbpy::stats
