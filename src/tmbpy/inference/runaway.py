"""Finds where a flat prior leaves no posterior: the objective levels off along a parameter, for ever.

Many posteriors have such a plateau, so far below their peak that no chain goes there. Those are let be.
"""

from __future__ import annotations

from functools import cached_property
from math import inf, isfinite

import numpy as np

from tmbpy.errors import ModelError, model_error
from tmbpy.inference.fitting.descent import Descent
from tmbpy.inference.fitting.walk import is_noise
from tmbpy.inference.posterior import MOST_DENSE, Posterior
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Point
from tmbpy.objective.layout import listed

#: A chain climbs a rise of this height about once in 150 independent draws, and from a plateau it does not
#: return. A higher one is left to the check of the draws.
REACH = 5.0
#: A walk doubles its distance this often, which shows a normal prior 100,000 times as wide as its first step.
DOUBLINGS = 16
#: The most that a level objective changes as the distance doubles.
LEVEL = 0.01
#: A log or a logit does not lose its arithmetic nearer to 0 than this. A wall there is the model's own.
LEAST_OVERFLOW = 5.0
#: A draw has strayed beyond this many standard errors. The few that have gone furthest are looked into.
STRAYED, MOST_STRAYS = 30, 3
#: Up to this many fixed effects, each point of a profile can afford to measure its own curvature.
FEW = 10


@np.errstate(all="ignore")  # it goes as far as the arithmetic does
def require_proper(posterior: Posterior) -> None:
    """Follows the profile of each fixed effect from the peak, in each direction that has no bound."""
    if (peak := posterior.peak) is None:
        return
    walker = _Walker(posterior, peak)
    sides = [(k, sign) for k in range(peak.theta.size) for sign in (-1, 1)]
    found = [side for side in sides if not walker.rises_as_normal(*side) and walker.levels_off(*side)]
    _refuse(posterior, found, "a chain would run away")


@np.errstate(all="ignore")
def require_no_strays(posterior: Posterior, thetas: np.ndarray) -> None:
    """Looks on from the furthest draws of the fixed effects, which are the rows of `thetas`."""
    fixed, random = posterior.obj.recordings.fixed, posterior.obj.recordings.random
    centre = posterior.peak.theta if posterior.peak else posterior.start[fixed]
    distances = np.abs(thetas - centre) / np.fmin(posterior.errors, typical_size(centre) / 3)
    furthest, found = distances.max(axis=0), []
    for k in np.argsort(-furthest)[:MOST_STRAYS].tolist():
        offset = thetas[distances[:, k].argmax()] - centre
        share = 1.0
        # A chain of fixed and random effects may have gone where the inner problem cannot follow.
        while share * furthest[k] > STRAYED:
            point = posterior.evaluator.evaluate(centre + share * offset, posterior.start[random])
            if isfinite(posterior.evaluator.gradient(point).sum()):
                side = k, 1 if offset[k] > 0 else -1
                found += [side] * _Walker(posterior, point).levels_off(*side)
                break
            share /= 2
    _refuse(posterior, found, "a chain has run away")


def _refuse(posterior: Posterior, sides: list[tuple[int, int]], outcome: str) -> None:
    if not sides:
        return
    labels = posterior.obj.fixed.labels
    limits = listed([f"{labels[k]} → {'+' if sign > 0 else '-'}inf" for k, sign in sides], 8)
    label, bound = labels[sides[0][0]], "upper" if sides[0][1] > 0 else "lower"
    raise model_error(
        ValueError,
        f"With flat priors the posterior is improper, and {outcome}: it levels off as {limits}. "
        "The data do not rule out that limit, such as a deviation of 0, or do not identify the parameter. "
        f"Give each a prior, in the model or as priors={{{label!r}: (mean, sd)}}, "
        f"or a bound, as {bound}={{{label!r}: limit}}.",
    )


