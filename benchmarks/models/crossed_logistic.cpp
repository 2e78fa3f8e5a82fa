// Logistic regression with crossed subject and item effects.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_MATRIX(X);
  DATA_SPARSE_MATRIX(Z);
  DATA_IVECTOR(term);
  PARAMETER_VECTOR(beta);
  PARAMETER_VECTOR(log_sigma);
  PARAMETER_VECTOR(u);

  vector<Type> sigma = exp(log_sigma);
  vector<Type> eta = X * beta + Z * u;
  Type nll = 0;
  for (int j = 0; j < u.size(); j++) nll -= dnorm(u(j), Type(0), sigma(term(j)), true);
  for (int i = 0; i < y.size(); i++) nll -= dbinom_robust(y(i), Type(1), eta(i), true);
  ADREPORT(sigma);
  return nll;
}
