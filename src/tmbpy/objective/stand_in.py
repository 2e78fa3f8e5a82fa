"""Where the Hessian's factor fills in, a cheap objective that is nearly the Laplace approximation.

It has the same mode, and Bethe's log determinant. It leads a fit to the minimum, and gives the curvature
there if exact gradients bear that out. No value or gradient of it reaches the user.
"""

import numpy as np

from tmbpy.objective.evaluator import NO_SLACK, Evaluator, Point
from tmbpy.objective.many import ERROR

#: It serves if it misses the objective by less than this for each random effect.
CLOSE = 0.01
#: Its curvature is checked over this many standard deviations in every direction, or up to the second.
CHECKING_STEP, LONGEST_CHECK = 1e-4, 0.05


def stand_in(evaluator: Evaluator, point: Point) -> tuple[Evaluator, Point] | None:
    """It and its own point at the same place, if there is one that serves."""
    recording = evaluator.recording
    if type(evaluator) is not Evaluator or recording.has_branches or not recording.plan.has_dear_factor:
        return None
    if evaluator.recordings.is_iterative:
        return None
    other = Evaluator(evaluator.recordings.with_iterative_factor())
    same = other.evaluate(point.theta, point.mode)
    return (other, same) if abs(same.value - point.value) < CLOSE * point.mode.size else None


def is_borne_out(
    evaluator: Evaluator, point: Point, cheap: Evaluator, same: Point, hessian: np.ndarray
) -> bool:
    """Whether the two gradients change alike, over a step in which every direction has a part."""
    lower = np.linalg.cholesky(hessian)
    units, gap = np.linalg.inv(lower).T, evaluator.gradient(point) - cheap.gradient(same)

    def agrees_at(other: Point) -> bool:
        parts = np.abs((other.theta - point.theta) @ lower)
        if not CHECKING_STEP / 2 < parts.min() <= parts.max() < LONGEST_CHECK:
            return False
        theirs = cheap.gradient(cheap.evaluate(other.theta, other.mode))
        return bool(np.abs((evaluator.gradient(other) - theirs - gap) @ units).max() < ERROR * parts.min())

    if evaluator.witness and agrees_at(evaluator.witness):
        return True
    return agrees_at(
        evaluator.evaluate(point.theta + CHECKING_STEP * units.sum(axis=1), point.mode, NO_SLACK)
    )
