"""Looks around a point by the objective's values, where its derivatives are too small to show anything."""

from functools import cached_property
from math import inf

import numpy as np

from tmbpy.inference.fitting.descent import rounding
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.evaluator import Evaluator, Point

#: A rise of the objective that is no rounding error, and yet means nothing statistically.
SLIGHT = 1e-3


def noise(evaluator: Evaluator, point: Point) -> float:
    """The rounding error of the inner log determinant, which grows without limit as a correlation nears 1."""
    return 1e-16 * float(evaluator.inflations(point).sum())


def is_noise(evaluator: Evaluator, point: Point, usual: float) -> bool:
    return not noise(evaluator, point) < max(1e-6, 100 * usual)


def out_of_noise(evaluator: Evaluator, point: Point, bounds: Bounds) -> Point:
    """Takes back parameters that have run along a plateau into rounding, while that costs nothing."""
    level = noise(evaluator, point)
    for k, unit in enumerate(np.eye(point.theta.size)):
        while level > 1e-8:
            other = evaluator.evaluate(bounds.clip(point.theta - 0.05 * point.theta[k] * unit), point.mode)
            is_as_low = not other.failure and other.value < point.value + 10 * level + 1e-7
            if not (is_as_low and (less := noise(evaluator, other)) < 0.8 * level):
                break
            point, level = other, less
    return point


class Walk:
    """`lowest` is the best point met, and stays `point` unless another is lower by more than rounding."""

    def __init__(self, evaluator: Evaluator, point: Point, bounds: Bounds) -> None:
        self._evaluator, self._point, self._bounds = evaluator, point, bounds
        self.lowest = point

    @cached_property
    def _noise(self) -> float:
        return noise(self._evaluator, self._point)

    def rise(self, step: np.ndarray) -> tuple[float, Point]:
        """Infinite where the objective is undefined, or lost in rounding."""
        point = self._point
        other = self._evaluator.evaluate(self._bounds.clip(point.theta + step), point.mode)
        if other.failure or is_noise(self._evaluator, other, self._noise):
            return inf, other
        if other.value < self.lowest.value - 2e-6 - 100 * (rounding(point.value) + self._noise):
            self.lowest = other
        return other.value - point.value, other

    def is_corner(self, step: np.ndarray) -> bool:
        """Whether the objective rises in proportion to a short distance, each way that it is defined."""
        least, rising = 100 * (rounding(self._point.value) + self._noise), False
        for short in (1e-6 * step, -1e-6 * step):
            if (near := self.rise(short)[0]) < inf:
                if not (near > least and 1.8 < self.rise(2 * short)[0] / near < 2.2):
                    return False
                rising = True
        return rising

    def slightly_higher(self, step: np.ndarray) -> tuple[float, Point]:
        """A point on `step`, whose end is higher, where the objective has just begun to rise; and the rise.

        Between a plateau and a rise there may be a dip, which this passes through.
        """
        near, far = 0.0, 1.0
        for _ in range(40):
            rise, other = self.rise((middle := (near + far) / 2) * step)
            if SLIGHT / 10 < rise <= SLIGHT:
                return rise, other
            near, far = (near, middle) if rise > SLIGHT else (middle, far)
        return inf, other
