// What templates expect of Type beyond real.hpp, and the names of CppAD that they use.
#pragma once

#include <cfloat>
#include <climits>
#include <cmath>
#include <iostream>
#include <limits>
#include <type_traits>

#include "tmb/runtime.hpp"

namespace tmbpy::ad {

inline Real::operator int() const { return tmb::plain_integer(*this); }

inline Real fabs(const Real& x) { return abs(x); }
inline Real log10(const Real& x) { return log(x) / M_LN10; }
inline bool isnan(const Real& x) { return !(x == x); }
inline bool isinf(const Real& x) { return abs(x) == HUGE_VAL; }
inline bool isfinite(const Real& x) { return abs(x) < HUGE_VAL; }
inline std::ostream& operator<<(std::ostream& stream, const Real& x) { return stream << x.value(); }

// Less specialised than any function of this name that a user may define.
template <class... X>
Real sign(const X&... x) {
  return tmbpy::sign(x...);
}

}  // namespace tmbpy::ad

template <>
struct std::numeric_limits<tmbpy::Real> : std::numeric_limits<double> {};

namespace std {
using tmbpy::ad::isfinite;
using tmbpy::ad::isinf;
using tmbpy::ad::isnan;
}  // namespace std

namespace tmbpy::tmb {

template <class T>
inline constexpr bool is_plain = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <class T>
inline constexpr bool is_scalar = is_plain<T> || std::is_same_v<T, Real>;

// The scalar in which a mixture of them is computed.
template <class... T>
using Common = std::conditional_t<(std::is_same_v<T, Real> || ...), Real, double>;

// The runtime works on Real alone, and arithmetic on constants records nothing.
template <class T>
T from_real(const Real& x) {
  if constexpr (is_plain<T>) {
    if (x.depends_on_parameters())
      fail(ErrorKind::type, "a result of type double or int depends on parameters");
    return static_cast<T>(x.value());
  } else {
    return T(x);
  }
}

inline Real larger(const Real& a, const Real& b) { return where(less(a, b), b, a); }
inline Real smaller(const Real& a, const Real& b) { return where(less(b, a), b, a); }

// True in a run that records nothing, which in TMB is the one whose Type is double.
struct NotRecording {
  operator bool() const { return !context().is_recording(); }
};

}  // namespace tmbpy::tmb

template <class T>
struct isDouble : std::is_same<T, double> {};
template <>
struct isDouble<tmbpy::Real> {
  static constexpr tmbpy::tmb::NotRecording value{};
};

template <class T, std::enable_if_t<tmbpy::tmb::is_scalar<T>, int> = 0>
double asDouble(const T& x) {
  return tmbpy::tmb::plain_value(x);
}

namespace CppAD {

template <class Base>
using AD = tmbpy::Real;

#define TMBPY_SHARE(name) \
  using std::name;        \
  using tmbpy::ad::name;
// clang-format off
TMBPY_SHARE(abs) TMBPY_SHARE(fabs) TMBPY_SHARE(sqrt) TMBPY_SHARE(pow) TMBPY_SHARE(erf)
TMBPY_SHARE(exp) TMBPY_SHARE(expm1) TMBPY_SHARE(log) TMBPY_SHARE(log1p) TMBPY_SHARE(log10)
TMBPY_SHARE(sin) TMBPY_SHARE(cos) TMBPY_SHARE(tan) TMBPY_SHARE(sinh) TMBPY_SHARE(cosh) TMBPY_SHARE(tanh)
TMBPY_SHARE(asin) TMBPY_SHARE(acos) TMBPY_SHARE(atan) TMBPY_SHARE(atan2)
TMBPY_SHARE(isnan) TMBPY_SHARE(isinf) TMBPY_SHARE(isfinite)
#undef TMBPY_SHARE
    // clang-format on

    template <class T>
    T sign(const T& x) {
  return tmbpy::tmb::from_real<T>(tmbpy::sign(x));
}

template <class T>
int Integer(const T& x) {
  return tmbpy::tmb::plain_integer(x);
}

template <class T>
bool Variable(const T& x) {
  return tmbpy::Real(x).depends_on_parameters();
}

template <class T>
bool Parameter(const T& x) {
  return !Variable(x);
}

template <class T>
double Value(const T& x) {
  return asDouble(x);
}

template <class T>
T Var2Par(const T& x) {
  return asDouble(x);
}

}  // namespace CppAD

// In Type's namespace, since templates also call them unqualified.
namespace tmbpy::ad {

#define TMBPY_CONDITIONAL(name, mask)                                                      \
  template <class A, class B, class C, class D>                                            \
  tmb::Common<A, B, C, D> name(const A& left, const B& right, const C& yes, const D& no) { \
    const Real a = left, b = right;                                                        \
    return tmb::from_real<tmb::Common<A, B, C, D>>(where(mask, yes, no));                  \
  }
TMBPY_CONDITIONAL(CondExpLt, less(a, b))
TMBPY_CONDITIONAL(CondExpLe, less_equal(a, b))
TMBPY_CONDITIONAL(CondExpGt, less(b, a))
TMBPY_CONDITIONAL(CondExpGe, less_equal(b, a))
TMBPY_CONDITIONAL(CondExpEq, equal(a, b))
TMBPY_CONDITIONAL(CondExpNe, 1 - equal(a, b))
#undef TMBPY_CONDITIONAL

}  // namespace tmbpy::ad

namespace CppAD {
using tmbpy::ad::CondExpEq;
using tmbpy::ad::CondExpGe;
using tmbpy::ad::CondExpGt;
using tmbpy::ad::CondExpLe;
using tmbpy::ad::CondExpLt;
using tmbpy::ad::CondExpNe;
}  // namespace CppAD
