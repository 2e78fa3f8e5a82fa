// A tour of TMB's interface that TMB compiles too. record.R stores what TMB makes of it.
#include <TMB.hpp>
#include <fft.hpp>

// Reports a value, and adds it to the objective with uneven weights, so that its derivatives count.
#define KEEP(name, kind, ...)                                        \
  {                                                                  \
    kind name = __VA_ARGS__;                                         \
    REPORT(name);                                                    \
    for (int k = 0; k < name.size(); k++) total += name(k) / (k + 2.0); \
  }
#define VECTOR(name, ...) KEEP(name, vector<Type>, __VA_ARGS__)
#define MATRIX(name, ...) KEEP(name, matrix<Type>, __VA_ARGS__)
#define ARRAY(name, ...) KEEP(name, array<Type>, __VA_ARGS__)
#define NUMBER(name, ...)    \
  {                          \
    Type name = __VA_ARGS__; \
    REPORT(name);            \
    total += name;           \
  }

// Names that TMB leaves to its users.
template <class Type>
bool isNA(Type x) {
  return R_IsNA(asDouble(x));
}
template <class Type>
Type square(Type x) {
  return x * x;
}
template <class Type>
Type dlnorm(Type x, Type meanlog, Type sdlog, int give_log = 0) {
  Type density = dnorm(log(x), meanlog, sdlog, true) - log(x);
  return give_log ? density : exp(density);
}
VECTORIZE1_t(square)
VECTORIZE4_ttti(dlnorm)

template <class Type>
struct matrices_t : vector<matrix<Type> > {
  matrices_t(SEXP x) {
    this->resize(LENGTH(x));
    for (int i = 0; i < LENGTH(x); i++) (*this)(i) = asMatrix<Type>(VECTOR_ELT(x, i));
  }
};

template <class Type>
struct settings_t {
  int count;
  vector<Type> weights;
  settings_t(SEXP x) {
    count = (int)REAL(getListElement(x, "count"))[0];
    weights = asVector<Type>(getListElement(x, "weights"));
  }
};

template <class Type>
struct bell_t {
  typedef Type Scalar;
  Type rate;
  Type operator()(Type x) { return exp(-rate * x * x); }
  Type operator()(vector<Type> x) { return exp(-rate * x(0) * x(1)); }
};

template <class Type>
struct bowl_t {
  Type depth;
  template <class T>
  T operator()(vector<T> x) {
    return T(depth) * exp(x(0) * x(1)) + pow(x(2), 3) / x(0) - dnorm(x(0), x(1), x(2), true) + lgamma(x(2));
  }
};

template <class Type>
struct curve_t {
  template <class T>
  vector<T> operator()(vector<T> x) {
    vector<T> y(2);
    y << sin(x(0)) * x(1), invlogit(x.sum());
    return y;
  }
};

TMB_ATOMIC_VECTOR_FUNCTION(cumulative_squares, tx.size(), double sum = 0;
                           for (size_t i = 0; i < tx.size(); i++) ty[i] = sum += tx[i] * tx[i];, Type weight = 0;
                           for (size_t i = tx.size(); i-- > 0;) {
                             weight += py[i];
                             px[i] = Type(2) * tx[i] * weight;
                           })

#undef TMB_OBJECTIVE_PTR
#define TMB_OBJECTIVE_PTR obj

