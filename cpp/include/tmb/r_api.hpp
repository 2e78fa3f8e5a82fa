// The part of R's C interface that templates use: messages, missing values, and a read-only view of the data.
#pragma once

#include <cstdarg>
#include <cstdio>

#include "tmb/algebra.hpp"

using SEXP = const tmbpy::Input*;
using R_xlen_t = std::ptrdiff_t;
enum Rboolean { FALSE, TRUE };

#define R_NilValue (tmbpy::tmb::nil())
#define NA_INTEGER INT_MIN
#define NA_LOGICAL INT_MIN
#define NA_REAL (std::numeric_limits<double>::quiet_NaN())
#define R_NaInt NA_INTEGER
#define R_NaReal NA_REAL
#define R_NaN NA_REAL
#define R_PosInf HUGE_VAL
#define R_NegInf (-HUGE_VAL)
#define PROTECT(x) (x)
#define UNPROTECT(count) void(count)

namespace tmbpy::tmb {

// isNA(x) is written R_IsNA(asDouble(x)), and should not tie the recording to the value of x. The object is
// made before the argument of its method is evaluated.
struct Classify {
  Classify() { classifying() = true; }
  ~Classify() { classifying() = false; }
  bool missing(double x) { return classifying() = false, std::isnan(x); }

  using Maker = Classify (*)();
  operator Maker() const { return nullptr; }
};

template <class X>
Printable printable(const X& x) {
  if constexpr (std::is_convertible_v<X, std::string>) {
    return x;
  } else if constexpr (is_plain<X>) {
    return static_cast<double>(x);
  } else if constexpr (is_scalar<X>) {
    return x.value();
  } else {
    return std::string("?");
  }
}
template <class... X>
std::string format(const char* pattern, const X&... x) {
  return print(pattern, {printable(x)...});
}

template <class T>
using scalar = T;

// The container of T that has a rank's name. `x` is a RealArray or an IntegerArray that was read for it.
template <class T, Rank rank, class Values>
auto contain(const Values& x) {
  if constexpr (rank == Rank::scalar) {
    return from_real<T>(x.values[0]);
  } else if constexpr (rank == Rank::vector) {
    return vector_of<T>(x.values);
  } else if constexpr (rank == Rank::matrix) {
    matrix<T> result(x.shape[0], x.shape[1]);
    convert(x.values, result.data());
    return result;
  } else {
    return array_of<T>(x.shape, x.values);
  }
}

// R's own conversions.
template <class T, Rank rank>
auto coerce(SEXP x) {
  if constexpr (std::is_integral_v<T>) {
    return contain<T, rank>(read_integers(*x, rank, Fractions::refused_if_used));
  } else {
    return contain<T, rank>(read_reals(*x, rank));
  }
}

}  // namespace tmbpy::tmb

// NumPy has no NA, so any NaN is one.
#define R_IsNA(...) tmbpy::tmb::Classify().missing(__VA_ARGS__)
#define R_IsNaN(...) R_IsNA(__VA_ARGS__)
#define ISNA(...) R_IsNA(__VA_ARGS__)
#define ISNAN(...) R_IsNA(__VA_ARGS__)
// Templates also define their own R_finite, and `Classify()` is as good a parameter as it is an argument. It
// stands on both sides, since compilers evaluate arguments in either order.
inline bool R_finite(tmbpy::tmb::Classify::Maker, double x, tmbpy::tmb::Classify::Maker) {
  return tmbpy::tmb::classifying() = false, std::isfinite(x);
}
#define R_finite(...) R_finite(tmbpy::tmb::Classify(), __VA_ARGS__, tmbpy::tmb::Classify())
#define R_FINITE(...) R_finite(__VA_ARGS__)

template <class... X>
[[noreturn]] void Rf_error(const char* pattern, const X&... x) {
  tmbpy::fail(tmbpy::ErrorKind::runtime, "%s", tmbpy::tmb::format(pattern, x...).c_str());
}
template <class... X>
[[noreturn]] void error(const char* pattern, const X&... x) {
  Rf_error(pattern, x...);
}
template <class... X>
void Rprintf(const char* pattern, const X&... x) {
  std::cout << tmbpy::tmb::format(pattern, x...) << std::flush;
}
template <class... X>
void REprintf(const char* pattern, const X&... x) {
  std::cerr << tmbpy::tmb::format(pattern, x...);
}
template <class... X>
void Rf_warning(const char* pattern, const X&... x) {
  std::cerr << "Warning: " << tmbpy::tmb::format(pattern, x...) << "\n";
}
template <class... X>
void warning(const char* pattern, const X&... x) {
  Rf_warning(pattern, x...);
}
inline void R_CheckUserInterrupt() { tmbpy::poll_interrupt(); }
inline void R_FlushConsole() { std::cout.flush(); }
inline std::ostream& Rcout = std::cout;
inline std::ostream& Rcerr = std::cerr;

