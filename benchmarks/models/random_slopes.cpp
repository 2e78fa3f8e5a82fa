// Negative binomial counts with a correlated intercept and slope per group.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_VECTOR(x);
  DATA_IVECTOR(group);
  PARAMETER_VECTOR(beta);
  PARAMETER_VECTOR(log_sd);
  PARAMETER_VECTOR(theta);
  PARAMETER(log_size);
  PARAMETER_ARRAY(b);

  using namespace density;
  vector<Type> sd = exp(log_sd);
  UNSTRUCTURED_CORR_t<Type> correlation(theta);
  VECSCALE_t<UNSTRUCTURED_CORR_t<Type> > effects = VECSCALE(correlation, sd);
  Type nll = 0;
  for (int g = 0; g < b.cols(); g++) nll += effects(b.col(g));
  for (int i = 0; i < y.size(); i++) {
    Type log_mu = beta(0) + b(0, group(i)) + (beta(1) + b(1, group(i))) * x(i);
    nll -= dnbinom_robust(y(i), log_mu, Type(2) * log_mu - log_size, true);
  }
  ADREPORT(sd);
  return nll;
}
