// Densities (d), distribution functions (p) and quantiles (q), under TMB's names and argument order.
//
// Each is differentiable to third order in every continuous argument. Outside the support a density is 0,
// and invalid parameters give NaN. Counts need not be whole. `log` on a q function says that p is a
// logarithm.
#pragma once

#include <vector>

#include "tmbpy/real.hpp"

namespace tmbpy::stats {

// Continuous distributions.
TMBPY_API Real dnorm(const Real& x, const Real& mean, const Real& sd, bool log = false);
TMBPY_API Real pnorm(const Real& q, const Real& mean, const Real& sd, bool lower_tail = true,
                     bool log = false);
TMBPY_API Real qnorm(const Real& p, const Real& mean, const Real& sd, bool lower_tail = true,
                     bool log = false);

TMBPY_API Real dlnorm(const Real& x, const Real& meanlog, const Real& sdlog, bool log = false);
TMBPY_API Real plnorm(const Real& q, const Real& meanlog, const Real& sdlog, bool lower_tail = true,
                      bool log = false);
TMBPY_API Real qlnorm(const Real& p, const Real& meanlog, const Real& sdlog, bool lower_tail = true,
                      bool log = false);

TMBPY_API Real dlogis(const Real& x, const Real& location, const Real& scale, bool log = false);
TMBPY_API Real plogis(const Real& q, const Real& location, const Real& scale, bool lower_tail = true,
                      bool log = false);
TMBPY_API Real qlogis(const Real& p, const Real& location, const Real& scale, bool lower_tail = true,
                      bool log = false);

TMBPY_API Real dcauchy(const Real& x, const Real& location, const Real& scale, bool log = false);
TMBPY_API Real pcauchy(const Real& q, const Real& location, const Real& scale, bool lower_tail = true,
                       bool log = false);
TMBPY_API Real qcauchy(const Real& p, const Real& location, const Real& scale, bool lower_tail = true,
                       bool log = false);

TMBPY_API Real dt(const Real& x, const Real& df, bool log = false);
TMBPY_API Real pt(const Real& q, const Real& df, bool lower_tail = true, bool log = false);
TMBPY_API Real qt(const Real& p, const Real& df, bool lower_tail = true, bool log = false);

TMBPY_API Real dsn(const Real& x, const Real& alpha, bool log = false);

TMBPY_API Real dSHASHo(const Real& x, const Real& mu, const Real& sigma, const Real& nu, const Real& tau,
                       bool log = false);
TMBPY_API Real pSHASHo(const Real& q, const Real& mu, const Real& sigma, const Real& nu, const Real& tau,
                       bool lower_tail = true, bool log = false);
TMBPY_API Real qSHASHo(const Real& p, const Real& mu, const Real& sigma, const Real& nu, const Real& tau,
                       bool lower_tail = true, bool log = false);
TMBPY_API Real norm2SHASHo(const Real& x, const Real& mu, const Real& sigma, const Real& nu, const Real& tau);

TMBPY_API Real dunif(const Real& x, const Real& min, const Real& max, bool log = false);
TMBPY_API Real punif(const Real& q, const Real& min, const Real& max, bool lower_tail = true,
                     bool log = false);
TMBPY_API Real qunif(const Real& p, const Real& min, const Real& max, bool lower_tail = true,
                     bool log = false);

TMBPY_API Real dbeta(const Real& x, const Real& shape1, const Real& shape2, bool log = false);
TMBPY_API Real pbeta(const Real& q, const Real& shape1, const Real& shape2, bool lower_tail = true,
                     bool log = false);
TMBPY_API Real qbeta(const Real& p, const Real& shape1, const Real& shape2, bool lower_tail = true,
                     bool log = false);

TMBPY_API Real dexp(const Real& x, const Real& rate, bool log = false);
TMBPY_API Real pexp(const Real& q, const Real& rate, bool lower_tail = true, bool log = false);
TMBPY_API Real qexp(const Real& p, const Real& rate, bool lower_tail = true, bool log = false);

TMBPY_API Real dgamma(const Real& x, const Real& shape, const Real& scale, bool log = false);
TMBPY_API Real pgamma(const Real& q, const Real& shape, const Real& scale, bool lower_tail = true,
                      bool log = false);
TMBPY_API Real qgamma(const Real& p, const Real& shape, const Real& scale, bool lower_tail = true,
                      bool log = false);

TMBPY_API Real dlgamma(const Real& x, const Real& shape, const Real& scale, bool log = false);
TMBPY_API Real plgamma(const Real& q, const Real& shape, const Real& scale, bool lower_tail = true,
                       bool log = false);

TMBPY_API Real dweibull(const Real& x, const Real& shape, const Real& scale, bool log = false);
TMBPY_API Real pweibull(const Real& q, const Real& shape, const Real& scale, bool lower_tail = true,
                        bool log = false);
TMBPY_API Real qweibull(const Real& p, const Real& shape, const Real& scale, bool lower_tail = true,
                        bool log = false);

TMBPY_API Real df(const Real& x, const Real& df1, const Real& df2, bool log = false);
TMBPY_API Real pf(const Real& q, const Real& df1, const Real& df2, bool lower_tail = true, bool log = false);
TMBPY_API Real qf(const Real& p, const Real& df1, const Real& df2, bool lower_tail = true, bool log = false);

TMBPY_API Real dtweedie(const Real& x, const Real& mu, const Real& phi, const Real& p, bool log = false);

// Discrete distributions.
TMBPY_API Real dpois(const Real& x, const Real& lambda, bool log = false);
TMBPY_API Real ppois(const Real& q, const Real& lambda, bool lower_tail = true, bool log = false);

TMBPY_API Real dbinom(const Real& x, const Real& size, const Real& prob, bool log = false);
TMBPY_API Real pbinom(const Real& q, const Real& size, const Real& prob, bool lower_tail = true,
                      bool log = false);

TMBPY_API Real dbinom_robust(const Real& x, const Real& size, const Real& logit_p, bool log = false);
TMBPY_API Real pbinom_robust(const Real& q, const Real& size, const Real& logit_p, bool lower_tail = true,
                             bool log = false);

TMBPY_API Real dbetabinom(const Real& x, const Real& size, const Real& shape1, const Real& shape2,
                          bool log = false);

TMBPY_API Real dnbinom(const Real& x, const Real& size, const Real& prob, bool log = false);
TMBPY_API Real pnbinom(const Real& q, const Real& size, const Real& prob, bool lower_tail = true,
                       bool log = false);

TMBPY_API Real dnbinom_logit(const Real& x, const Real& size, const Real& logit_p, bool log = false);
TMBPY_API Real pnbinom_logit(const Real& q, const Real& size, const Real& logit_p, bool lower_tail = true,
                             bool log = false);

TMBPY_API Real dnbinom2(const Real& x, const Real& mu, const Real& var, bool log = false);
TMBPY_API Real pnbinom2(const Real& q, const Real& mu, const Real& var, bool lower_tail = true,
                        bool log = false);

TMBPY_API Real dnbinom_robust(const Real& x, const Real& log_mu, const Real& log_var_minus_mu,
                              bool log = false);
TMBPY_API Real pnbinom_robust(const Real& q, const Real& log_mu, const Real& log_var_minus_mu,
                              bool lower_tail = true, bool log = false);

TMBPY_API Real dzipois(const Real& x, const Real& lambda, const Real& zip, bool log = false);
TMBPY_API Real pzipois(const Real& q, const Real& lambda, const Real& zip, bool lower_tail = true,
                       bool log = false);

TMBPY_API Real dzinbinom(const Real& x, const Real& size, const Real& prob, const Real& zip,
                         bool log = false);
TMBPY_API Real pzinbinom(const Real& q, const Real& size, const Real& prob, const Real& zip,
                         bool lower_tail = true, bool log = false);

TMBPY_API Real dzinbinom2(const Real& x, const Real& mu, const Real& var, const Real& zip, bool log = false);
TMBPY_API Real pzinbinom2(const Real& q, const Real& mu, const Real& var, const Real& zip,
                          bool lower_tail = true, bool log = false);

TMBPY_API Real dcompois(const Real& x, const Real& mode, const Real& nu, bool log = false);

TMBPY_API Real dcompois2(const Real& x, const Real& mean, const Real& nu, bool log = false);

TMBPY_API Real dcombinom(const Real& x, const Real& size, const Real& logitp, const Real& nu,
                         bool log = false);

TMBPY_API Real dcombinom2(const Real& x, const Real& size, const Real& mean, const Real& nu,
                          bool log = false);

// Distributions of one vector. Unequal lengths are an error. `prob`, and the Dirichlet's x, must sum to 1.
TMBPY_API Real dmultinom(const std::vector<Real>& x, const std::vector<Real>& prob, bool log = false);
// The same formula whatever `prob` sums to, which templates written for TMB rely on.
TMBPY_API Real dmultinom_unchecked(const std::vector<Real>& x, const std::vector<Real>& prob,
                                   bool log = false);
TMBPY_API Real ddirichlet(const std::vector<Real>& x, const std::vector<Real>& alpha, bool log = false);

}  // namespace tmbpy::stats