template <class Type>
Type containers(objective_function<Type>* obj, vector<Type> v, matrix<Type> m, array<Type> cube) {
  DATA_IVECTOR(index)
  DATA_VECTOR(gappy)
  DATA_IMATRIX(codes)
  DATA_STRUCT(blocks, matrices_t)
  DATA_STRUCT(settings, settings_t)
  DATA_SPARSE_MATRIX(Q)
  Type total = 0;

  VECTOR(picked, v(index))
  VECTOR(mixed, 2 * v + v * v / 3.0 - exp(v) + pow(v, Type(2)) + square(v))
  VECTOR(steps, diff(v))
  VECTOR(group, split(vector<Type>(v(index)), index)(2))
  VECTOR(row, m.row(1))
  VECTOR(product, m * v)
  VECTOR(sparse_product, Q * v)
  VECTOR(column_sums, m.colwise().sum())
  VECTOR(row_product, m.row(0) * m)
  MATRIX(solved, m.lu().solve(v.matrix()))
  NUMBER(inner, m.row(0) * m * v.matrix())
  NUMBER(extremes, max(v) - 2 * min(v))
  NUMBER(present, isNA(gappy(1)) ? gappy(0) * v(codes(1, 0)) : Type(0))
  NUMBER(chosen, CppAD::CondExpGt(v(0), v(1), v(2), -v(2)))
  NUMBER(from_lists, blocks(1)(0, 1) * settings.weights(settings.count) * v(0))
  MATRIX(gram, m.transpose() * m + m * m)
  MATRIX(cells, m.array() * exp(m.array()))
  MATRIX(inverse, (m * m).inverse() + atomic::matinv(m))
  MATRIX(root, (m * m.transpose()).llt().matrixL())
  MATRIX(exponential, expm(m))
  MATRIX(kron, kronecker(m, blocks(0)))
  MATRIX(sparse_kron, tmbutils::kronecker(Q, tmbutils::asSparseMatrix(m)))
  MATRIX(sparse_inverse, tmbutils::invertSparseMatrix(Eigen::SparseMatrix<Type>(Q * v(0))))
  MATRIX(refolded, asMatrix(m.vec(), 1, 9))
  NUMBER(determinants, m.determinant() + atomic::logdet(matrix<Type>(-m)))

  ARRAY(slice, cube.col(1).col(2))
  ARRAY(turned, cube.rotate(1))
  ARRAY(reversed, cube.transpose())
  ARRAY(permuted, cube.perm(vector<int>(index.head(3))))
  ARRAY(arithmetic, cube * cube - cube / Type(2))
  MATRIX(merged, cube.matrix())
  cube.col(0).col(1) = v.head(2);
  cube.col(1) *= v(2);
  cube(1, 2, 0) = cube(3) + cube.cols();
  ARRAY(written, cube)
  return total;
}

template <class Type>
Type univariate(objective_function<Type>* obj, vector<Type> v) {
  Type total = 0, a = v(0), b = v(1), c = v(2), two = 2, five = 5;
  VECTOR(normal, dnorm(v, a, v, true) + pnorm(v) + qnorm(vector<Type>(v / v.sum()), a, b))
  VECTOR(own, dlnorm(v, a, b, true) + dlnorm(v, v, v, false))
  NUMBER(plain, dnorm(1.0, 0.0, 2.0, true) + lgamma(3.5) + invlogit(0.3))
  NUMBER(gamma, dgamma(a, b, c, true) + pgamma(a, b, c) + qgamma(a, b, c) + dlgamma(a, b, c, true))
  NUMBER(beta, dbeta(a, b, c, true) + pbeta(a, b, c) + qbeta(a, b, c) + lbeta(a, b))
  NUMBER(exponential_law, dexp(a, b) + pexp(a, b) + qexp(a, b))
  NUMBER(weibull, dweibull(a, b, c) + pweibull(a, b, c) + qweibull(a, b, c))
  NUMBER(others, dt(a, c, true) + df(a, b, c, true) + dlogis(a, b, c, true) + dsn(a, b, true))
  NUMBER(shash, dSHASHo(a, b, c, a, b) + pSHASHo(a, b, c, a, b, 1) + qSHASHo(a, b, c, a, b))
  NUMBER(to_shash, norm2SHASHo(a, b, c, a, b))
  NUMBER(tweedie, dtweedie(two, b, c, 1 + a, true))
  NUMBER(poisson, dpois(Type(2.5), a, true) + ppois(two, b) + dzipois(Type(0), b, a, true))
  NUMBER(binomial, dbinom(two, five, a, true) + dbinom_robust(two, five, b, true))
  NUMBER(proportion, dbinom_robust(Type(0.3), Type(1), b, true))
  NUMBER(negative, dnbinom(two, c, a) + dnbinom2(two, a, c) + dnbinom_robust(two, a, b))
  NUMBER(inflated, dzinbinom(two, c, a, a) + dzinbinom2(Type(0), a, c, a))
  NUMBER(conway, dcompois(two, b, c, true) + dcompois2(two, b, c, true))
  NUMBER(multinomial, dmultinom(vector<Type>(v * Type(0) + two), v, true))
  NUMBER(bessel, besselK(a, b) + besselI(a, b) + besselJ(a, b) + besselY(c, b) + matern(a, b, c))
  NUMBER(links, logit(a) + squeeze(a) + logspace_add(a, b) + logspace_sub(c, a) + lfactorial(c))
  NUMBER(approximate, pnorm_approx(b))
  NUMBER(approximate_inverse, qnorm_approx(a))
  return total;
}

