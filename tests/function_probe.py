"""One compiled model that applies any entry of the catalogue to its parameters."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from tmbpy import _core
from tmbpy.compiler.cache.store import compile_source

SOURCE = """
#include <algorithm>

#include "tmbpy/catalogue.hpp"
#include "tmbpy/context.hpp"
#include "tmbpy/distributions.hpp"

using namespace tmbpy;

// The sum over u's columns of entry(units (x + u)) + u (stiffness u / 2 - tilt).
void tmbpy_model(Context& context, Real& objective) {
  const auto data = [&](const char* name, Index k = 0) { return context.data(name).values[k]; };
  const std::string& name = context.data("entry").text;
  const stats::Options options{data("log") != 0, data("lower_tail") != 0};
  const RealArray x = context.parameter("x"), u = context.parameter("u");
  objective = 0;
  for (Index column = 0, arity = u.shape[0]; column < u.shape[1]; ++column) {
    std::vector<Real> at;
    for (Index k = 0; k < arity; ++k) {
      const Real& shift = u.values[column * arity + k];
      at.push_back(data("units", k) * (x.values[k] + shift));
      objective += shift * (data("stiffness") / 2 * shift - data("tilt", k));
    }
    const auto middle = at.begin() + arity / 2;
    const std::vector<Real> first(at.begin(), middle), second(middle, at.end());
    const auto& families = stats::vector_families();
    const auto family = std::find_if(families.begin(), families.end(),
                                     [&](const auto& each) { return name == each.density_name; });
    if (name == "dmultinom_unchecked") objective += stats::dmultinom_unchecked(first, second, options.log);
    else if (family != families.end()) objective += family->density(first, second, options.log);
    else objective += stats::find_entry(name).call(at.data(), options);
  }
}
"""


@cache
def library():
    return str(compile_source(SOURCE, "catalogue_probe"))


def continuous(point):
    return [k for k, value in enumerate(point) if isinstance(value, float)]


def units_of(point):
    """Powers of two that bring the arguments to one size, as sums of directions need."""
    return np.ldexp(1.0, np.frexp(np.array(point, float))[1])


def probe(entry, point, active, copies=0, stiffness=0, tilt=0, log=False, lower_tail=True):
    """The model and its fixed effects. Each of the `copies` adds a random effect to each active argument."""
    units, count = units_of(point), len(active)
    x, tilts, positions = np.array(point, float) / units, np.zeros(len(point)), np.full(len(point), -1)
    tilts[active], positions[active] = tilt, range(count)
    shifts = np.full((max(copies, 1), len(point)), -1)
    shifts[:copies, active] = count + np.arange(copies * count).reshape(copies, count)
    numbers = {"units": units, "stiffness": stiffness, "tilt": tilts, "log": log, "lower_tail": lower_tail}
    data = {name: _core.Input.array(name, np.array(value, float)) for name, value in numbers.items()}
    data["entry"] = _core.Input.text("entry", entry)
    parameters = [
        _core.Parameter("x", x, positions),
        _core.Parameter("u", np.zeros(shifts.T.shape), shifts.ravel()),
    ]
    return _core.Model(library(), data, parameters, np.arange((1 + copies) * count) >= count), x[active]


def partials(entry, point, active=None, recorded_at=None, **flags):
    """The value and the derivatives to third order, keyed by their ascending arguments."""
    active = continuous(point) if active is None else active
    model, at = probe(entry, point, active, **flags)
    units = units_of(point)
    start = (np.array(recorded_at or point, float) / units)[active]
    result = {}
    for i, j in combinations_with_replacement(range(len(active)), 2):
        weights = np.zeros((len(active), len(active)))
        weights[i, j] += 0.5
        weights[j, i] += 0.5
        result[()], gradient, hessian, third = model.cppad_derivatives(start, at, weights)
        result[active[i],] = gradient[i]
        result[active[i], active[j]] = hessian[i, j]
        result |= {(active[i], active[j], active[k]): third[k] for k in range(j, len(active))}
    return {by: value / np.prod(units[list(by)]) for by, value in result.items()}
