"""Finds where a flat prior leaves no posterior: the objective levels off along a parameter, for ever.

Many posteriors have such a plateau, so far below their peak that no chain goes there. Those are let be.
"""

from functools import cached_property
from itertools import pairwise
from math import inf, isfinite, log

import numpy as np

from tmbpy.errors import ModelError, model_error
from tmbpy.inference.fitting.descent import Descent
from tmbpy.inference.fitting.walk import is_noise
from tmbpy.inference.sampling.posterior import MOST_DENSE, Posterior
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Point
from tmbpy.objective.layout import listed

#: A chain climbs a rise of this height about once in 150 independent draws, and from a plateau it does not
#: return. A higher one is left to the check of the draws.
REACH = 5.0
STRIDE = np.sqrt(4 * REACH)  # in standard errors: a normal rises by twice `REACH`, which leaves a margin
#: A walk doubles its distance this often, which shows a normal prior 100,000 times as wide as its first step.
DOUBLINGS = 16
#: The most that a level objective changes as the distance doubles.
LEVEL = 0.01
#: An objective that is uncertain by more than this has lost its digits.
ROUNDING = 1e-5
#: A log or a logit does not lose its arithmetic nearer to 0 than this. A wall there is the model's own.
LEAST_OVERFLOW = 5.0
#: A draw has strayed beyond this many standard errors. The few that have gone furthest are looked into.
STRAYED, MOST_STRAYS = 30, 3
#: Beyond a level stretch, this many short steps show whether the objective follows its slope.
PROBES = 3
#: Up to this many fixed effects, each point of a profile can afford to measure its own curvature.
FEW = 10
ITERATIONS, ITERATIONS_EACH = 50, 5  # a point of such a profile need only be within `LEVEL`
HALVINGS = 6  # which find a wall to about a hundredth of its distance
PROBE_REACH, MISFIT = 0.1, 0.25  # probes span this share of a step, and slopes may miss this of their rise
LAST_DIGITS = 1e-10  # over this share of the parameters, a smooth objective is a straight line
LARGEST_ERROR = 1 / 3  # as a share of a parameter's size, so that a vast error hides no stray


@np.errstate(all="ignore")  # it goes as far as the arithmetic does
def require_proper(posterior: Posterior) -> None:
    """Follows the profile of each fixed effect from the peak, in each direction that has no bound."""
    found = []
    if peak := posterior.peak:
        walker = _Walker(posterior, peak)
        sides = [(k, sign) for k in range(peak.theta.size) for sign in (-1, 1)]
        found = [side for side in sides if not walker.rises_as_normal(*side) and walker.levels_off(*side)]
    _refuse(posterior, found or _lost_in_rounding(posterior), "a chain would run away")


def _lost_in_rounding(posterior: Posterior) -> list[tuple[int, int]]:
    """A search may cross a plateau into a pit of rounding, so this follows the profile from the start."""
    obj, evaluator = posterior.obj, posterior.evaluator
    if (end := posterior.lowest) is None:
        return []
    nearby = [
        evaluator.evaluate(end.theta * (1 - LAST_DIGITS * j), end.mode).value for j in range(3 * PROBES)
    ]
    is_at_peak = posterior.peak is not None and not np.abs(np.diff(nearby, 2)).max() > ROUNDING
    if is_at_peak or not (lost := np.flatnonzero(np.abs(end.theta) > LEAST_OVERFLOW).tolist()):
        return []
    start = evaluator.evaluate(posterior.bounds.clip(obj.par), obj.first_mode)
    if not isfinite(evaluator.gradient(start).sum()):
        return []
    sides = [(k, 1 if end.theta[k] > 0 else -1) for k in lost[:MOST_STRAYS]]
    return [side for side in sides if _Walker(posterior, start).levels_off(*side)]


