// The scalar that models compute with.
//
// A Real holds a CppAD::AD<double>, and its operations record on CppAD's tape. They are prebuilt, so a
// model compiles against these few declarations, and the process has one copy of CppAD's state.
// Arithmetic on constants records nothing, and is safe on any thread at any time.
#pragma once

#include <cstdint>

#include "tmbpy/api.hpp"

// Argument-dependent lookup shows this namespace to users' code, so it holds only what <cmath> has.
namespace tmbpy::ad {

class Real {
 public:
  // Templates are compiled without optimisation, and make many.
  __attribute__((always_inline)) constexpr Real(double value = 0) : value_(value) {}

  // The value at the point being recorded. What is computed from it is not differentiated.
  constexpr double value() const { return value_; }
  constexpr bool depends_on_parameters() const { return tape_[0] != 0; }
  constexpr bool depends_on_random_effects() const { return (marks_ & random_mark) != 0; }
  explicit operator int() const;  // for templates alone, whose tmb/scalar.hpp defines it

 private:
  friend struct RealAccess;
  static constexpr std::uint32_t random_mark = 1u << 31;

  double value_;
  std::uint32_t tape_[3] = {};  // the rest of the CppAD::AD<double>
  std::uint32_t marks_ = 0;     // random_mark, and a guard or, if the value is not finite, its fault
};

TMBPY_API Real operator+(const Real& a, const Real& b);
TMBPY_API Real operator-(const Real& a, const Real& b);
TMBPY_API Real operator*(const Real& a, const Real& b);
TMBPY_API Real operator/(const Real& a, const Real& b);
TMBPY_API Real operator-(const Real& x);
inline Real operator+(const Real& x) { return x; }
inline Real& operator+=(Real& a, const Real& b) { return a = a + b; }
inline Real& operator-=(Real& a, const Real& b) { return a = a - b; }
inline Real& operator*=(Real& a, const Real& b) { return a = a * b; }
inline Real& operator/=(Real& a, const Real& b) { return a = a / b; }

// Each is branch() of the matching mask below. The runtime's own formulas use where() instead.
TMBPY_API bool operator<(const Real& a, const Real& b);
TMBPY_API bool operator<=(const Real& a, const Real& b);
TMBPY_API bool operator==(const Real& a, const Real& b);
inline bool operator>(const Real& a, const Real& b) { return b < a; }
inline bool operator>=(const Real& a, const Real& b) { return b <= a; }
inline bool operator!=(const Real& a, const Real& b) { return !(a == b); }

TMBPY_API Real exp(const Real& x);
TMBPY_API Real expm1(const Real& x);
TMBPY_API Real log(const Real& x);
TMBPY_API Real log1p(const Real& x);
TMBPY_API Real sqrt(const Real& x);
TMBPY_API Real pow(const Real& base, const Real& exponent);
TMBPY_API Real sin(const Real& x);
TMBPY_API Real cos(const Real& x);
TMBPY_API Real tan(const Real& x);
TMBPY_API Real asin(const Real& x);
TMBPY_API Real acos(const Real& x);
TMBPY_API Real atan(const Real& x);
TMBPY_API Real atan2(const Real& y, const Real& x);
TMBPY_API Real sinh(const Real& x);
TMBPY_API Real cosh(const Real& x);
TMBPY_API Real tanh(const Real& x);
TMBPY_API Real asinh(const Real& x);
TMBPY_API Real acosh(const Real& x);
TMBPY_API Real atanh(const Real& x);
TMBPY_API Real erf(const Real& x);
TMBPY_API Real erfc(const Real& x);
TMBPY_API Real lgamma(const Real& x);
TMBPY_API Real abs(const Real& x);
// Steps, with derivative 0. rint() rounds halves to even.
TMBPY_API Real floor(const Real& x);
TMBPY_API Real ceil(const Real& x);
TMBPY_API Real trunc(const Real& x);
TMBPY_API Real rint(const Real& x);

}  // namespace tmbpy::ad

namespace tmbpy {

using ad::Real;

TMBPY_API Real sign(const Real& x);
TMBPY_API Real invlogit(const Real& x);
TMBPY_API Real log1p_exp(const Real& x);  // log(1 + exp(x))

// Masks: 1 where the comparison holds, else 0, NaN included. They follow the parameters when they change.
TMBPY_API Real less(const Real& a, const Real& b);
TMBPY_API Real less_equal(const Real& a, const Real& b);
TMBPY_API Real equal(const Real& a, const Real& b);

// `if_true` unless the mask is 0. A NaN in the other branch reaches neither the value nor a derivative.
TMBPY_API Real where(const Real& mask, const Real& if_true, const Real& if_false);

// The value of a mask or step function, for C++ control flow. If it depends on parameters, the tape holds
// only where it keeps this value, and the model is recorded again elsewhere.
TMBPY_API double branch(const Real& step);

}  // namespace tmbpy
