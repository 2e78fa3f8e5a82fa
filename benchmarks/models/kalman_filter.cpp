// Two common trends behind five series, by the Kalman filter. No random effects.
#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_MATRIX(y);  // time by series
  PARAMETER_VECTOR(loadings);
  PARAMETER_VECTOR(atanh_phi);
  PARAMETER_VECTOR(log_sd);
  int n = y.cols(), m = atanh_phi.size(), next = 0;
  matrix<Type> Z(n, m), T(m, m), H(n, n), Q(m, m), P(m, m), a(m, 1);
  Z.setZero();
  T.setZero();
  H.setZero();
  Q.setIdentity();
  P.setIdentity();
  a.setZero();
  for (int j = 0; j < m; j++) {
    T(j, j) = tanh(atanh_phi(j));
    for (int i = j; i < n; i++) Z(i, j) = loadings(next++);
  }
  for (int i = 0; i < n; i++) H(i, i) = exp(2 * log_sd(i));
  Type nll = 0;
  for (int t = 0; t < y.rows(); t++) {
    matrix<Type> v = y.row(t).transpose() - Z * a, F = Z * P * Z.transpose() + H;
    Type logdet;
    matrix<Type> Finv = atomic::matinvpd(F, logdet), K = P * Z.transpose() * Finv;
    nll += (logdet + (v.transpose() * Finv * v).sum() + n * log(2 * M_PI)) / 2;
    a = (T * (a + K * v)).eval();
    P = (T * (P - K * Z * P) * T.transpose() + Q).eval();
  }
  return nll;
}
