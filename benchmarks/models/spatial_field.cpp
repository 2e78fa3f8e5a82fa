// Poisson counts over a Matern field with an SPDE precision matrix.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_SPARSE_MATRIX(A);
  DATA_SPARSE_MATRIX(M0);
  DATA_SPARSE_MATRIX(M1);
  DATA_SPARSE_MATRIX(M2);
  PARAMETER(intercept);
  PARAMETER(log_tau);
  PARAMETER(log_kappa);
  PARAMETER_VECTOR(field);

  using namespace density;
  Type kappa2 = exp(2 * log_kappa);
  Eigen::SparseMatrix<Type> Q = kappa2 * kappa2 * M0 + Type(2) * kappa2 * M1 + M2;
  Type nll = SCALE(GMRF(Q), exp(-log_tau))(field);
  vector<Type> eta = A * field;
  for (int i = 0; i < y.size(); i++) nll -= dpois(y(i), exp(intercept + eta(i)), true);
  Type range = sqrt(Type(8)) / exp(log_kappa);
  ADREPORT(range);
  return nll;
}
