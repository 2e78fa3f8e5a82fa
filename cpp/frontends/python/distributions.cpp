// The catalogue's densities and special functions, across arrays.
#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "tmbpy/catalogue.hpp"

namespace tmbpy::python {
namespace {

static_assert(stats::max_entry_arity <= max_operands);

using stats::Kind;

// Every call of an elementwise density, distribution function or sampler in a Python model comes through
// here.
struct CataloguedFunction : Callable {
  explicit CataloguedFunction(const stats::Entry& entry) : entry(entry) {}

  // The translator has already matched the arguments to the entry. The keywords are a Call's options, in
  // src/tmbpy/functions/table.py.
  Value call(const Passed* passed, Index count) override {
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
      if (keyword == "by_rate") arguments[entry.arity - 1] = scale_of(arguments[entry.arity - 1]);
    }
    Operands operands(arguments, entry.arity);
    if (!draws.is_none()) {
      operands.stretch(to_dims(draws));
    } else if (!has_any_shapes) {
      operands.require_one_of_full_shape(entry.name);
    }
    return apply(operands, options);
  }

  Value scale_of(const Value& rates) const {
    const Operands operands(&rates, 1);
    const Applying applying(entry.name);
    return operands.map(Type::real, [](const Real* rate) { return 1 / *rate; });
  }

  Value apply(const Operands& operands, const stats::Options& options) const {
    const Applying applying(entry.name);
    if (entry.kind == Kind::sampler) {
      // A likelihood must not depend on a draw. One that does is not finite, and this call gets the blame.
      if (current_run().context.is_recording())
        return operands.map(Type::real, [](const Real*) { return sqrt(Real(-1)); });
      return operands.map(Type::real, [&](const Real* elements) {
        stats::Generator generator = next_stream();
        return entry.call(elements, {options.log, options.lower_tail, &generator});
      });
    }
    if (entry.kind == Kind::density && watches_densities()) {
      return operands.map(Type::real, [&](const Real* elements) {
        const Real log_density = watch_density(entry, elements);
        return options.log ? log_density : exp(log_density);
      });
    }
    return operands.map(Type::real, [&](const Real* elements) { return entry.call(elements, options); });
  }

  const stats::Entry& entry;
};

const Rows rows = {
    {"tmbpy.simulating", "", [](Value*) { return Value(current_run().context.is_simulating()); }},
};

}  // namespace

Value catalogued(const char* entry) {
  return make_object<CataloguedFunction>(Type::function, stats::find_entry(entry));
}

}  // namespace tmbpy::python