@np.errstate(all="ignore")
def require_no_strays(posterior: Posterior, thetas: np.ndarray) -> None:
    """Looks on from the furthest draws of the fixed effects, which are the rows of `thetas`."""
    fixed, random = posterior.obj.recordings.fixed, posterior.obj.recordings.random
    centre = posterior.peak.theta if posterior.peak else posterior.start[fixed]
    distances = np.abs(thetas - centre) / np.fmin(posterior.errors, LARGEST_ERROR * typical_size(centre))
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
        theta = self._origin.theta + sign * STRIDE * root @ along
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
        step = typical_size(last.theta)[k]
        if last is self._posterior.peak:
            step = np.fmin(2 * self._posterior.errors[k], step)
        for distance in step * 2.0 ** np.arange(DOUBLINGS + 1):
            if (point := self._profile(last, tangent, k, start + sign * distance)) is None:
                return self._is_level_to_overflow(last, tangent, k, start + sign * distance)
            if point.value > lowest + REACH:
                return False
            tangent = (point.theta - last.theta) / (point.theta[k] - last.theta[k])
            last, lowest, change = point, min(lowest, point.value), point.value - last.value
        return abs(change) < LEVEL and not self._narrows(last, k)

    def _narrows(self, far: Point, k: int) -> bool:
        """Whether the other parameters are so much more confined there that a level profile holds no mass.

        That is so of effects that are not declared random, where their scale is large.
        """
        if far.mode.size or far.theta.size > MOST_DENSE:
            return False
        sizes, others = typical_size(self._origin.theta), np.arange(far.theta.size) != k

        def log_confinement(point: Point) -> float:
            hessian = self._evaluator.exact_hessian(point.theta) * np.outer(sizes, sizes)
            if not np.isfinite(hessian := hessian[np.ix_(others, others)]).all():
                return np.nan
            return float(np.log1p(np.abs(np.linalg.eigvalsh(hessian))).sum()) / 2

        return log_confinement(far) - log_confinement(self._origin) > REACH + DOUBLINGS * log(2)

    def _is_level_to_overflow(self, last: Point, tangent: np.ndarray, k: int, wall: float) -> bool:
        """The objective is undefined at `wall`. A mere want of digits is no end to the posterior."""
        sign = np.sign(wall - last.theta[k])
        for _ in range(HALVINGS):
            middle = (last.theta[k] + wall) / 2
            point = self._profile(last, tangent, k, middle)
            last, wall = (last, middle) if point is None else (point, wall)
        position, slope = last.theta[k], self._evaluator.gradient(last)[k]
        is_level = abs(slope * position) < LEVEL and last.value < self._origin.value + REACH
        if not (is_level and sign * position > LEAST_OVERFLOW) or self._narrows(last, k):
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
            descent.run(LEVEL, ITERATIONS + ITERATIONS_EACH * is_held.size)
            point = descent.point
        return None if is_noise(evaluator, point, self._noise) or self._is_rounding(last, point, k) else point

    def _is_rounding(self, last: Point, point: Point, k: int) -> bool:
        """Whether a plateau ends in lost digits, as that of lgamma(y + size) - lgamma(size) does.

        They make stairs and teeth, each smooth in the small, on which the objective ignores its slope.
        """
        evaluator, position = self._evaluator, point.theta[k]
        if abs(position) < LEAST_OVERFLOW or not abs(evaluator.gradient(last)[k] * last.theta[k]) < LEVEL:
            return False
        step = np.eye(1, point.theta.size, k)[0] * (last.theta[k] - position) * PROBE_REACH / PROBES
        probes = [point]
        probes += [evaluator.evaluate(point.theta + (j + 1) * step, point.mode) for j in range(PROBES)]
        changes = np.diff([each.value for each in probes])
        expected = [(evaluator.gradient(a) + evaluator.gradient(b)) @ step / 2 for a, b in pairwise(probes)]
        return bool(np.abs(changes - expected).sum() > MISFIT * np.abs(changes).sum() + ROUNDING)
