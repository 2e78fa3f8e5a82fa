// Poisson counts over a lattice with first-order autoregression along each axis.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_ARRAY(y);
  PARAMETER(intercept);
  PARAMETER_VECTOR(atanh_rho);
  PARAMETER(log_sigma);
  PARAMETER_ARRAY(field);

  using namespace density;
  Type rho_rows = tanh(atanh_rho(0)), rho_cols = tanh(atanh_rho(1)), sigma = exp(log_sigma);
  Type nll = SCALE(SEPARABLE(AR1(rho_cols), AR1(rho_rows)), sigma)(field);
  for (int i = 0; i < y.size(); i++) nll -= dpois(y(i), exp(intercept + field(i)), true);
  ADREPORT(rho_rows);
  ADREPORT(rho_cols);
  return nll;
}
