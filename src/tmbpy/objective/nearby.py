"""Looks beside a start where the objective is undefined, as where a correlation is exactly 1."""

from contextlib import suppress
from math import isfinite

import numpy as np

from tmbpy._core import Model
from tmbpy.errors import ModelError
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.seams import irregular

#: How far to look, as shares of each parameter's size.
REACHES = (0.01, 0.2)


def beside_singularity(model: Model, x: np.ndarray, is_fixed: np.ndarray) -> np.ndarray | None:
    """A point near `x`, if the model is defined on both sides of it. A start on an edge is a mistake."""
    step = REACHES[0] * _direction(x) * is_fixed
    with suppress(ModelError):
        if all(isfinite(model.run(side).value) for side in (x + step, x - step)):
            return x + step
    return None


def defined_nearby(evaluator: Evaluator, point: Point, bounds: Bounds, mode: np.ndarray) -> list[Point]:
    """Starts in place of one that failed, or else that one. Few parameters move.

    The first is the lowest of a few points nearby. Singularities often come in a row, with a minimum between
    each two, so the second is further that way, by the parameters' own sizes.
    """

    def defined(step: np.ndarray) -> Point | None:
        evaluator.forget()
        other = evaluator.evaluate(bounds.clip(point.theta + step), mode)
        return other if np.isfinite(evaluator.gradient(other)).all() else None

    direction, shares = _direction(point.theta), [sign * reach for reach in REACHES for sign in (1, -1)]
    if not (direction.size and np.isfinite(direction).all()):
        return [point]
    if (share := next((share for share in shares if defined(share * direction)), None)) is None:
        return [point]
    # Halve the parameters that move while that is enough, so that the culprit alone chooses its side.
    while (moving := np.flatnonzero(direction)).size > 1:
        halves = (direction * np.isin(np.arange(direction.size), part) for part in np.array_split(moving, 2))
        if (half := next((half for half in halves if defined(share * half)), None)) is None:
            break
        direction = half
    found = filter(None, (defined(share * direction) for share in shares))
    near = min(found, key=lambda other: other.value, default=point)
    far = defined(np.sign(near.theta - point.theta) * typical_size(point.theta))
    return [near, far] if far else [near]


def _direction(theta: np.ndarray) -> np.ndarray:
    return irregular(theta.size) * typical_size(theta)
