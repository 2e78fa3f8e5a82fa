// Beta regression with a random intercept per group.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_MATRIX(X);
  DATA_IVECTOR(group);
  PARAMETER_VECTOR(beta);
  PARAMETER(log_sigma);
  PARAMETER(log_phi);
  PARAMETER_VECTOR(u);

  Type sigma = exp(log_sigma), phi = exp(log_phi);
  vector<Type> eta = X * beta;
  Type nll = -dnorm(u, Type(0), sigma, true).sum();
  for (int i = 0; i < y.size(); i++) {
    Type mu = invlogit(eta(i) + u(group(i)));
    nll -= dbeta(y(i), mu * phi, (1 - mu) * phi, true);
  }
  ADREPORT(sigma);
  ADREPORT(phi);
  return nll;
}
