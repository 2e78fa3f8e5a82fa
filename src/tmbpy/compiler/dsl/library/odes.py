"""SciPy's differential equations. One solver serves every `method`, and finds out by itself what is stiff."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.callbacks import record_values, settle_count, undefined
from tmbpy.compiler.dsl.library.primitives import as_recorded, named_tuple, varies
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

solve_ode = Prebuilt("internal.solve_ode")
#: (function, name): `terminal` or `direction`, or 0 if that was never set.
event_mark = Prebuilt("internal.event_mark")

FIELDS = ("t", "y", "sol", "t_events", "y_events", "status", "message", "success")
CURVE_FIELDS = ("__call__", "t_min", "t_max")
METHODS = ("RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA")


def provide_method(name: str) -> None:
    @provides(f"scipy.integrate.{name}")
    def method() -> Any:
        """It may only be given to solve_ivp."""
        return name


for method_name in METHODS:
    provide_method(method_name)


def solver_of(name: str, slope: Any, t0: Any, toward: Any, y0: Any, settings: Any, events: Any) -> Any:
    """A function of the times and of the events' rules. The slope is recorded now, as its closure is now."""
    # Settings only bear on the error, so one that depends on parameters may stay as it is now.
    rtol, atol, max_step = [np.array([as_recorded(x) for x in np.ravel(given)]) for given in settings]
    size, rtol, max_step = len(y0), rtol.min(), max_step.min()
    if rtol <= 0 or np.any(atol < 0) or max_step <= 0:
        raise ValueError(f"{name} needs a positive tolerance and longest step, and an `atol` of 0 or more")

    def values(z: Any) -> Any:
        slopes = np.ravel(slope(z[0], z[1:].copy()))
        if len(slopes) != size:
            raise ValueError(
                f"the function that {name} is given returns {len(slopes)} slopes for {size} states"
            )
        return np.hstack([slopes, *[event(z[0], z[1:].copy()) for event in events]]) if events else slopes

    recording = record_values(name, values, np.append(t0, y0), size + len(events))
    atol = np.broadcast_to(atol, size)
    return lambda times, rules: solve_ode(recording, y0, t0, toward, times, rtol, atol, max_step, rules)


def checked(times: Any, is_wrong: Any, complaint: str) -> Any:
    if varies(is_wrong):
        return np.where(is_wrong, undefined(complaint), times)
    if np.any(is_wrong):
        raise ValueError(complaint)
    return times


def follow_events(solve: Any, times: Any, size: Any, rules: Any) -> Any:
    """Gives all that the solver does, and for each event a row of t and y for each occurrence."""
    first = len(times) * size + 1
    results = solve(times, rules)
    found = np.where(np.isnan(results[first]), 1, results[first : first + len(rules)])  # NaN has the reason
    counts = [settle_count(count, rule[1] or None) for count, rule in zip(found, rules, strict=True)]
    if any(count > rule[2] for count, rule in zip(counts, rules, strict=True)):
        rules = [(rule[0], rule[1], count) for count, rule in zip(counts, rules, strict=True)]
        results = solve(times, rules)
    rest, occurrences = results[first + len(rules) :].reshape(-1, 1 + size), []
    for count, rule in zip(counts, rules, strict=True):
        occurrences.append(rest[:count])
        rest = rest[rule[2] :]
    return results, occurrences


