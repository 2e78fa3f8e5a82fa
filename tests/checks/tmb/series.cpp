// A latent autoregression, seen through normal (0), Poisson (1) or gamma (2) observations.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_VECTOR_INDICATOR(keep, y);
  DATA_INTEGER(family);
  DATA_INTEGER(with_tails);
  DATA_SCALAR(error);       // by which the simulation misses the likelihood
  DATA_INTEGER(reports_u);  // -1: nor is it drawn
  PARAMETER(mean);
  PARAMETER(log_sd);
  PARAMETER_VECTOR(u);

  Type sd = exp(log_sd), nll = 0, noise = 0.4, shape = 5;
  for (int t = 0; t < y.size(); t++) {
    Type expected = t == 0 ? Type(0) : Type(0.7) * u(t - 1);
    nll -= dnorm(u(t), expected, sd, true);
    SIMULATE {
      if (reports_u >= 0) u(t) = rnorm(expected, sd);
    }
    Type eta = mean + u(t), lower;
    if (family == 0) {
      nll -= keep(t) * dnorm(y(t), eta, noise, true);
      if (with_tails) lower = pnorm(y(t), eta, noise);
      SIMULATE { y(t) = rnorm(eta + error, noise); }
    } else if (family == 1) {
      nll -= keep(t) * dpois(y(t), exp(eta), true);
      if (with_tails) lower = ppois(y(t), exp(eta));
      SIMULATE { y(t) = rpois(exp(eta + error)); }
    } else {
      nll -= keep(t) * dgamma(y(t), shape, exp(eta) / shape, true);
      if (with_tails) lower = pgamma(y(t), shape, exp(eta) / shape);
      SIMULATE { y(t) = rgamma(shape, exp(eta + error) / shape); }
    }
    if (with_tails)
      nll -= keep.cdf_lower(t) * log(squeeze(lower)) + keep.cdf_upper(t) * log(1 - squeeze(lower));
  }
  SIMULATE {
    if (reports_u > 0) REPORT(u);
    REPORT(y);
  }
  return nll;
}