inline int LENGTH(SEXP x) { return tmbpy::tmb::length(x); }
inline int Rf_length(SEXP x) { return LENGTH(x); }
inline R_xlen_t XLENGTH(SEXP x) { return LENGTH(x); }
inline SEXP VECTOR_ELT(SEXP list, R_xlen_t i) { return tmbpy::tmb::list_element(list, i); }
inline double* REAL(SEXP x) { return tmbpy::tmb::doubles(x); }
inline int* INTEGER(SEXP x) { return tmbpy::tmb::integers(x); }
inline int* LOGICAL(SEXP x) { return INTEGER(x); }
inline SEXP STRING_ELT(SEXP x, R_xlen_t i) {
  return x->kind == tmbpy::Input::Kind::text && i == 0 ? x : VECTOR_ELT(x, i);
}
inline const char* CHAR(SEXP x) { return tmbpy::tmb::read_text(*x).c_str(); }
inline int Rf_asInteger(SEXP x) { return tmbpy::tmb::coerce<int, tmbpy::tmb::Rank::scalar>(x); }
inline double Rf_asReal(SEXP x) { return tmbpy::tmb::coerce<double, tmbpy::tmb::Rank::scalar>(x); }
inline int Rf_asLogical(SEXP x) { return std::isnan(Rf_asReal(x)) ? NA_LOGICAL : Rf_asReal(x) != 0; }
inline int Rf_nrows(SEXP x) { return x->shape.empty() ? LENGTH(x) : x->shape[0]; }
inline int Rf_ncols(SEXP x) { return x->shape.size() < 2 ? 1 : x->shape[1]; }

inline SEXP Rf_install(const char* name) { return tmbpy::tmb::symbol(name); }
// Data have no attributes here but their extents, which Rf_nrows, Rf_ncols and asArray give.
inline SEXP Rf_getAttrib(SEXP, SEXP name) {
  for (const std::string lost : {"dim", "dimnames", "names", "levels", "class"})
    if (lost == CHAR(name)) Rf_error("tmbpy does not keep R's attribute %s", lost);
  return R_NilValue;
}

inline Rboolean Rf_isNull(SEXP x) { return Rboolean(x->kind == tmbpy::Input::Kind::none); }
inline Rboolean Rf_isNumeric(SEXP x) { return Rboolean(tmbpy::tmb::is_numeric(*x)); }
inline Rboolean Rf_isReal(SEXP x) { return Rf_isNumeric(x); }
inline Rboolean Rf_isArray(SEXP x) { return Rboolean(Rf_isNumeric(x) && !x->shape.empty()); }
inline Rboolean Rf_isMatrix(SEXP x) { return Rboolean(Rf_isNumeric(x) && x->shape.size() == 2); }
inline Rboolean Rf_isNewList(SEXP x) {
  return Rboolean(x->kind == tmbpy::Input::Kind::list || x->kind == tmbpy::Input::Kind::mapping);
}
inline Rboolean isNumericScalar(SEXP x) { return Rboolean(Rf_isNumeric(x) && LENGTH(x) == 1); }
inline Rboolean isValidSparseMatrix(SEXP x) { return Rboolean(x->kind == tmbpy::Input::Kind::sparse); }

// Packages keep routines for R beside their template, which must compile although nothing here calls them.
enum SEXPTYPE { LGLSXP = 10, INTSXP = 13, REALSXP = 14, STRSXP = 16, VECSXP = 19 };
inline SEXP Rf_allocVector(SEXPTYPE, R_xlen_t) { Rf_error("the template makes an R object, which needs R"); }
inline SEXP Rf_allocMatrix(SEXPTYPE type, int, int) { return Rf_allocVector(type, 0); }
inline SEXP Rf_ScalarLogical(int) { return Rf_allocVector(LGLSXP, 1); }
inline SEXP Rf_ScalarInteger(int) { return Rf_allocVector(INTSXP, 1); }
inline SEXP Rf_ScalarReal(double) { return Rf_allocVector(REALSXP, 1); }

// Before R 4.5 these needed no prefix.
inline Rboolean isNull(SEXP x) { return Rf_isNull(x); }
inline Rboolean isNumeric(SEXP x) { return Rf_isNumeric(x); }
inline Rboolean isReal(SEXP x) { return Rf_isReal(x); }
inline Rboolean isMatrix(SEXP x) { return Rf_isMatrix(x); }
inline int asInteger(SEXP x) { return Rf_asInteger(x); }
inline int asLogical(SEXP x) { return Rf_asLogical(x); }
inline double asReal(SEXP x) { return Rf_asReal(x); }

// Whatever reads an item checks its kind, so a tester has nothing to add.
using RObjectTester = Rboolean (*)(SEXP);
inline void RObjectTestExpectedType(SEXP, RObjectTester, const char*) {}
inline SEXP getListElement(SEXP list, const char* name, RObjectTester = nullptr) {
  return tmbpy::tmb::list_element(list, name);
}
inline int getListInteger(SEXP list, const char* name, int otherwise = 0) {
  const SEXP item = getListElement(list, name);
  return Rf_isNull(item) ? otherwise : Rf_asInteger(item);
}

template <class T>
tmbutils::vector<T> asVector(SEXP x) {
  return tmbpy::tmb::coerce<T, tmbpy::tmb::Rank::vector>(x);
}

template <class T>
tmbutils::matrix<T> asMatrix(SEXP x) {
  return tmbpy::tmb::coerce<T, tmbpy::tmb::Rank::matrix>(x);
}

namespace tmbutils {

template <class T>
array<T> asArray(SEXP x) {
  return tmbpy::tmb::coerce<T, tmbpy::tmb::Rank::array>(x);
}

template <class T>
SparseMatrix<T> asSparseMatrix(SEXP x) {
  return tmbpy::tmb::sparse_from_linalg<T>(tmbpy::tmb::read_sparse(*x));
}

}  // namespace tmbutils
