// Ricker population dynamics with process noise, seen through Poisson counts.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  PARAMETER(log_r);
  PARAMETER(log_K);
  PARAMETER(log_sigma);
  PARAMETER_VECTOR(x);

  Type r = exp(log_r), K = exp(log_K), sigma = exp(log_sigma);
  Type nll = -dnorm(x(0), log_K, Type(1), true);
  for (int t = 1; t < x.size(); t++) nll -= dnorm(x(t), x(t - 1) + r * (1 - exp(x(t - 1)) / K), sigma, true);
  for (int t = 0; t < y.size(); t++) nll -= dpois(y(t), exp(x(t)), true);
  ADREPORT(K);
  return nll;
}