@provides("scipy.integrate.solve_ivp", fields=FIELDS)
def solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: Any = False,
    events: Any = None,
    vectorized: Any = False,
    args: Any = None,
    *,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    max_step: Any = np.inf,
    first_step: Any = None,
    min_step: Any = 0,
    jac: Any = None,
    jac_sparsity: Any = None,
    lband: Any = None,
    uband: Any = None,
) -> Any:
    if not callable(method) and method not in METHODS:
        raise ValueError(f"solve_ivp has no method {method!r}")
    is_complex = np.iscomplexobj(y0)

    def split(z: Any) -> Any:
        """Complex states are solved as their real parts, and then their imaginary ones."""
        return np.concatenate((np.real(z), np.imag(z))) if is_complex else z

    def joined(y: Any) -> Any:
        return y[: len(y) // 2] + 1j * y[len(y) // 2 :] if is_complex else y

    atol = np.tile(atol, 2) if is_complex and np.size(atol) > 1 else atol
    (t0, t1), y0, extra = t_span, np.array(split(y0), float), () if args is None else tuple(args)
    if y0.ndim != 1 or (t_eval is not None and np.ndim(t_eval) != 1):
        raise ValueError("`y0` and `t_eval` must have one dimension")

    def slope(t: Any, y: Any) -> Any:
        y = joined(y)
        slopes = fun(t, y[:, None] if vectorized else y, *extra)
        return split(np.full(len(y), slopes) if np.ndim(slopes) == 0 else slopes)

    def bound(event: Any) -> Any:
        return lambda t, y: event(t, joined(y), *extra)

    size, listed = len(y0), [] if events is None else [events] if callable(events) else list(events)
    solve = solver_of("solve_ivp", slope, t0, t1, y0, (rtol, atol, max_step), [bound(e) for e in listed])
    rules = [(event_mark(e, "direction"), int(event_mark(e, "terminal")), 1) for e in listed]
    t = np.array([t1] if t_eval is None else t_eval, float)
    if t_eval is not None:
        is_outside = (t < min(t0, t1)) | (t > max(t0, t1))
        t = checked(t, is_outside, "values in `t_eval` are not within `t_span`")
    times = np.append(t, t1) if (listed and t_eval is not None) or len(t) == 0 else t

    t_events, y_events, status = None, None, 0
    if listed:
        results, occurrences = follow_events(solve, times, size, rules)
        t_events, y_events = (
            [rows[:, 0] for rows in occurrences],
            [joined(rows[:, 1:].T).T for rows in occurrences],
        )
        for found, rule in zip(t_events, rules, strict=True):
            if len(found) == rule[1] > 0:
                status, t1 = 1, found[-1]
        if status and t_eval is not None:
            reached = results[len(times) * size]
            t = t[: settle_count(np.where(np.isnan(reached), len(t), reached), len(t))]
    else:
        results = solve(times, rules)
    y = results[: len(t) * size].reshape(len(t), size).T
    if t_eval is None:
        gap = undefined(
            "without `t_eval`, solve_ivp in a model gives only its first and last point, and NaN for the "
            "solver's own steps between them. Give `t_eval`, or use `dense_output`"
        )
        t, y = np.array([t0, gap, t1]), np.column_stack([y0, np.full(size, gap), y])

    def sol(at: Any) -> Any:
        states = solve(np.ravel(at), [(0, 0, 0)] * len(rules))[: np.size(at) * size]
        return joined(states.reshape(-1, size).T if np.ndim(at) else states)

    curve = named_tuple(CURVE_FIELDS, [sol, min(t0, t1), max(t0, t1)]) if dense_output else None
    return named_tuple(FIELDS, [t, joined(y), curve, t_events, y_events, status, "", True])


@provides("scipy.integrate.odeint")
def odeint(
    func: Any,
    y0: Any,
    t: Any,
    args: Any = (),
    Dfun: Any = None,
    col_deriv: Any = 0,
    full_output: Any = 0,
    ml: Any = None,
    mu: Any = None,
    rtol: Any = None,
    atol: Any = None,
    tcrit: Any = None,
    h0: Any = 0.0,
    hmax: Any = 0.0,
    hmin: Any = 0.0,
    ixpr: Any = 0,
    mxstep: Any = 0,
    mxhnil: Any = 0,
    mxordn: Any = 12,
    mxords: Any = 5,
    printmessg: Any = 0,
    tfirst: Any = False,
) -> Any:
    y0, t = np.atleast_1d(np.array(y0, float)), np.array(t, float)
    if y0.ndim != 1 or t.ndim != 1:
        raise ValueError("`y0` and `t` must have one dimension")
    turns = np.any(t[1:] > t[:-1]) & np.any(t[1:] < t[:-1])
    times = checked(t[1:], turns, "the values in `t` must all rise or all fall")

    def slope(time: Any, y: Any) -> Any:
        return func(time, y, *args) if tfirst else func(y, time, *args)

    settings = (
        1.49012e-8 if rtol is None else rtol,
        1.49012e-8 if atol is None else atol,
        np.where(hmax == 0, np.inf, hmax),
    )
    solve = solver_of("odeint", slope, t[0], t[-1], y0, settings, [])
    y = np.append(y0, solve(times, []) if len(times) else []).reshape(len(t), len(y0))
    return (y, {"message": "Integration successful."}) if full_output else y
