// The operations of Real. CppAD records arithmetic and the commonest functions itself. The others are atomic
// calls of our primitives, whose derivatives stay right in the tails.
#include <math.h>

#include <algorithm>

#include "ir/primitives.hpp"
#include "record/cppad.hpp"
#include "record/nest.hpp"
#include "record/pivots.hpp"
#include "record/recorder.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy {
namespace {

template <class... Operands>
bool any_is_nested(const Operands&... operands) {
  return __builtin_expect((is_nested(operands) || ...), false);
}

// An operation that CppAD records itself. `native` is applied to doubles if all operands are constants, and
// otherwise to CppAD's variables.
template <class Native, class... Operands>
__attribute__((always_inline)) inline Real compute(Op op, const Function* function, const char* name,
                                                   Native native, const Operands&... operands) {
  if (!(operands.depends_on_parameters() || ...))
    return inherit(native(operands.value()...), name, operands...);
  if (any_is_nested(operands...) || Nest::captor) return Nest::operate(op, function, {operands...});
  const Real result = to_real(native(to_ad(operands)...));
  Recorder::count_operation(RealAccess::address(result));
  return inherit(result, name, operands...);
}

Real call_with_value(const Function& function, double value, const Real& x, const Real& y = 0,
                     const Real& z = 0) {
  if (any_is_nested(x, y, z)) return Nest::operate(Op::call, &function, {x, y, z});
  Real result = value;
  if (x.depends_on_parameters() || y.depends_on_parameters() || z.depends_on_parameters()) {
    const Real arguments[] = {x, y, z};
    if (Recorder::active()) result = Recorder::active()->call(function, arguments, value);
  }
  if (function.arity == 1) return inherit(result, function.name, x);
  return function.arity == 2 ? inherit(result, function.name, x, y) : inherit(result, function.name, x, y, z);
}

template <CppAD::CompareOp Comparison>
Real mask(const Function& function, const Real& a, const Real& b) {
  const auto compare = [](auto x, auto y) {
    return CppAD::CondExpOp(Comparison, x, y, decltype(x)(1), decltype(x)(0));
  };
  return compute(Op::call, &function, "comparison", compare, a, b);
}

}  // namespace

