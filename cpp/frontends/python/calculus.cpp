// The rows under tmbpy's own derivatives and integrals, which src/tmbpy/compiler/dsl/library/calculus.py has.
#include "frontends/python/run.hpp"
#include "record/nest.hpp"
#include "solve/solvers.hpp"

namespace tmbpy::python {
namespace {

Value to_vector(Reals numbers) {
  const auto size = static_cast<Index>(numbers.size());
  return new_array({Type::real, {size}, std::move(numbers)});
}

// Row by row, with the shape of what the function returns.
Value jacobian(Value* a) {
  Nest nest(elements(as_array(a[1])));
  const Array y = as_array(a[0](to_vector(nest.variables())));
  Reals rows;
  for (const Real& each : elements(y)) {
    poll_interrupt();
    const Reals row = nest.pullback({each}, {1});
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return make_tuple({to_vector(std::move(rows)), to_tuple(y.shape)});
}

Value integrate_unit(Value* a) {
  const auto code = [&](const Reals& t) { return elements(as_array(a[0](Value(t[0])))); };
  const Callback integrand = record_callback(code, {0.5});
  if (integrand.formula.output_count() != 1)
    fail(ErrorKind::value, "the function that gauss_kronrod is given must return one number");
  const auto setting = [&](int k) { return fixed_value(to_scalar(a[k]).number, "a setting of a solver"); };
  return solve::integrate_unit("gauss_kronrod", integrand,
                               {static_cast<int>(to_index(a[1])), setting(2), setting(3)});
}

const Rows rows = {
    {"internal.jacobian", "function, x", jacobian},
    {"internal.integrate_unit", "function, limit, rtol, atol", integrate_unit},
};

}  // namespace
}  // namespace tmbpy::python
