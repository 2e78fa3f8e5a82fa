"""Checks a point on or near a bound from inside, by the objective's values.

A model often reaches a limit on a bound, as Student's t does at 1 / df = 0. The chain rule then gives a
slope of 0 or NaN there, and just inside it rounding swamps the slope. So a slope counts only where values
bear it out.
"""

from math import isfinite

import numpy as np

from tmbpy.inference.fitting.tolerances import FAINT, LIKELY, LOWER, NO_GAIN, QUIET, SLIGHT, SURELY, rounding
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import TINY, typical_size
from tmbpy.objective.evaluator import Evaluator, Point

#: The share by which a change of the objective may differ from what its slopes predict.
AGREEMENT = 0.05
#: Each rung towards a bound is this much nearer. One has two thirds of the depth of any parabolic dip.
RUNG_RATIO, MOST_RUNGS = 4, 40
LEAP, WIDEST_GAP = 1e3, 1e13  # where a parameter's size is too short to matter, the first rung moves out
NEAR_SIZE, NEAR_DEVIATIONS = 1e-4, 0.03  # a search cannot tell so small a gap from none
INSIDE = (1e-3, 0.1)  # the shares of its size by which a start may leave a bound
SHORT_SIZE, SHORT_DEVIATIONS = 0.01, 0.02  # along a step this short, the trapezoid rule holds
HIDDEN_DIP = LOWER / 10  # the deepest that may go unseen
PRESSING = 100  # a slope this many times what the curvature takes from it will hold as far as the bound
NO_LIMIT = 10 * SLIGHT  # an objective that still promises this at the last rung has no limit on the bound
CLOSE = 100 * SLIGHT  # a rung that is higher than the point by more will not be chosen, and needs no check
NEIGHBOUR = 1.25  # the gap of the point against which a rung's slope is checked


def is_near(gaps: np.ndarray, theta: np.ndarray, model: np.ndarray) -> np.ndarray:
    """Whether gaps are small, by the parameters' sizes or by their deviations under a quadratic `model`."""
    return (gaps < NEAR_SIZE * typical_size(theta)) | (gaps * np.sqrt(model.diagonal()) < NEAR_DEVIATIONS)


def check_edges(
    evaluator: Evaluator, point: Point, bounds: Bounds, model: np.ndarray, among: np.ndarray, distrust: bool
) -> tuple[Point, Bounds]:
    """A better point from which to go on, or else `point` itself, and bounds within which slopes hold.

    With `distrust`, parameters leave their bounds even if their slopes hold, since their curvatures do not.
    """
    theta = point.theta
    gaps = np.minimum(theta - bounds.lower, bounds.upper - theta)
    for k in np.flatnonzero(is_near(gaps, theta, model) & ~bounds.pinned & among).tolist():
        edge = _Edge(evaluator, point, bounds, k)
        if distrust or not edge.slope_holds(model[k, k]):
            point, bounds = edge.approach(must_leave=distrust)
        else:
            bounds = edge.closed_up(model[k, k])
    return point, bounds


def inside_bounds(evaluator: Evaluator, point: Point, bounds: Bounds) -> Point:
    """A start a little inside the bounds, in place of one on them where the model has no value or slope."""
    theta = point.theta
    inwards = (theta == bounds.lower).astype(float) - (theta == bounds.upper)
    room = np.minimum(bounds.upper - bounds.lower, typical_size(theta))
    if inwards.any() and not np.isfinite(evaluator.gradient(point)).all():
        for share in INSIDE:
            other = evaluator.evaluate(theta + share * inwards * room, np.nan_to_num(point.mode))
            if np.isfinite(evaluator.gradient(other)).all():
                return other
    return point