namespace ad {

#define TMBPY_OPERATOR(sign, op)                                                           \
  __attribute__((flatten)) Real operator sign(const Real& a, const Real& b) {              \
    return compute(Op::op, nullptr, #sign, [](auto x, auto y) { return x sign y; }, a, b); \
  }
TMBPY_OPERATOR(+, add)
TMBPY_OPERATOR(-, subtract)
TMBPY_OPERATOR(*, multiply)
TMBPY_OPERATOR(/, divide)

Real operator-(const Real& x) {
  return compute(Op::negate, nullptr, "-", [](auto a) { return -a; }, x);
}

bool operator<(const Real& a, const Real& b) { return branch(less(a, b)) != 0; }
bool operator<=(const Real& a, const Real& b) { return branch(less_equal(a, b)) != 0; }
bool operator==(const Real& a, const Real& b) { return branch(equal(a, b)) != 0; }

#define TMBPY_NATIVE(name)                                                                       \
  Real name(const Real& x) {                                                                     \
    return compute(Op::call, &primitive::name, #name, [](auto a) { return CppAD::name(a); }, x); \
  }
#define TMBPY_ATOMIC(name) \
  Real name(const Real& x) { return call_with_value(primitive::name, std::name(x.value()), x); }
// clang-format off
TMBPY_NATIVE(abs) TMBPY_NATIVE(exp) TMBPY_NATIVE(log) TMBPY_NATIVE(log1p) TMBPY_NATIVE(sqrt)
TMBPY_NATIVE(sin) TMBPY_NATIVE(cos)
TMBPY_ATOMIC(expm1) TMBPY_ATOMIC(erf) TMBPY_ATOMIC(erfc)
TMBPY_ATOMIC(tan) TMBPY_ATOMIC(asin) TMBPY_ATOMIC(acos) TMBPY_ATOMIC(atan)
TMBPY_ATOMIC(sinh) TMBPY_ATOMIC(cosh) TMBPY_ATOMIC(tanh) TMBPY_ATOMIC(asinh) TMBPY_ATOMIC(acosh) TMBPY_ATOMIC(atanh)
TMBPY_ATOMIC(floor) TMBPY_ATOMIC(ceil) TMBPY_ATOMIC(trunc) TMBPY_ATOMIC(rint)

Real atan2(const Real& y, const Real& x) { return apply(primitive::atan2, y, x); }
// clang-format on

Real lgamma(const Real& x) {
#ifdef __GLIBC__
  int sign;  // glibc's plain lgamma writes it to a global
  return call_with_value(primitive::lgamma, lgamma_r(x.value(), &sign), x);
#else
  return call_with_value(primitive::lgamma, std::lgamma(x.value()), x);
#endif
}

// CppAD's own pow has wrong derivatives at base 0, so it is never recorded.
Real pow(const Real& base, const Real& exponent) {
  if (!exponent.depends_on_parameters()) {
    const double power = exponent.value();
    if (power == 0) return 1;
    if (power == 1) return base;
    if (power == 2) return base * base;
    if (power == -1) return 1 / base;
    if (base.depends_on_parameters() && power == 3) return base * base * base;
    if (base.depends_on_parameters() && power == 0.5) return sqrt(base);
  }
  return call_with_value(primitive::pow, std::pow(base.value(), exponent.value()), base, exponent);
}

}  // namespace ad

Real sign(const Real& x) { return apply(primitive::sign, x); }
Real invlogit(const Real& x) { return apply(primitive::invlogit, x); }
Real log1p_exp(const Real& x) { return apply(primitive::log1p_exp, x); }

Real less(const Real& a, const Real& b) { return mask<CppAD::CompareLt>(primitive::less, a, b); }
Real less_equal(const Real& a, const Real& b) { return mask<CppAD::CompareLe>(primitive::less_equal, a, b); }
Real equal(const Real& a, const Real& b) { return mask<CppAD::CompareEq>(primitive::equal, a, b); }

Real outweighs(const Real& a, const Real& b) {
  return call_with_value(primitive::outweighs, std::abs(a.value()) > std::abs(b.value()), a, b);
}
Real pivot_root(const Real& x) { return call_with_value(primitive::pivot_root, std::sqrt(x.value()), x); }

Real where(const Real& mask, const Real& if_true, const Real& if_false) {
  const Real& taken = mask.value() != 0 ? if_true : if_false;
  if (!mask.depends_on_parameters())
    return RealAccess::guard(mask) ? with_guard(taken, RealAccess::guard(mask)) : taken;
  if (any_is_nested(mask, if_true, if_false))
    return Nest::operate(Op::call, &primitive::select, {mask, if_true, if_false});
  Real result = to_real(CppAD::CondExpEq(to_ad(mask), AD(0), to_ad(if_false), to_ad(if_true)));
  Recorder::count_operation(RealAccess::address(result));
  const std::uint32_t marks =
      RealAccess::marks(mask) | RealAccess::marks(if_true) | RealAccess::marks(if_false);
  RealAccess::marks(result) = (marks & RealAccess::random_mark) | RealAccess::fault(taken);
  return marks & ~RealAccess::random_mark ? with_guard(result, choose_guard(mask, if_true, if_false))
                                          : result;
}

double branch(const Real& step) {
  if (is_nested(step)) return Nest::branch(step);
  if (step.depends_on_parameters() && Recorder::active()) Recorder::active()->add_branch(step);
  return step.value();
}

Real apply(const Function& function, const Real& x, const Real& y, const Real& z) {
  const double point[] = {x.value(), y.value(), z.value()};
  return call_with_value(function, partials_at(function, point, 0, 0)[0], x, y, z);
}

}  // namespace tmbpy
