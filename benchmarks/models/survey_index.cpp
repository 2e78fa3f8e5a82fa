// Abundance index from a trawl survey: Tweedie catches, a spatial field and one for each year.
#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_IVECTOR(year);
  DATA_SPARSE_MATRIX(A);
  DATA_SPARSE_MATRIX(A_grid);
  DATA_SPARSE_MATRIX(M0);
  DATA_SPARSE_MATRIX(M1);
  DATA_SPARSE_MATRIX(M2);
  PARAMETER_VECTOR(beta);
  PARAMETER(log_kappa);
  PARAMETER_VECTOR(log_tau);
  PARAMETER(log_phi);
  PARAMETER(logit_power);
  PARAMETER_VECTOR(omega);
  PARAMETER_MATRIX(epsilon);
  using namespace density;
  Type k2 = exp(2 * log_kappa);
  Eigen::SparseMatrix<Type> Q = k2 * k2 * M0 + Type(2) * k2 * M1 + M2;
  GMRF_t<Type> field(Q);
  Type nll = SCALE(field, exp(-log_tau(0)))(omega);
  matrix<Type> eta(y.size(), beta.size());
  vector<Type> index(beta.size());
  for (int t = 0; t < beta.size(); t++) {
    vector<Type> yearly = epsilon.col(t), both = omega + yearly;
    nll += SCALE(field, exp(-log_tau(1)))(yearly);
    eta.col(t) = A * both;
    vector<Type> on_grid = A_grid * both;
    index(t) = exp(beta(t) + on_grid).sum();
  }
  for (int i = 0; i < y.size(); i++)
    nll -=
        dtweedie(y(i), exp(beta(year(i)) + eta(i, year(i))), exp(log_phi), 1 + invlogit(logit_power), true);
  ADREPORT(index);
  return nll;
}
