#include "record/guards.hpp"

#include <cmath>

#include "ir/primitives.hpp"
#include "record/nest.hpp"
#include "record/recorder.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy {
namespace {

Real variable_of(Guard guard) {
  Recorder* const recorder = guard ? Recorder::active() : nullptr;
  return recorder ? recorder->guards.variable_of(guard, recorder->variables().front()) : Real(0);
}

// A template's static variable may be from another recording, and is then a constant.
Guard watch(const Real& x) {
  Recorder* const recorder = Recorder::active();
  const bool varies = recorder && !recorder->variables().empty() &&
                      RealAccess::tape(x) == RealAccess::tape(recorder->variables().front());
  return varies ? recorder->guards.watch(x) : 0;
}

}  // namespace

bool can_fail(const Real& x) {
  if (RealAccess::guard(x)) return true;
  const Recorder* recorder = x.depends_on_parameters() && !is_nested(x) ? Recorder::active() : nullptr;
  return recorder && RealAccess::address(x) > recorder->variables().size() &&
         !Recorder::is_for(Audience::simulation);
}

Real guarded_product(const Real& a, const Real& b) {
  if (is_zero(b) && a.depends_on_parameters()) return guarded_product(b, a);
  if (!is_zero(a) || !b.depends_on_parameters() || !can_fail(b)) return a * b;
  if (!std::isfinite(b.value())) return apply(primitive::zero, b);
  return with_guard(a * b, watch(b));
}

Real guarded_quotient(const Real& a, const Real& b) {
  return is_zero(a) && b.depends_on_parameters() ? guarded_product(a, 1 / b) : a / b;
}

Guard join_guards(Guard a, Guard b) {
  if (!a || !b || a == b) return a | b;
  return Recorder::active() ? Recorder::active()->guards.join(a, b) : 0;
}

Guard join_guards(const Real* carriers, Index count) {
  Guard joined = 0, last = 0;
  for (Index k = 0; k < count; ++k) {
    const Guard guard = RealAccess::guard(carriers[k]);
    if (guard && guard != last) joined = join_guards(joined, last = guard);
  }
  return joined;
}

Guard choose_guard(const Real& mask, const Real& if_true, const Real& if_false) {
  const Guard always = RealAccess::guard(mask);
  const auto own = [&](const Real& x) { return RealAccess::guard(x) == always ? 0 : RealAccess::guard(x); };
  const Guard a = own(if_true), b = own(if_false);
  if (a == b) return join_guards(always, a);
  return join_guards(always, watch(where(RealAccess::bare(mask), variable_of(a), variable_of(b))));
}

Real with_guard(Real x, Guard guard) {
  if (guard && std::isfinite(x.value())) {
    RealAccess::marks(x) =
        (RealAccess::marks(x) & RealAccess::random_mark) | join_guards(RealAccess::guard(x), guard);
  }
  return x;
}

Real guard_of(const Real& x) { return variable_of(RealAccess::guard(x)); }

Real without_guard(const Real& x) {
  if (!RealAccess::guard(x)) return x;
  const Nest::Uncaptured uncaptured;
  Real sum = x + guard_of(x);
  RealAccess::marks(sum) = Recorder::random_effect_count() > 0 ? RealAccess::random_mark : 0;
  return sum;
}

}  // namespace tmbpy
