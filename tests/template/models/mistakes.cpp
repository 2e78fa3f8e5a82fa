// Each case goes wrong on its own line, which the tests find by the case's name.
#include <TMB.hpp>

#include <fenv.h>

#include "helpers.hpp"

using namespace density;

template <class Type>
struct pair_t {
  vector<Type> first;
  pair_t(SEXP x) { first = asVector<Type>(getListElement(x, "first")); }  // struct
};

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_STRING(what);
  PARAMETER(a);
  vector<Type> three(3), four(4);
  matrix<Type> m(4, 3);
  array<Type> cube(2, 3, 4);
  vector<int> far(1);
  far << 3;
  std::vector<Type> plain(2);
  Type fixed[2];
  int zero = what.empty();

  if (what == "vector") a += three(3);
  if (what == "brackets") a += three[-1];
  if (what == "subset") a += three(far).sum();
  if (what == "subset expression") a += three(far + 1).sum();
  if (what == "matrix") a += m(0, 3);
  if (what == "column") a += m.col(3).sum();
  if (what == "row element") a += m.row(0)(3);
  if (what == "segment") a += three.segment(2, 2).sum();
  if (what == "array") a += cube(2, 0, 0);
  if (what == "array rank") a += cube(0, 0);
  if (what == "slice") a += cube.col(4).sum();
  if (what == "std::vector") a += plain[2];
  if (what == "C array") a += fixed[3 + zero];
  if (what == "sparse column") a += typename SparseMatrix<Type>::InnerIterator(asSparseMatrix(m), 3).value();
  if (what == "repeated axis") a += cube.perm(vector<int>(3)).sum();
  if (what == "negative block") a += three.segment(1, -1).sum();
  if (what == "missing group") a += split(vector<Type>(1), vector<int>(far * 0 + NA_INTEGER)).size();
  if (what == "format") error("%s: %03d, %d, %.1f, %s, 5%% and %s", what, 7, a / 2, three.size(), a);
  if (what == "traps") a += feenableexcept(FE_INVALID | FE_DIVBYZERO), a += log(-a);
  if (what == "codes") { DATA_IVECTOR(site) a += three(site(1)); }
  if (what == "included") a += element(three, 7);
  if (what == "missing index") a += three(NA_INTEGER);
  if (what == "sparse") a += Eigen::SparseMatrix<Type>(2, 2).coeff(2, 0);

  if (what == "add") a += (three + four).sum();
  if (what == "add in place") three += four;
  if (what == "assign row") m.row(0) = four;
  if (what == "assign slice") cube.col(0) = four;
  if (what == "product") a += (m * four).sum();
  if (what == "matrix product") a += (m * m).sum();
  if (what == "inverse") a += m.inverse().sum();
  if (what == "density") a += dnorm(three, four, Type(1)).sum();
  if (what == "flatten") three = m;
  if (what == "too few") three << 1, 2;
  if (what == "too many") three << 1, 2, 3, 4;
  if (what == "negative size") three.resize(-1);
  if (what == "gaussian") a += MVNORM(matrix<Type>(m.transpose() * m))(four);
  if (what == "unset gaussian") a += MVNORM_t<Type>()(four);
  if (what == "separable") a += SEPARABLE(AR1(a), AR1(a))(four);
  if (what == "empty maximum") a += max(vector<Type>());

  if (what == "error") error("stock %d is 100%% %s", 7, "gone");
  if (what == "exit") exit(3);
  if (what == "abort") std::abort();
  if (what == "divide") a += far.size() % zero;
  if (what == "huge") m.resize(2000000000, 2000000000);
  if (what == "not finite") a += log(a - 2);

  if (what == "integers") { DATA_IVECTOR(x); }
  if (what == "integer") { DATA_INTEGER(x); }
  if (what == "scalar") { DATA_SCALAR(x); }
  if (what == "reals") { DATA_VECTOR(x); }
  if (what == "table") { DATA_MATRIX(x); }
  if (what == "text") { DATA_STRING(x); }
  if (what == "struct") { DATA_STRUCT(x, pair_t); }
  return a * a;
}