class _Edge:
    """The objective along parameter k, by the gap from its nearer bound."""

    def __init__(self, evaluator: Evaluator, point: Point, bounds: Bounds, k: int) -> None:
        self._evaluator, self._point, self._bounds, self._k = evaluator, point, bounds, k
        lower, upper = bounds.lower[k], bounds.upper[k]
        self._inwards = 1 if point.theta[k] - lower <= upper - point.theta[k] else -1
        self._edge = lower if self._inwards > 0 else upper
        self._room = (upper - lower) / 2
        self._size = min(self._room, max(abs(self._edge), 1))

    def slope_holds(self, curvature: float) -> bool:
        """Whether one short step inwards rises, and by as much as the slopes say."""
        point, slope = self._point, self._slope(self._point)
        if not self._is_quiet(point):
            return False
        step = min(FAINT / (abs(slope) + TINY), SHORT_DEVIATIONS / curvature**0.5, SHORT_SIZE * self._size)
        inside = self._at(self._gap(point) + step)
        rise = inside.value - point.value
        # A false slope that leaves this misfit could hide a dip of misfit² / rise.
        is_shallow = self._misfit(point, inside) < (HIDDEN_DIP * abs(rise)) ** 0.5
        return rise > LIKELY * rounding(point.value) and is_shallow and self._agree(point, inside)

    def closed_up(self, curvature: float) -> Bounds:
        """With the bound at the point, if that presses on it across a gap too small for a step to show."""
        point = self._point
        if 0 < self._gain(point) < NO_GAIN and self._slope(point) > PRESSING * curvature * self._gap(point):
            return self._bounds.moved(self._k, self._inwards, point.theta[self._k])
        return self._bounds

    def approach(self, must_leave: bool) -> tuple[Point, Bounds]:
        point, bounds = self._point, self._bounds
        if not (rungs := self._rungs()):
            return point, bounds
        if np.ptp([rung.value for rung in rungs]) < LOWER and self._gap(rungs[0]) >= self._size:
            # The parameter does not matter, which only a point well inside can show.
            return self._at(self._size) if self._gap(point) < SHORT_SIZE * self._size else point, bounds
        nearest, lowest = rungs[-1], min(rungs, key=lambda rung: rung.value)
        if not (has_dip := lowest.value < nearest.value - LOWER):
            lowest = nearest
        if self._gap(point) >= self._gap(nearest) or self._gain(nearest) > NO_LIMIT:
            # The point's own value is sound, or else there is no limit on the bound to settle for.
            return lowest if lowest.value < point.value - LOWER else point, bounds
        slope = self._slope(point)
        is_held = self._gap(point) == 0 and (slope == 0 or (slope > 0 and self._agree(point, nearest)))
        is_lowest = not has_dip and point.value < nearest.value + LOWER
        if is_held and self._is_quiet(point) and is_lowest and not must_leave:
            return point, bounds
        return lowest, bounds.moved(self._k, self._inwards, nearest.theta[self._k])

    def _rungs(self) -> list[Point]:
        """Points ever nearer the bound, for as long as their values and slopes agree."""
        gap, rungs = self._size, list[Point]()
        while LEAP * gap < min(self._room, WIDEST_GAP) and self._needs_larger_steps(self._at(gap)):
            gap *= LEAP
        for _ in range(MOST_RUNGS):
            rung, gap = self._at(gap), gap / RUNG_RATIO
            if self._gap(rung) == 0:
                break
            is_close = rung.value < self._point.value + CLOSE
            if isfinite(self._slope(rung)) and (not is_close or self._is_sound(rung)):
                rungs.append(rung)
                is_spent = abs(self._gain(rung)) < NO_GAIN + LIKELY * SURELY * rounding(rung.value)
                if is_close and len(rungs) > 1 and is_spent:
                    break
            elif is_close and rungs:
                break
        return rungs

    def _needs_larger_steps(self, point: Point) -> bool:
        return SURELY * rounding(point.value) < abs(self._gain(point)) < SLIGHT

    def _is_sound(self, point: Point) -> bool:
        return self._is_quiet(point) and self._agree(point, self._at(NEIGHBOUR * self._gap(point)))

    def _is_quiet(self, point: Point) -> bool:
        return self._evaluator.noise(point) <= QUIET

    def _agree(self, near: Point, far: Point) -> bool:
        steepest = np.abs([self._slope(near), self._slope(far)]).max() * (self._gap(far) - self._gap(near))
        return bool(self._misfit(near, far) <= AGREEMENT * steepest + LIKELY * rounding(near.value))

    def _misfit(self, near: Point, far: Point) -> float:
        """Between the change of the objective and what the trapezoid rule makes of the slopes."""
        predicted = (self._slope(near) + self._slope(far)) / 2 * (self._gap(far) - self._gap(near))
        return abs(far.value - near.value - predicted)

    def _at(self, gap: float) -> Point:
        theta = self._point.theta.copy()
        theta[self._k] = self._edge + self._inwards * gap
        return self._evaluator.evaluate(self._bounds.clip(theta), self._point.mode)

    def _gap(self, point: Point) -> float:
        return float(abs(point.theta[self._k] - self._edge))

    def _slope(self, point: Point) -> float:
        """Inwards. NaN unless the whole gradient is finite."""
        gradient = self._evaluator.gradient(point)
        return float(self._inwards * gradient[self._k]) if np.isfinite(gradient).all() else np.nan

    def _gain(self, point: Point) -> float:
        """What the slope promises between the point and the bound."""
        return self._slope(point) * self._gap(point)