template <class Type>
Type multivariate(objective_function<Type>* obj, vector<Type> v, matrix<Type> m, array<Type> cube) {
  using namespace density;
  DATA_SPARSE_MATRIX(Q)
  DATA_ARRAY(lattice)
  DATA_STRUCT(mesh, R_inla::spde_t)
  Type total = 0, phi = v(0);
  matrix<Type> S = m * m.transpose();
  SparseMatrix<Type> P = Q * v(1);
  array<Type> sheet = cube.col(0);
  vector<Type> keep(3), coefficients(2), series = cube.vec();
  keep << 1, 0, 1;
  coefficients << phi, -phi / 2;

  MVNORM_t<Type> normal;
  normal.setSigma(S);
  NUMBER(mvnorm, normal(v) + MVNORM(S)(m.row(0)) + normal.Quadform(v))
  NUMBER(marginal, normal(v, keep))
  MATRIX(correlation, UNSTRUCTURED_CORR(v).cov())
  NUMBER(scaled, VECSCALE(UNSTRUCTURED_CORR(v), v)(v))
  NUMBER(gmrf, GMRF(P)(v) + SCALE(GMRF(P), phi)(v) + GMRF(P).Quadform(v))
  NUMBER(gmrf_unnormalised, GMRF(P, false)(v))
  NUMBER(gmrf_squared, GMRF(P, 2)(v))
  NUMBER(gmrf_lattice, GMRF(lattice, phi)(sheet.vec()))
  VECTOR(gmrf_variance, GMRF(P).variance())
  NUMBER(spde, GMRF(R_inla::Q_spde(mesh, phi))(v))
  NUMBER(standard, N01<Type>()(v) + N01<Type>()(phi))
  NUMBER(ar1, AR1(phi)(series))
  NUMBER(ar1_rows, AR1(phi)(sheet))
  NUMBER(ar1_vectors, AR1(phi, MVNORM(matrix<Type>(S.block(0, 0, 2, 2))))(sheet))
  NUMBER(ar1_nested, AR1(phi, AR1(-phi, AR1(phi / 2)))(cube))
  NUMBER(ark, ARk(coefficients)(series))
  VECTOR(ark_correlations, ARk(coefficients).cov(5))
  NUMBER(separable, SEPARABLE(normal, AR1(phi))(sheet))
  NUMBER(separable_right, SEPARABLE(AR1(phi), SEPARABLE(GMRF(P), SCALE(AR1(-phi), v(2))))(cube))
  NUMBER(separable_left, SEPARABLE(SEPARABLE(AR1(phi), VECSCALE(normal, v)), AR1(-phi))(cube))
  ARRAY(precision_times, normal.jacobian(sheet))
  VECTOR(coloured, normal.sqrt_cov_scale(v) + AR1(phi).sqrt_cov_scale(v))
  return total;
}

template <class Type>
Type numerical(objective_function<Type>* obj, vector<Type> v, array<Type> cube) {
  DATA_VECTOR(knots)
  Type total = 0;
  bell_t<Type> bell = {v(0)};
  vector<Type> from = v.head(2), to = v.tail(2), heights = cube.vec().head(5), at = knots * Type(1.5) - Type(1);
  NUMBER(romberg_rule, romberg::integrate(bell, Type(-1), Type(4), 4, 2))
  NUMBER(romberg_square, romberg::integrate(bell, from, to, 3, 1))

  VECTOR(spline_fmm, tmbutils::splinefun<Type>(knots, heights)(at))
  VECTOR(spline_natural, tmbutils::splinefun<Type>(knots, heights, 2)(at))
  heights(4) = heights(0);
  VECTOR(spline_periodic, tmbutils::splinefun<Type>(knots, heights, 1)(at))

  vector<std::complex<Type> > signal(cube.size());
  for (int i = 0; i < cube.size(); i++) signal(i) = std::complex<Type>(cube(i), v(i % 3));
  VECTOR(spectrum, atomic::fft(signal).imag() + atomic::fft(signal, true).real())

  bowl_t<Type> bowl = {v(1)};
  VECTOR(gradient, autodiff::gradient(bowl, v))
  MATRIX(hessian, autodiff::hessian(bowl, v))
  MATRIX(jacobian, autodiff::jacobian(curve_t<Type>(), v))
  CppAD::vector<Type> arguments(2);
  arguments[0] = v(2);
  arguments[1] = 2;
  NUMBER(trigamma, atomic::D_lgamma(arguments)[0])
  VECTOR(own_atomic, cumulative_squares(CppAD::vector<Type>(heights)))
  return total;
}

#undef TMB_OBJECTIVE_PTR
#define TMB_OBJECTIVE_PTR this

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_STRING(part)
  PARAMETER_VECTOR(v)
  PARAMETER_MATRIX(m)
  PARAMETER_ARRAY(cube)
  parallel_accumulator<Type> total(this);
  if (part == "containers") total += containers(this, v, m, cube);
  if (part == "univariate") total += univariate(this, v);
  if (part == "multivariate") total += multivariate(this, v, m, cube);
  if (part == "numerical") total += numerical(this, v, cube);
  return total;
}
