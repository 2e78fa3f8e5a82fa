// The conventions of TMB's distributions.
#include <TMB.hpp>

using namespace density;

template <class Type>
Type by_columns(MVNORM_t<Type> f, array<Type> x) {
  Type total = 0;
  for (int j = 0; j < x.cols(); j++) total += f(x.col(j));
  return total;
}

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_VECTOR_INDICATOR(keep, y);
  DATA_SPARSE_MATRIX(S);
  DATA_STRUCT(mesh, R_inla::spde_t);
  DATA_ARRAY(cube);
  PARAMETER_VECTOR(b);
  PARAMETER_ARRAY(A);
  Type s = exp(b(0)), phi = invlogit(b(1));
  vector<Type> scales = exp(b), share = invlogit(y), lags = b.head(2) / 4;

  vector<Type> one(10);
  one << dgamma(y, s, Type(3), true).sum(), pgamma(y(0), s), qgamma(phi, s, Type(2)),
      dlgamma(y(1), s, phi, 0), dbinom_robust(share, Type(1), b(2), true).sum(),
      dbinom_robust(Type(2), Type(5), b(2), false), dmultinom(y, vector<Type>(share * phi), true),
      dnbinom2(Type(3), s, 2 * s, true), dexp(y(0), s, true), keep(1) * pnorm(b(0)) + keep.cdf_lower(1) * s;
  ADREPORT(one);

  matrix<Type> Sigma(2, 2);
  Sigma << s + 1, phi, phi, 2;
  MVNORM_t<Type> early(Sigma), changing;
  Sigma(0, 0) += 1;
  changing.setSigma(Sigma);
  vector<MVNORM_t<Type> > several(2);
  several(1) = MVNORM(Sigma);
  Sigma(1, 1) += 1;
  UNSTRUCTURED_CORR_t<Type> correlation(b);
  Eigen::SparseMatrix<Type> Q = s * S;
  vector<Type> field(Q_spde(mesh, s).rows());
  field.fill(phi);

  vector<Type> many(20);
  many << early(A.col(0)), changing(A.col(1)), several(1)(A.col(2)), by_columns(MVNORM(Sigma), A),
      VECSCALE(correlation, scales)(b), correlation.cov()(2, 1), GMRF(Q)(b), SCALE(GMRF(Q, false), s)(b),
      GMRF(Q, 2)(b), GMRF(Q).Quadform(b), AR1(phi)(y), AR1(phi)(A),
      VECSCALE(AR1(phi), vector<Type>(exp(A)))(A), ARk(lags)(y), N01<Type>()(s), AR1(phi, early)(A),
      SCALE(SEPARABLE(GMRF(Q), SCALE(AR1(phi), s)), phi)(A),
      SEPARABLE(AR1(phi), SEPARABLE(VECSCALE(correlation, scales), early))(cube), AR1(phi, AR1(-phi))(cube),
      GMRF(Q_spde(mesh, s))(field);
  ADREPORT(many);
  for (int order = 0; order < 3; order++)
    many(order) += GMRF(Q, order)(b) + GMRF(Q, order, order > 1)(b) + GMRF(Q, order > 0)(b) + GMRF(Q, 0)(b);

  SIMULATE {
    vector<Type> waits = rexp(4000, s), amounts = rgamma(4000, s, Type(3));
    REPORT(waits);
    REPORT(amounts);
    SCALE(AR1(phi, early), s).simulate(A);
    AR1(phi).simulate(y);
    b = GMRF(Q).simulate();
    if (b(0) < s) b = -b;
    REPORT(A);
    REPORT(y);
    REPORT(b);
  }
  return one.sum() + many.sum();
}
