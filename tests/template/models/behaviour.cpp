// Where tmbpy goes beyond TMB, or cannot be held against its numbers.
#include <TMB.hpp>

using namespace density;

// x exp(y), with a hand-written derivative.
TMB_ATOMIC_VECTOR_FUNCTION(grow, 1, ty[0] = tx[0] * exp(tx[1]), px[0] = exp(tx[1]) * py[0]; px[1] = ty[0] * py[0])
TMB_ATOMIC_VECTOR_FUNCTION(products, 2, ty[0] = tx[0] * tx[1]; ty[1] = tx[2] * tx[3] * tx[3],
                           px[0] = tx[1] * py[0]; px[1] = tx[0] * py[0]; px[2] = tx[3] * tx[3] * py[1];
                           px[3] = 2 * tx[2] * tx[3] * py[1])

// Its reverse code branches, and calls another atomic function.
TMB_ATOMIC_VECTOR_FUNCTION(bent, 1, ty[0] = (tx[0] > 0 ? 2 : -1) * tx[0] * exp(tx[0]),
                           CppAD::vector<Type> at(2); at[0] = 1 + tx[0]; at[1] = tx[0];
                           px[0] = grow(at)[0] * py[0]; if (tx[0] > 0) px[0] *= 2; else px[0] *= -1)

template <class Type>
vector<Type> doubled(vector<Type> x) {
  return x * Type(2);
}
REGISTER_ATOMIC(doubled)

template <class Type>
struct bell_t {
  typedef Type Scalar;
  Type rate;
  Type operator()(Type x) { return exp(-rate * x * x); }
};

template <class Type>
struct valley_t {
  Type a, b;
  Type operator()(vector<Type> x) {
    Type gap = x(1) - a * x(0);
    if (gap > 5) gap = 5;
    return exp(x(0)) - b * x(0) + a * gap * gap / 2;
  }
};

struct field_t {
  template <class T>
  T operator()(vector<T> x) {
    return AR1(T(0.5))(x) - dpois(T(2), exp(x(0)), true);
  }
};

struct bessel_t {
  template <class T>
  T operator()(vector<T> x) {
    return besselK(x(0), T(1));
  }
};

// log det exp(M) is the trace of M, and the solve undoes the product.
struct algebra_t {
  template <class T>
  T operator()(vector<T> x) {
    matrix<T> m(6, 6);
    for (int k = 0; k < 36; ++k) m(k) = sin(x(0) * T(k)) * x(1) / 4;
    matrix<T> e = expm(m), product = e * m;
    return atomic::logdet(e) + (atomic::matinv(e) * product)(1, 0);
  }
};