class _Walker:
    def __init__(self, posterior: Posterior, origin: Point) -> None:
        self._posterior, self._evaluator, self._origin = posterior, posterior.evaluator, origin
        self._bounds, self._noise = posterior.bounds, posterior.evaluator.noise(origin)

    @cached_property
    def _model(self) -> np.ndarray | None:
        """The curvature at the peak, which saves measuring it for each profile if there are many."""
        root = self._posterior.root
        if root is None or len(root) <= FEW or self._origin is not self._posterior.peak:
            return None
        return (inverse := np.linalg.inv(root)).T @ inverse

    def rises_as_normal(self, k: int, sign: int) -> bool:
        """A short cut: one step from the peak, after which a Newton step in the others gains too little."""
        if (root := self._posterior.root) is None:
            return False
        along = root[k] / np.linalg.norm(root[k])
        theta = self._origin.theta + sign * np.sqrt(4 * REACH) * root @ along
        if not self._bounds.contain(theta):
            return False
        point = self._evaluator.evaluate(theta, self._origin.mode)
        pull = self._evaluator.gradient(point) @ root
        gain = (pull @ pull - (pull @ along) ** 2) / 2
        return bool(gain < 1 and point.value - gain > self._origin.value + REACH)

    def levels_off(self, k: int, sign: int) -> bool:
        """Whether the profile goes on level to infinity, without first rising out of reach."""
        if isfinite(self._bounds.upper[k] if sign > 0 else self._bounds.lower[k]):
            return False
        last, lowest, change = self._origin, self._origin.value, inf
        start, tangent = last.theta[k], np.eye(1, last.theta.size, k)[0]
        step = np.fmin(2 * self._posterior.errors[k], typical_size(last.theta)[k])
        if last is not self._posterior.peak:
            step = typical_size(last.theta)[k]
        for distance in step * 2.0 ** np.arange(DOUBLINGS + 1):
            if (point := self._profile(last, tangent, k, start + sign * distance)) is None:
                return self._is_level_to_overflow(last, tangent, k, start + sign * distance)
            if point.value > lowest + REACH:
                return False
            tangent = (point.theta - last.theta) / (point.theta[k] - last.theta[k])
            last, lowest, change = point, min(lowest, point.value), point.value - last.value
        return abs(change) < LEVEL

    def _is_level_to_overflow(self, last: Point, tangent: np.ndarray, k: int, wall: float) -> bool:
        """The objective is undefined at `wall`. A mere want of digits is no end to the posterior."""
        sign = np.sign(wall - last.theta[k])
        for _ in range(6):
            middle = (last.theta[k] + wall) / 2
            point = self._profile(last, tangent, k, middle)
            last, wall = (last, middle) if point is None else (point, wall)
        position, slope = last.theta[k], self._evaluator.gradient(last)[k]
        is_level = abs(slope * position) < LEVEL and last.value < self._origin.value + REACH
        if not (is_level and sign * position > LEAST_OVERFLOW):
            return False
        beyond = np.where(np.arange(last.theta.size) == k, wall, last.theta)
        try:  # a uniform prior ends in an exact infinity
            return self._evaluator.joint(self._evaluator.recordings.join(beyond, last.mode))[0] != inf
        except ModelError:
            return False

    def _profile(self, last: Point, tangent: np.ndarray, k: int, position: float) -> Point | None:
        """The lowest point at which parameter k has this value, or None if the objective is undefined."""
        evaluator, is_held = self._evaluator, np.arange(last.theta.size) == k
        bounds = Bounds(*(np.where(is_held, position, limits) for limits in self._bounds))
        guesses = (last.theta + (position - last.theta[k]) * tangent, last.theta)
        points = [evaluator.evaluate(bounds.clip(theta), last.mode) for theta in guesses]
        points = [point for point in points if isfinite(evaluator.gradient(point).sum())]
        if not points:
            return None
        point = min(points, key=lambda each: each.value)
        if 1 < is_held.size <= MOST_DENSE:
            descent = Descent(evaluator, point, bounds, self._model)
            descent.run(LEVEL, 50 + 5 * is_held.size)
            point = descent.point
        return None if is_noise(evaluator, point, self._noise) else point
