"""Why the objective is undefined at a point, in words."""

from __future__ import annotations

import numpy as np

from tmbpy import _core
from tmbpy.errors import ModelError, located
from tmbpy.objective.evaluator import Point
from tmbpy.objective.layout import Layout

INNER_FAILURES = {
    "not finite": "The objective is not finite.",
    "derivative not finite": "The objective is finite, but a derivative{by} is not.",
    "not positive definite": (
        "The random effects have no single mode: the curvature{by} is not positive. "
        "Does each have a distribution, and is its log density subtracted? "
        "Those without one, as in REML or profile=, must not be collinear. "
        "In a model that is symmetric in them, start them away from 0."
    ),
    "no convergence": (
        "The search for the mode of the random effects did not converge{worst}. "
        "Try other starting values, or more inner_iterations."
    ),
    "no branch holds": (
        "The mode of the random effects lies where an `if` of the model changes sides, so the Laplace "
        "approximation does not exist."
    ),
}


def not_finite(value: float, fault: _core.Fault | None, where: str = "") -> str:
    if fault is None:
        return f"The objective is {value}{where}."
    message, line = fault
    return located(f"The objective is {value}{where}: {message}", *line)


def explain(point: Point, x: np.ndarray, model: _core.Model, fixed: Layout, effects: Layout) -> str:
    """`x` is the point's fixed and random effects together. This runs the model, so it is not cheap."""
    if (missing := np.flatnonzero(np.isnan(point.theta))).size:
        return f"The parameter {fixed.labels[missing[0]]} is nan."
    failure = point.failure or "derivative not finite"
    if failure not in INNER_FAILURES:
        return failure
    try:
        run = model.record(x)  # only a recording can tell missing data from a term that is undefined
    except ModelError as error:
        return str(error)
    if not np.isfinite(run.value):
        return not_finite(run.value, run.fault)
    label = effects.labels[point.failed_effect] if point.failed_effect >= 0 else ""
    if not point.failure and point.gradient is not None:
        label = fixed.labels[np.argmin(np.isfinite(point.gradient))]
    return INNER_FAILURES[failure].format(
        by=label and f" by {label}", worst=label and f", least of all {label}"
    )
