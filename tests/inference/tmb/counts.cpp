// Two models of counts, for which record.R stores TMB's answers. test_against_tmb.py has them in Python.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_STRING(kind);
  DATA_VECTOR(y);
  DATA_VECTOR(x);
  DATA_IVECTOR(group);
  PARAMETER_VECTOR(beta);
  PARAMETER_VECTOR(u);
  PARAMETER(log_sigma);
  PARAMETER(atanh_rho);

  Type sigma = exp(log_sigma), rho = tanh(atanh_rho), nll = 0;
  for (int k = 0; k < u.size(); k++) {
    if (k == 0 || kind == "groups")
      nll -= dnorm(u(k), Type(0), sigma, true);
    else
      nll -= dnorm(u(k), rho * u(k - 1), sigma * sqrt(1 - rho * rho), true);
  }
  for (int i = 0; i < y.size(); i++) {
    Type eta = beta(0) + beta(1) * x(i) + u(group(i));
    nll -= kind == "groups" ? dbinom(y(i), Type(4), invlogit(eta), true) : dpois(y(i), exp(eta), true);
  }
  vector<Type> level = exp(beta(0) + u);
  Type total = level.sum();
  ADREPORT(sigma);
  ADREPORT(level);
  ADREPORT(total);
  return nll;
}
