// Joint species distribution model: two latent factors, and three fixed effects for each species.
#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_MATRIX(y);  // site by species
  PARAMETER_VECTOR(intercept);
  PARAMETER_VECTOR(first);
  PARAMETER_VECTOR(second);  // the first species loads on the first factor alone
  PARAMETER_MATRIX(u);
  Type nll = 0;
  for (int i = 0; i < y.rows(); i++) {
    nll -= dnorm(u(i, 0), Type(0), Type(1), true) + dnorm(u(i, 1), Type(0), Type(1), true);
    for (int j = 0; j < y.cols(); j++) {
      Type eta = intercept(j) + first(j) * u(i, 0);
      if (j > 0) eta += second(j - 1) * u(i, 1);
      nll -= dpois(y(i, j), exp(eta), true);
    }
  }
  return nll;
}
