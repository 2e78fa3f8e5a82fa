// Repeated counts of an unknown abundance, summed out at each site, with regional effects.
#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_MATRIX(y);  // site by visit
  DATA_VECTOR(habitat);
  DATA_MATRIX(wind);
  DATA_IVECTOR(region);
  DATA_INTEGER(K);
  PARAMETER_VECTOR(beta);
  PARAMETER_VECTOR(alpha);
  PARAMETER(log_sd);
  PARAMETER_VECTOR(u);
  Type nll = -dnorm(u, Type(0), exp(log_sd), true).sum();
  for (int i = 0; i < y.rows(); i++) {
    Type lambda = exp(beta(0) + beta(1) * habitat(i) + u(region(i))), total = 0;
    for (int N = CppAD::Integer(y.row(i).maxCoeff()); N <= K; N++) {
      Type term = dpois(Type(N), lambda, true);
      for (int j = 0; j < y.cols(); j++)
        term += dbinom_robust(y(i, j), Type(N), alpha(0) + alpha(1) * wind(i, j), true);
      total += exp(term);
    }
    nll -= log(total);
  }
  return nll;
}
