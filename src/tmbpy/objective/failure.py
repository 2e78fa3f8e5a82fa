"""Why the objective is undefined at a point, in words."""

from typing import assert_never

import numpy as np

from tmbpy._core import Failure, Run
from tmbpy.errors import ModelError, located
from tmbpy.objective.escape import find_escape
from tmbpy.objective.evaluator import Evaluator, NoBranchHolds, Point
from tmbpy.objective.layout import Layout, listed
from tmbpy.objective.seams import kinks_in_mode


def not_finite(run: Run, where: str = "") -> str | None:
    """What has made the run's value not finite, if it is."""
    if (fault := run.fault) is None:
        return None
    message, line = fault
    return located(f"The objective is {run.value}{where}: {message}", *line)


def explain(point: Point, evaluator: Evaluator, start: np.ndarray, fixed: Layout, effects: Layout) -> str:
    """`start` has the starting values of the effects. This runs the model, so it is not cheap."""
    if (missing := np.flatnonzero(np.isnan(point.theta))).size:
        return f"The parameter {fixed.labels[missing[0]]} is nan."
    if isinstance(failure := point.failure, ModelError):
        return str(failure)
    recordings = evaluator.recordings
    x = recordings.join(point.theta, point.mode)
    if isinstance(failure, Failure) and failure is not Failure.NOT_FINITE:
        if escape := find_escape(evaluator, point, start, effects):
            return escape.text
        if (kinked := np.flatnonzero(kinks_in_mode(evaluator, x)[recordings.random])).size:
            labels = listed([effects.labels[k] for k in kinked], 3)
            return (
                f"The objective has a kink at the mode of {labels}, so the Laplace approximation does not "
                "exist. Smooth the kink, as with sqrt(x**2 + 0.01) for abs(x), or use sample()."
            )
    try:  # only a recording can tell missing data from a term that is undefined
        if fault := not_finite(recordings.model.record(x)):
            return fault
    except ModelError as error:
        return str(error)
    label = effects.labels[point.failed_effect] if point.failed_effect >= 0 else ""
    if not failure and point.gradient is not None:
        label = fixed.labels[np.argmin(np.isfinite(point.gradient))]
    return _inner_failure(failure or Failure.DERIVATIVE_NOT_FINITE, label)


def _inner_failure(failure: Failure | NoBranchHolds, label: str) -> str:
    by, worst = label and f" by {label}", label and f", least of all {label}"
    match failure:
        case Failure.NOT_FINITE:
            return "The objective is not finite."
        case Failure.DERIVATIVE_NOT_FINITE:
            return f"The objective is finite, but a derivative{by} is not."
        case Failure.NOT_POSITIVE_DEFINITE:
            return (
                f"The random effects have no single mode: the curvature{by} is not positive. "
                "Does each have a distribution, and is its log density subtracted? "
                "Those without one, as in REML or profile=, must not be collinear. "
                "In a model that is symmetric in them, start them away from 0."
            )
        case Failure.NO_CONVERGENCE:
            return (
                f"The search for the mode of the random effects did not converge{worst}. "
                "Try other starting values, or more inner_iterations."
            )
        case NoBranchHolds():
            return (
                "The mode of the random effects lies where an `if` of the model changes sides, so the "
                "Laplace approximation does not exist."
            )
    assert_never(failure)
