// The catalogue's densities and special functions, across arrays.
#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "tmbpy/catalogue.hpp"

namespace tmbpy::python {
namespace {

static_assert(stats::max_entry_arity <= max_operands);

// Every call of an elementwise density, distribution function or sampler in a Python model comes through
// here.
Value apply_entry(const stats::Entry& entry, Role role, const Value* arguments, stats::Options options,
                  const Value& draws) {
  Operands operands(arguments, entry.arity);
  if (!draws.is_none()) {
    operands.stretch(to_dims(draws));
  } else if (role != Role::special) {
    operands.require_one_of_full_shape(entry.name);
  }
  const Applying applying(entry.name);
  if (entry.draws) {
    // A likelihood must not depend on a draw. One that does is not finite, and this call gets the blame.
    if (current_run().context.is_recording())
      return operands.map(Type::real, [](const Real*) { return sqrt(Real(-1)); });
    return operands.map(Type::real, [&](const Real* elements) {
      stats::Generator generator = next_stream();
      return entry.call(elements, {options.log, options.lower_tail, &generator});
    });
  }
  if ((role == Role::density || role == Role::mass) && watches_densities()) {
    return operands.map(Type::real, [&](const Real* elements) {
      const Real log_density = watch_density(entry, role == Role::mass, elements);
      return options.log ? log_density : exp(log_density);
    });
  }
  return operands.map(Type::real, [&](const Real* elements) { return entry.call(elements, options); });
}

struct CataloguedFunction : Callable {
  CataloguedFunction(const stats::Entry& entry, Role role) : entry(entry), role(role) {}

  // The translator has already matched the arguments to the entry.
  Value call(const Passed* passed, Index count) override {
    Value arguments[max_operands], draws;
    stats::Options options;
    for (Index k = 0; k < count; ++k) {
      const auto& [keyword, value] = passed[k];
      if (k < entry.arity) arguments[k] = *value;
      if (keyword == "log") options.log = bool(*value);
      if (keyword == "lower_tail") options.lower_tail = bool(*value);
      if (keyword == "n") draws = *value;
    }
    return apply_entry(entry, role, arguments, options, draws);
  }

  const stats::Entry& entry;
  Role role;
};

const Rows rows = {
    {"tmbpy.simulating", "", [](Value*) { return Value(current_run().context.is_simulating()); }},
};

}  // namespace

Value catalogued(const char* entry, Role role) {
  return make_object<CataloguedFunction>(Type::function, stats::find_entry(entry), role);
}

}  // namespace tmbpy::python
