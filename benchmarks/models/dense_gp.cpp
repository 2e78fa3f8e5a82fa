// Poisson counts over a Gaussian process with a dense exponential covariance.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_MATRIX(distance);
  PARAMETER(intercept);
  PARAMETER(log_sigma);
  PARAMETER(log_range);
  PARAMETER_VECTOR(u);

  Type variance = exp(2 * log_sigma), range = exp(log_range);
  matrix<Type> covariance(u.size(), u.size());
  for (int i = 0; i < u.size(); i++)
    for (int j = 0; j <= i; j++)
      covariance(i, j) = covariance(j, i) = variance * exp(-distance(i, j) / range);
  Type nll = density::MVNORM(covariance)(u);
  for (int i = 0; i < y.size(); i++) nll -= dpois(y(i), exp(intercept + u(i)), true);
  ADREPORT(range);
  return nll;
}
