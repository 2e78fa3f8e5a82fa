"""SciPy's minima. As with roots, what chooses a method, a tolerance or a Jacobian changes nothing."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.callbacks import (
    RESULT_FIELDS,
    as_tuple,
    bound,
    optimize_result,
    record,
    record_values,
    root_from,
)
from tmbpy.compiler.dsl.library.primitives import named_tuple
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

find_minimum = Prebuilt("internal.find_minimum")


def minimum(name: str, function: Any, start: Any, lower: Any, upper: Any) -> Any:
    """The place and then the value. Without a start, the search takes one from a grid."""
    recording = record_values(name, function, start if len(start) else [(lower[0] + upper[0]) / 2], 1)
    return find_minimum(recording, start, lower, upper)


@provides("scipy.optimize.minimize_scalar", fields=RESULT_FIELDS)
def minimize_scalar(
    fun: Any,
    bracket: Any = None,
    bounds: Any = None,
    args: Any = (),
    method: Any = None,
    tol: Any = None,
    options: Any = None,
) -> Any:
    points = np.array((0, 1) if bracket is None else bracket, float)
    start, lower, upper = [points.mean()], -np.inf, np.inf
    if bounds is not None:
        start, (lower, upper) = [], bounds
    elif len(points) == 3:
        start, lower, upper = [points[1]], points.min(), points.max()
    x, value = minimum("minimize_scalar", lambda x: fun(x[0], *as_tuple(args)), start, [lower], [upper])
    return optimize_result(x, value)


@provides("scipy.optimize.fminbound")
def fminbound(
    func: Any,
    x1: Any,
    x2: Any,
    args: Any = (),
    xtol: Any = 1e-5,
    maxfun: Any = 500,
    full_output: Any = 0,
    disp: Any = 1,
) -> Any:
    x, value = minimum("fminbound", lambda x: func(x[0], *args), [], [x1], [x2])
    return (x, value, 0, 0) if full_output else x


@provides("scipy.optimize.brent", "scipy.optimize.golden")
def brent(func: Any, args: Any = (), brack: Any = None, tol: Any = None, *, maxiter: Any = None) -> Any:
    return minimize_scalar(func, brack, None, args).x


@provides("scipy.optimize.fmin")
def fmin(
    func: Any,
    x0: Any,
    args: Any = (),
    xtol: Any = 1e-4,
    ftol: Any = 1e-4,
    maxiter: Any = None,
    maxfun: Any = None,
    *,
    disp: Any = 1,
) -> Any:
    return minimize(func, x0, args).x


@provides("scipy.optimize.Bounds", fields=("lb", "ub"))
def Bounds(lb: Any = -np.inf, ub: Any = np.inf, keep_feasible: Any = False) -> Any:
    """Its last field tells it from a sequence of pairs."""
    return named_tuple(
        ("lb", "ub", "keep_feasible"), [np.atleast_1d(lb), np.atleast_1d(ub), bool(keep_feasible)]
    )


def sides_of(bounds: Any, size: Any) -> Any:
    if bounds is None:
        sides: Any = [-np.inf, np.inf]
    elif isinstance(bounds[-1], bool):  # it is from `Bounds`
        sides = [bounds[0], bounds[1]]
    else:
        sides = [[(-np.inf, np.inf)[k] if pair[k] is None else pair[k] for pair in bounds] for k in (0, 1)]
    return [np.broadcast_to(side, size) for side in sides]


@provides("scipy.optimize.minimize", fields=RESULT_FIELDS)
def minimize(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: Any = None,
    callback: Any = None,
    options: Any = None,
) -> Any:
    start, function = np.ravel(x0), bound(fun, args, jac)
    if constraints:
        given = constraints if isinstance(constraints, (list, tuple)) else [constraints]
        listed = [each for part in given for each in (part if isinstance(part, list) else [part])]
        return constrained(function, start, sides_of(bounds, len(start)), listed)
    found = minimum("minimize", function, start, *sides_of(bounds, len(start)))
    return optimize_result(found[:-1], found[-1])


@provides("scipy.optimize.NonlinearConstraint")
def between_limits(fun: Any, lb: Any, ub: Any, jac: Any = None, hess: Any = None) -> Any:
    """The list of dicts that says the same."""
    lb, ub = np.broadcast_arrays(lb, ub)
    is_equal = lb == ub

    def margins(limit: Any, sign: Any, kept: Any) -> Any:
        def picked(x: Any) -> Any:
            gaps = np.ravel(sign * (fun(x) - limit))
            return gaps[np.broadcast_to(kept, len(gaps))]

        return picked

    return [
        {"type": "eq", "fun": margins(lb, 1, is_equal)},
        {"type": "ineq", "fun": margins(lb, 1, ~is_equal & (lb > -np.inf))},
        {"type": "ineq", "fun": margins(ub, -1, ~is_equal & (ub < np.inf))},
    ]


@provides("scipy.optimize.LinearConstraint")
def linear_constraint(A: Any, lb: Any = -np.inf, ub: Any = np.inf) -> Any:
    return between_limits(lambda x: np.atleast_2d(A) @ x, lb, ub)


def constrained(function: Any, start: Any, sides: Any, constraints: Any) -> Any:
    """The multipliers are a root: those that one round of Powell, Hestenes and Rockafellar's method keeps."""
    if not all(isinstance(each, dict) and each["type"] in ("eq", "ineq") for each in constraints):
        raise ValueError("in a model, each constraint is a dict whose 'type' is 'eq' or 'ineq'")
    parts = [bound(each["fun"], tuple(each.get("args", ()))) for each in constraints]
    counts = [
        record("minimize", lambda x, part=part: np.append(part(x), 0), start)[1][0] - 1 for part in parts
    ]
    is_equation = np.repeat([each["type"] == "eq" for each in constraints], counts)
    stiffness = 10.0  # the result does not depend on it

    def next_multipliers(multipliers: Any, x: Any) -> Any:
        moved = multipliers - stiffness * np.concatenate([np.ravel(part(x)) for part in parts])
        return np.where(is_equation, moved, np.maximum(moved, 0))

    def best(multipliers: Any) -> Any:
        def penalised(x: Any) -> Any:
            return function(x) + np.square(next_multipliers(multipliers, x)).sum() / (2 * stiffness)

        return minimum("minimize", penalised, start, *sides)[:-1]

    x = best(root_from("minimize", lambda m: next_multipliers(m, best(m)) - m, np.zeros(sum(counts))))
    return optimize_result(x, np.ravel(function(x))[0])


def fit_residuals(name: str, residuals: Any, x0: Any, bounds: Any) -> Any:
    sides = [np.broadcast_to(side, np.size(x0)) for side in bounds[:2]]
    found = minimum(name, lambda x: np.square(residuals(x)).sum() / 2, np.ravel(x0), *sides)
    return named_tuple(
        (*RESULT_FIELDS, "cost"), [found[:-1], np.ravel(residuals(found[:-1])), True, 1, "", found[-1]]
    )


@provides("scipy.optimize.least_squares", fields=(*RESULT_FIELDS, "cost"))
def least_squares(
    fun: Any,
    x0: Any,
    jac: Any = None,
    bounds: Any = (-np.inf, np.inf),
    method: Any = "trf",
    ftol: Any = 1e-8,
    xtol: Any = 1e-8,
    gtol: Any = 1e-8,
    x_scale: Any = None,
    *,
    max_nfev: Any = None,
    verbose: Any = 0,
    args: Any = (),
) -> Any:
    return fit_residuals("least_squares", bound(fun, tuple(args)), x0, bounds)
