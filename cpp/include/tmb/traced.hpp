// The scalar for derivatives that a template takes itself.
//
// A Traced is a Real that remembers how it was computed. Its derivatives are computed in Traced arithmetic in
// turn, so they can be taken again, and they reach the tape as ordinary operations on Real.
#pragma once

#include <functional>

#include "tmb/fields.hpp"
#include "tmb/scalar.hpp"
#include "tmbpy/partials.hpp"

namespace tmbpy::traced {

class Traced {
 public:
  Traced(const Real& value = 0, Index node = -1) : value_(value), node_(node) {}
  template <class T, std::enable_if_t<tmb::is_plain<T>, int> = 0>
  Traced(T value) : value_(value) {}

  const Real& real() const { return value_; }
  Index node() const { return node_; }  // -1 if it depends on nothing that is being differentiated

 private:
  Real value_;
  Index node_ = -1;
};

TMBPY_API Traced operator+(const Traced& a, const Traced& b);
TMBPY_API Traced operator-(const Traced& a, const Traced& b);
TMBPY_API Traced operator*(const Traced& a, const Traced& b);
TMBPY_API Traced operator/(const Traced& a, const Traced& b);
TMBPY_API Traced operator-(const Traced& x);
inline Traced operator+(const Traced& x) { return x; }
inline Traced& operator+=(Traced& a, const Traced& b) { return a = a + b; }
inline Traced& operator-=(Traced& a, const Traced& b) { return a = a - b; }
inline Traced& operator*=(Traced& a, const Traced& b) { return a = a * b; }
inline Traced& operator/=(Traced& a, const Traced& b) { return a = a / b; }

inline bool operator<(const Traced& a, const Traced& b) { return a.real() < b.real(); }
inline bool operator<=(const Traced& a, const Traced& b) { return a.real() <= b.real(); }
inline bool operator==(const Traced& a, const Traced& b) { return a.real() == b.real(); }
inline bool operator>(const Traced& a, const Traced& b) { return b < a; }
inline bool operator>=(const Traced& a, const Traced& b) { return b <= a; }
inline bool operator!=(const Traced& a, const Traced& b) { return !(a == b); }
inline std::ostream& operator<<(std::ostream& stream, const Traced& x) { return stream << x.real(); }

TMBPY_API Traced exp(const Traced& x);
TMBPY_API Traced expm1(const Traced& x);
TMBPY_API Traced log(const Traced& x);
TMBPY_API Traced log1p(const Traced& x);
TMBPY_API Traced sqrt(const Traced& x);
TMBPY_API Traced pow(const Traced& base, const Traced& exponent);
TMBPY_API Traced sin(const Traced& x);
TMBPY_API Traced cos(const Traced& x);
TMBPY_API Traced tan(const Traced& x);
TMBPY_API Traced asin(const Traced& x);
TMBPY_API Traced acos(const Traced& x);
TMBPY_API Traced atan(const Traced& x);
TMBPY_API Traced sinh(const Traced& x);
TMBPY_API Traced cosh(const Traced& x);
TMBPY_API Traced tanh(const Traced& x);
TMBPY_API Traced erf(const Traced& x);
TMBPY_API Traced lgamma(const Traced& x);
TMBPY_API Traced abs(const Traced& x);
inline Traced fabs(const Traced& x) { return abs(x); }
inline bool isnan(const Traced& x) { return isnan(x.real()); }
inline bool isinf(const Traced& x) { return isinf(x.real()); }
inline bool isfinite(const Traced& x) { return isfinite(x.real()); }

}  // namespace tmbpy::traced

template <>
struct std::numeric_limits<tmbpy::traced::Traced> : std::numeric_limits<double> {};

namespace tmbpy::tmb {

using TracedValues = std::vector<Traced>;
using TracedFunction = std::function<TracedValues(const TracedValues&)>;

// One row for each value of `f`, flattened row by row.
TMBPY_API TracedValues jacobian(const TracedFunction& f, const TracedValues& x);

// An operation with a rule of its own, which takes its inputs x, its outputs y and weights w to Jᵀ w.
using Pullback =
    std::function<TracedValues(const TracedValues& x, const TracedValues& y, const TracedValues& w)>;
TMBPY_API TracedValues trace(TracedValues x, const linalg::Vector& y, Pullback pullback);

// A density or special function by TMB's name. Fails for one that has no formula in Traced arithmetic.
TMBPY_API Traced call_traced(const char* name, const TracedValues& arguments, bool give_log);
TMBPY_API Traced polygamma(int order, const Traced& x);
TMBPY_API Traced negative_log_density(const Gaussian& gaussian, const TracedValues& x);

// A function that a template gives as plain code, with a pullback.
struct Atomic {
  const char* name;
  std::vector<double> (*values)(const std::vector<double>& x);
  TracedValues (*pullback)(const TracedValues& x, const TracedValues& y, const TracedValues& w);
  const Function* by_arity;  // the same on the tape, for 1 to max_arity inputs and one output
};

TMBPY_API linalg::Vector call_atomic(const Atomic& atomic, const linalg::Vector& x);
TMBPY_API TracedValues call_atomic(const Atomic& atomic, const TracedValues& x);
TMBPY_API void evaluate_atomic(const Atomic& atomic, int arity, const Block& block);

}  // namespace tmbpy::tmb
