"""Looks around a point by the objective's values, where its derivatives are too small to show anything."""

from itertools import product
from math import inf

import numpy as np

from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.inference.fitting.tolerances import FAINT, LIKELY, LOWER, QUIET, SLIGHT, SURELY, rounding
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.seams import irregular

#: Sums of many equal terms round alike, so that errors can be this many times `Evaluator.noise`.
PILED_UP = 1e4
#: A step, in standard errors, that is longer than a fit's distance from its minimum.
PROBE = 1e-3
SURPRISE = PROBE / 100  # a smooth gradient follows the Hessian more closely than this along it
HARMLESS_NOISE = 1e-6  # far below any rise that is looked for
RETREATS = (0.95, 0.5, 2)  # a logarithm or a precision leaves the noise by shrinking, a variance by growing
QUIETER, FREE_RISE = 0.8, 1e-7  # a retreat must leave at most this share of the noise, and may cost this
CORNER_STEP = 1e-6  # as a share of the parameters' sizes, too short for a smooth minimum to rise
NEARBY = 1 / 16  # of a step: near enough to be on the same flat stretch
HEIGHTS = 1e5  # of the least rise that shows: the highest from which a tail is followed down
LEAST_FALL, HIGHEST_POWER = 1 / 3, 4  # a slighter fall, or a higher power, looks like a tail
MOST_HALVINGS = 40  # which leave a step few digits
ROUGHLY = 0.1  # the share by which a rise may miss what is expected of it


def is_noise(evaluator: Evaluator, point: Point, usual: float) -> bool:
    return not evaluator.noise(point) < max(HARMLESS_NOISE, SURELY * usual)


def out_of_noise(evaluator: Evaluator, point: Point, bounds: Bounds) -> Point:
    """Takes back parameters that have run along a plateau into rounding, while that costs nothing."""
    level = evaluator.noise(point)
    for k, factor in product(range(point.theta.size), RETREATS):
        while level > QUIET:
            theta = point.theta.copy()
            theta[k] *= factor
            other = evaluator.evaluate(bounds.clip(theta), point.mode)
            is_as_low = other.value < point.value + min(LIKELY * level + FREE_RISE, SLIGHT)
            if other.failure or not (is_as_low and (less := evaluator.noise(other)) < QUIETER * level):
                break
            point, level = other, less
    return point


class Walk:
    """`lowest` is the best point met, and stays `point` unless another is lower by more than rounding."""

    def __init__(self, evaluator: Evaluator, point: Point, bounds: Bounds) -> None:
        self.evaluator, self.point, self.bounds = evaluator, point, bounds
        self.lowest, self.noise = point, evaluator.noise(point)
        #: All the rounding of the objective at the point.
        self.blur = rounding(point.value) + self.noise

    def rise(self, step: np.ndarray) -> tuple[float, Point]:
        """Infinite where the objective is undefined, or lost in rounding."""
        point = self.point
        other = self.evaluator.evaluate(self.bounds.clip(point.theta + step), point.mode)
        if other.failure or is_noise(self.evaluator, other, self.noise):
            return inf, other
        noise = max(self.noise, self.evaluator.noise(other))
        if noise > SURELY * self.noise and abs(other.value - point.value) < PILED_UP * noise:
            return 0, other
        if other.value < self.lowest.value - LOWER - SURELY * (rounding(point.value) + noise):
            self.lowest = other
        return other.value - point.value, other

    def is_corner(self, step: np.ndarray) -> bool:
        """Whether the objective rises in proportion to a short distance, each way that it is defined."""
        least, rising = SURELY * self.blur, False
        for short in (CORNER_STEP * step, -CORNER_STEP * step):
            if (near := self.rise(short)[0]) < inf:
                if not (near > least and abs(self.rise(2 * short)[0] / near / 2 - 1) < ROUGHLY):
                    return False
                rising = True
        return rising

    def slightly_higher(self, step: np.ndarray) -> tuple[float, Point]:
        """A point on `step`, whose end is higher, where the objective has just begun to rise; and the rise.

        Between a plateau and a rise there may be a dip, which this passes through.
        """
        return self._rising_to(step, FAINT, SLIGHT)[1:]

    def ends_abruptly(self, step: np.ndarray) -> bool:
        """Whether the objective, which is slightly higher at `step`, becomes level in a finite distance.

        A tail falls a hundredfold over about the same length each time. A power of the distance to a flat
        stretch does so over ever shorter lengths.
        """
        least = LIKELY * self.blur
        if abs(self.rise(-NEARBY * step)[0]) > least or self.rise(-step)[0] < -least:
            return False
        heights = np.geomspace(min(self.rise(step)[0], HEIGHTS * least), LIKELY * least, 3)
        high, middle, low = (self._rising_to(step, (1 - ROUGHLY) * h, (1 + ROUGHLY) * h)[0] for h in heights)
        fall = heights[2] / heights[1]
        return bool(fall < LEAST_FALL and middle - low < fall ** (1 / HIGHEST_POWER) * (high - middle))

    def _rising_to(self, step: np.ndarray, least: float, most: float) -> tuple[float, float, Point]:
        """By bisection: the share of `step`, the rise (infinite if none is in range) and the point."""
        near, far = 0.0, 1.0
        for _ in range(MOST_HALVINGS):
            rise, other = self.rise((middle := (near + far) / 2) * step)
            if least < rise <= most:
                return middle, rise, other
            near, far = (near, middle) if rise > most else (middle, far)
        return middle, inf, other


def into_the_flat(evaluator: Evaluator, point: Point, bounds: Bounds, spectrum: Spectrum) -> Point:
    """A point as low inside a flat minimum, if `point` is on its rim, where the curvature is one-sided.

    A descent ends on the rim of a dead zone or a hinge. With random effects the Hessian spans both sides.
    """
    if point.mode.size or not (count := spectrum.root.shape[1]):
        return point
    gradient = evaluator.gradient(point)
    for whitened in (PROBE * irregular(count), -PROBE * irregular(count)):
        if (np.abs(step := spectrum.root @ whitened) > typical_size(point.theta)).any():
            break  # it is as good as flat here already
        other = evaluator.evaluate(bounds.clip(point.theta + step), point.mode)
        surprise = (evaluator.gradient(other) - gradient) @ spectrum.root - whitened
        is_rim = np.linalg.norm(surprise) > SURPRISE
        if is_rim and np.isfinite(hessian := evaluator.exact_hessian(other.theta)).all():
            beyond = Spectrum(hessian, other.theta, bounds.free(point.theta, gradient))
            if beyond.flat.shape[1] > spectrum.flat.shape[1]:
                step, _ = beyond.newton_step(evaluator.gradient(other))
                other = evaluator.evaluate(bounds.clip(other.theta + step), point.mode)
                if other.value <= point.value + rounding(point.value):
                    return other
    return point
