"""Where the Hessian's factor fills in, a cheap objective that is nearly the Laplace approximation.

It has the same mode, and Bethe's log determinant. It leads a fit to the minimum, and gives the curvature
there if the exact gradient bears that out. No value or gradient of it reaches the user.
"""

from tmbpy.objective.evaluator import Evaluator, Point

#: It serves if it misses the objective by less than this for each random effect.
CLOSE = 0.01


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
