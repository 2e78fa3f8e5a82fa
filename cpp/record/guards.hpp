// Products in which 0 does not hide a NaN, as NumPy has them.
//
// CppAD records a constant 0 times anything as the constant 0, and sparsity rests on that. So the product
// stays a constant, but carries a guard: a variable that is 0 while the other factor is finite, and NaN
// otherwise. Whatever is computed from it carries the guard on, and at the end the objective and the reports
// add theirs.
#pragma once

#include "tmbpy/real.hpp"

namespace tmbpy {

// Its number in the recording's GuardList, or 0 for none.
using Guard = std::uint32_t;

// Zero at every value of the parameters.
inline bool is_zero(const Real& x) { return x.value() == 0 && !x.depends_on_parameters(); }

Real guarded_product(const Real& a, const Real& b);
Real guarded_quotient(const Real& a, const Real& b);

// Whether x, or its guard, may stop being finite when the parameters change.
bool can_fail(const Real& x);
// NaN where either is.
Guard join_guards(Guard a, Guard b);
Guard join_guards(const Real* carriers, Index count);
// The guard of where(mask, if_true, if_false), for a mask that is a variable.
Guard choose_guard(const Real& mask, const Real& if_true, const Real& if_false);

Real with_guard(Real x, Guard guard);
// The variable of x's guard, or 0.
Real guard_of(const Real& x);
// x with that variable added, so that it is NaN itself wherever it would be in NumPy.
Real without_guard(const Real& x);

}  // namespace tmbpy