template <class Type>
struct shape_t {
  Type rate;
  template <class T>
  T operator()(vector<T> x) {
    return lgamma(x(0)) + log(x(0)) * x(0) * T(rate);
  }
};

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_STRING(what);
  PARAMETER_VECTOR(p);
  Type a = p(0);

  if (what == "if") return a < 1 ? a * a : 2 * a - 1;
  if (what == "asDouble") return asDouble(a) < 1 ? a * a : 2 * a - 1;
  if (what == "Integer") return CppAD::Integer(a) == 0 ? a * a : 2 * a - 1;
  if (what == "classify") return R_IsNA(asDouble(a)) || !R_finite(asDouble(a)) ? Type(0) : a * a;
  if (what == "largest") return p.maxCoeff() + 2 * p.minCoeff();
  if (what == "pivot") {
    matrix<Type> m(2, 2);
    m << a, 1, 1, 1;
    return m.inverse()(1, 1) + m.determinant();
  }

  if (what == "unset") {
    vector<Type> x(3);
    vector<int> counts(50);
    matrix<double> plain(9, 9);
    array<int> cube(3, 3, 3);
    x(1) = 2;
    counts.conservativeResize(500);
    Type total = x.sum() + counts.sum() + plain.sum() + cube.sum();
    REPORT(total);
    return total;
  }
  if (what == "overlap") {
    matrix<Type> m(2, 3);
    m << 1, 2, 3, 4, 5, 6;
    m = m.transpose();
    vector<Type> x = m.vec();
    x = x.tail(4).reverse();
    REPORT(m);
    REPORT(x);
  }

  if (what == "kept product") {
    matrix<Type> m = asMatrix(p, 2, 2);
    auto lazy = (m * m).transpose() + m;
    matrix<Type> other = m.transpose() * m * m, result = lazy;
    REPORT(result);
  }
  if (what == "ties") return max(p) + 2 * min(p);
  if (what == "point masses") {
    vector<Type> limits(7);
    Type none = 0, two = 2;
    limits << rgamma(none, two), rbeta(none, two), rbeta(two, none), rlogis(two, none), rweibull(two, none),
        pnorm(two, none, none), qnorm(Type(0.3), two, none);
    REPORT(limits);
    return pexp(two, a);
  }
  if (what == "sparse conventions") {
    DATA_SPARSE_MATRIX(Q);
    DATA_INTEGER(flag);
    matrix<Type> inverse = invertSparseMatrix(SparseMatrix<Type>(Q.template triangularView<Lower>()));
    vector<Type> series = sparse_matrix_exponential::expm_series<Type>(Q, 3)(p);
    REPORT(inverse) REPORT(series)
    return GMRF(Q, flag)(p);
  }
  if (what == "axes") {
    DATA_ARRAY(x);
    array<Type> back = x.rotate(-1), far = x.rotate(6), reversed = x.transpose();
    REPORT(back) REPORT(far) REPORT(reversed)
  }

  if (what == "decompositions") {
    matrix<Type> S(2, 2);
    S << a, 1, 1, p(1);
    SparseMatrix<Type> Q = asSparseMatrix(S);
    matrix<Type> b = p.matrix();
    Type total = S.ldlt().solve(b).sum() + S.ldlt().vectorD().prod() + (S.inverse() * b).sum();
    total += SimplicialLLT<SparseMatrix<Type> >(Q).solve(b).sum() + newton::log_determinant(Q);
    return total + TMBad::min(a, p(1));
  }
  if (what == "plain") {
    matrix<double> twice = matrix<double>::Identity(1, 1) * 2.0;
    return (twice * p)(0) + abs(-0.5) + exp(atomic::Rmath::Rf_ppois(0, 1, true, true));
  }
  if (what == "lost derivative") return AR1(0.5)(p);

  if (what == "shapes") {
    DATA_SCALAR(number);
    DATA_INTEGER(count);
    DATA_VECTOR(values);
    DATA_MATRIX(table);
    DATA_IARRAY(cube);
    DATA_FACTOR(group);
    DATA_SPARSE_MATRIX(Z);
    int levels = NLEVELS(group);
    vector<vector<Type> > pieces = split(values, vector<int>(group.head(values.size()).max(0)));
    vector<matrix<Type> > tables(2);
    tables(1) = table;
    std::vector<Type> listed(2, a);
    bool missing = group(2) == NA_INTEGER;
    REPORT(number) REPORT(count) REPORT(values) REPORT(table) REPORT(cube) REPORT(levels) REPORT(missing)
    REPORT(Z) REPORT(pieces) REPORT(tables) REPORT(listed) REPORT(table.row(0))
    ADREPORT(a * table);
    ADREPORT(exp(a));
    a = 0;
  }
  if (what == "passes") {
    Type plain = isDouble<Type>::value ? 1 : 0;
    REPORT(plain);
    return plain;
  }
  if (what == "simulate") {
    int n = 20000;
    SIMULATE {
      vector<Type> normal = rnorm(n, a, Type(2)), waits = rexp(n, Type(3)), counts = rpois(exp(p));
      array<Type> field(2, n);
      matrix<Type> S(2, 2);
      S << 4, 1, 1, 1;
      AR1(Type(0.5), MVNORM(S)).simulate(field);
      vector<Type> single = MVNORM(S).simulate();
      REPORT(normal) REPORT(waits) REPORT(counts) REPORT(field) REPORT(single)
    }
  }
  if (what == "indicator") {
    DATA_VECTOR(y);
    DATA_VECTOR_INDICATOR(keep, y);
    return (keep * y).sum() + 10 * (keep.segment(1, 1).cdf_lower * y(1)).sum() + 100 * keep.cdf_upper.sum();
  }

  if (what == "atomic" || what == "inline") {
    PARAMETER(u);
    CppAD::vector<Type> x(2);
    x[0] = a;
    x[1] = u;
    return (what == "atomic" ? grow(x)[0] : a * exp(u)) + (u - 1) * (u - 1) * doubled(p)(1);
  }
  if (what == "atomic that bends" || what == "inline that bends") {
    PARAMETER_VECTOR(u);
    Type nll = 0;
    for (int i = 0; i < u.size(); ++i) {
      Type x = a * u(i), inline_value = CppAD::CondExpGt(x, Type(0), Type(2), Type(-1)) * x * exp(x);
      Type y = what == "inline that bends" ? inline_value : bent(CppAD::vector<Type>(std::vector<Type>{x}))[0];
      nll += sin(y) + 40 * pow(u(i) - Type(i % 2) + 0.5, 2);
    }
    return nll;
  }
  if (what == "branch on effect") {
    PARAMETER(u);
    return (u - a) * (u - a) / 2 + (asDouble(u) < 1 ? a : 3 * a);
  }
  if (what == "atomic vector") {
    vector<Type> y = products(CppAD::vector<Type>(p));
    ADREPORT(y);
    return y(0) * y(1);
  }
  if (what == "integrate") {
    bell_t<Type> bell = {a};
    return gauss_kronrod::integrate(bell) + gauss_kronrod::integrate(bell, 0, p(1));
  }
  if (what == "newton") {
    PARAMETER(u);
    valley_t<TMBad::ad_aug> valley = {a, exp(u)};
    vector<Type> x(2);
    x.setZero();
    newton::newton_config settings;
    settings.trace = 0;
    Type last = newton::Newton(valley, x, settings)(1);
    return (last - 1) * (last - 1) + u * u / 2 + p(1) * newton::Laplace(valley, x);
  }
  if (what == "autodiff") {
    matrix<Type> H = autodiff::hessian(field_t(), p);
    REPORT(H);
    return H(0, 0);
  }
  if (what == "autodiff of bessel") return autodiff::gradient(bessel_t(), p)(0);
  if (what == "autodiff of algebra") return autodiff::gradient(algebra_t(), p)(1);
  if (what == "autodiff of shape") return autodiff::hessian(shape_t<Type>{0}, p)(0, 0);
  if (what == "autodiff under laplace") {
    PARAMETER_VECTOR(u);
    return autodiff::hessian(shape_t<Type>{a}, vector<Type>(exp(u)))(0, 0) + (u * u).sum();
  }
  if (what == "atomic of effects" || what == "inline of effects") {
    PARAMETER_VECTOR(u);
    vector<Type> x = u * p, y = products(CppAD::vector<Type>(x));
    if (what == "inline of effects") y << x(0) * x(1), x(2) * x(3) * x(3);
    return sin(y(0) + y(1) * y(0)) + cos(y(1)) + 9 * ((u - 1) * (u - 1)).sum();
  }
  if (what == "generator") {
    matrix<Type> rates(2, 2);
    rates << -a, a, 2, -2;
    Eigen::SparseMatrix<Type> Q = asSparseMatrix(rates);
    return sparse_matrix_exponential::expm_generator<Type>(Q)(p)(1);
  }
  if (what == "triangle") {
    DATA_STRUCT(mesh, R_inla::spde_aniso_t);
    SparseMatrix<Type> Q = R_inla::Q_spde(mesh, Type(2), asMatrix(p, 2, 2));
    REPORT(Q);
  }
  return a * a;
}
