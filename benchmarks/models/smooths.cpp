// Additive logistic model: four penalised splines as dense blocks of random effects.
#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_MATRIX(X);
  DATA_MATRIX(Z);
  DATA_IVECTOR(term);
  PARAMETER_VECTOR(beta);
  PARAMETER_VECTOR(log_sd);
  PARAMETER_VECTOR(u);
  Type nll = 0;
  for (int k = 0; k < u.size(); k++) nll -= dnorm(u(k), Type(0), exp(log_sd(term(k))), true);
  vector<Type> eta = X * beta + Z * u;
  for (int i = 0; i < y.size(); i++) nll -= dbinom_robust(y(i), Type(1), eta(i), true);
  return nll;
}
