// The catalogue's densities and special functions, across arrays.
#include "frontends/python/elementwise.hpp"
#include "frontends/python/sites.hpp"

namespace tmbpy::python {
namespace {

static_assert(stats::max_entry_arity <= max_operands);

using stats::Kind;

// Every call of an elementwise density, distribution function or sampler in a Python model comes through
// here. The translator has already matched the arguments to the entry. The keywords are a Call's options, in
// src/tmbpy/functions/table.py.
Value call_entry(const stats::Entry& entry, const Passed* passed, Index count) {
  const Applying applying(entry.name);
  Value arguments[max_operands], draws;
  stats::Options options;
  bool has_any_shapes = entry.kind == Kind::special;
  for (Index k = 0; k < count; ++k) {
    const auto& [keyword, value] = passed[k];
    if (k < entry.arity) arguments[k] = *value;
    if (keyword == "log") options.log = bool(*value);
    if (keyword == "lower_tail") options.lower_tail = bool(*value);
    if (keyword == "n") draws = *value;
    if (keyword == "any_shapes") has_any_shapes = true;
    if (keyword == "by_rate")
      arguments[entry.arity - 1] = operate_elementwise(Operator::divide, 1, arguments[entry.arity - 1]);
  }
  Operands operands(arguments, entry.arity);
  if (!draws.is_none()) {
    operands.stretch(to_dims(draws));
  } else if (!has_any_shapes) {
    operands.require_one_of_full_shape(entry.name);
  }
  const bool is_watched = entry.kind == Kind::density && watches_densities();
  return operands.map(Type::real, [&](const Real* elements) {
    if (is_watched) return options.log ? watch_density(entry, elements) : exp(watch_density(entry, elements));
    if (entry.kind != Kind::sampler) return entry.call(elements, options);
    if (current_run().context.is_recording()) return withheld_draw();
    stats::Generator generator = next_stream();
    return entry.call(elements, {options.log, options.lower_tail, &generator});
  });
}

const Rows rows = {
    {"tmbpy.simulating", "", [](Value*) { return Value(current_run().context.is_simulating()); }},
};

}  // namespace

Value catalogued(const char* name) {
  return new_function([&entry = stats::find_entry(name)](const Passed* passed, Index count) {
    return call_entry(entry, passed, count);
  });
}

}  // namespace tmbpy::python
