// The rows over which src/tmbpy/compiler/dsl/library writes SciPy's solvers.
#include "solve/solvers.hpp"

#include <cmath>

#include "frontends/python/run.hpp"
#include "record/faults.hpp"

namespace tmbpy::python {
namespace {

struct Recorded : Object {
  Recorded(const char* name, Callback callback) : name(name), callback(std::move(callback)) {}
  const char* name;
  Callback callback;
};

const Recorded& recorded(const Value& x) { return *static_cast<Recorded*>(x.object); }
Reals reals(const Value& x) { return elements(as_array(x)); }
Real real(const Value& x) {
  const Reals all = reals(x);
  return all.size() == 1 ? all[0] : to_scalar(x).number;
}
double setting(const Real& x) { return fixed_value(x, "a setting of a solver"); }
Value to_array(Reals numbers) {
  const auto size = static_cast<Index>(numbers.size());
  return new_array({Type::real, {size}, std::move(numbers)});
}

// Graphs keep the name after the model's library has gone.
const char* lasting(std::string_view name) {
  static auto& names = *new std::unordered_set<std::string>;  // models run one at a time
  return names.emplace(name).first->c_str();
}

// Gives the recording, and the shape of what the function returns.
Value record(Value* a) {
  Dims shape;
  const auto code = [&](const Reals& variables) {
    const Array result = as_array(a[1](to_array(variables)));
    shape = result.shape;
    return elements(result);
  };
  Callback callback = record_callback(code, reals(a[2]));
  if (callback.formula.outputs.empty() || callback.variable_count == 0)
    fail(ErrorKind::value, "%s needs at least one variable and one value", lasting(to_text(a[0])));
  return make_tuple(
      {make_object<Recorded>(Type::axis, lasting(to_text(a[0])), std::move(callback)), to_tuple(shape)});
}

Value solve_ode(Value* a) {
  solve::OdeOptions options{setting(real(a[5])), {}, setting(real(a[7])), {}};
  for (const Real& absolute : reals(a[6])) options.absolute.push_back(setting(absolute));
  for (const Value& event : collect(a[8]))
    options.events.push_back({setting(real(event[0])), to_index(event[1]), to_index(event[2])});
  const Recorded& slope = recorded(a[0]);
  return to_array(solve::solve_ode(slope.name, slope.callback, reals(a[1]), real(a[2]), real(a[3]),
                                   reals(a[4]), options));
}

// A count that decides a shape. The model is recorded again where it changes.
Value settle_count(Value* a) {
  const Real count = real(a[0]);
  if (!is_in_callback()) return static_cast<Index>(branch(count));
  if (a[1].is_none())
    fail(ErrorKind::type, "within a function that is given to another solver, each event must be terminal");
  Index found = 0;
  while (found < to_index(a[1]) && Real(static_cast<double>(found)) < count) ++found;
  return found;
}

// Functions have no attributes of their own, so the run keeps those of events beside them.
Dict& marks_of(const Value& function) {
  if (function.type != Type::function)
    fail(ErrorKind::type, "an event must be a function, not '%s'", type_name(function));
  Value& all = current_run().event_marks;
  if (all.is_none()) all = new_dict();
  Value& own = dict_of(all).slot(static_cast<Index>(reinterpret_cast<std::uintptr_t>(function.object)));
  if (own.is_none()) own = make_dict({None, function});  // it keeps the address taken
  return dict_of(own);
}

const Rows rows = {
    {"internal.record", "name, function, start", record},
    {"internal.solve_ode", "slope, y0, t0, toward, times, rtol, atol, max_step, events", solve_ode},
    {"internal.find_root", "residuals, start, iterates",
     [](Value* a) {
       return to_array(
           solve::find_root(recorded(a[0]).name, recorded(a[0]).callback, reals(a[1]), bool(a[2])));
     }},
    {"internal.find_root_between", "residual, a, b",
     [](Value* a) {
       return Value(
           solve::find_root_between(recorded(a[0]).name, recorded(a[0]).callback, real(a[1]), real(a[2])));
     }},
    {"internal.find_minimum", "objective, start, lower, upper",
     [](Value* a) {
       return to_array(solve::find_minimum(recorded(a[0]).name, recorded(a[0]).callback, reals(a[1]),
                                           reals(a[2]), reals(a[3])));
     }},
    {"internal.integrate", "integrand, a, b, points, tolerance",
     [](Value* a) {
       return to_array(solve::integrate(recorded(a[0]).name, recorded(a[0]).callback, real(a[1]), real(a[2]),
                                        reals(a[3]), setting(real(a[4]))));
     }},
    {"internal.settle_count", "count, most", settle_count},
    {"internal.undefined", "reason",
     [](Value* a) {
       return Value(RealAccess::with_marks(NAN, FaultLog::blame_in_words(std::string(to_text(a[0])))));
     }},
    changing({"internal.mark_event", "function, name, value",
              [](Value* a) { return marks_of(a[0]).set(a[1], a[2]), a[0]; }}),
    {"internal.event_mark", "function, name",
     [](Value* a) {
       const Value* found = marks_of(a[0]).find(a[1]);
       return found ? *found : Value(0);
     }},
};

}  // namespace
}  // namespace tmbpy::python
