"""A trust-region quasi-Newton method with bounds.

The model is BFGS's, started from a measured Hessian, so it is in the parameters' own units from the start.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, repeat
from math import isfinite, sqrt
from typing import Protocol

import numpy as np

from tmbpy.inference.fitting.spectrum import convex_model
from tmbpy.inference.fitting.step import TrustRegion, bounded_step, newton_step
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Point

#: The least eigenvalue of each measured model in turn, scaled to a unit diagonal. The first is cautious; a
#: search that needs more is likely to be in a long, narrow valley.
FLOORS = (1e-3, 1e-6, 1e-9, 1e-13)
#: Where the search gives up on an objective that falls without limit, before the arithmetic overflows.
HUGE = 1e60
#: How near a search goes to a bound on which the model is undefined, as a share of the way there. It takes
#: the first at which the objective is not lost in rounding.
HAIRS = (1e-8, 1e-6, 1e-4, 1e-2)
#: With more `Evaluator.noise` than this, differences of the gradient no longer give the curvature.
QUIET = 1e-8
#: After this many failed steps across 0, the search asks whether a parameter is bound to its sign.
STRIKES = 3


class Surface(Protocol):
    def evaluate(self, theta: np.ndarray, start: np.ndarray) -> Point: ...
    def gradient(self, point: Point) -> np.ndarray: ...
    def noise(self, point: Point) -> float: ...
    def exact_hessian(self, x: np.ndarray) -> np.ndarray | None: ...


def rounding(value: float) -> float:
    """Changes of the objective below this may be noise."""
    return 1e-12 * abs(value) + 1e-13


def on_plateau(point: Point, gradient: np.ndarray, hessian: np.ndarray, noise: float) -> np.ndarray:
    """The parameters that have all but stopped mattering, such as the logarithm of a variance near 0.

    To follow them further gains nothing, and leads to where the inner problem is too near singular to solve.
    """
    curvatures = np.abs(hessian.diagonal())
    negligible = max(3e-8, min(1000 * noise, 1e-2))
    is_level = (gradient**2 < negligible * curvatures) & (
        np.sqrt(curvatures) * typical_size(point.theta) < 170 * sqrt(negligible)
    )
    return is_level & bool(point.mode.size)


class Descent:
    """`run` only ever moves `point` downhill, and it always has a finite gradient."""

    def __init__(
        self,
        surface: Surface,
        point: Point,
        bounds: Bounds,
        model: np.ndarray | None = None,
        tick: Callable[..., None] = lambda **status: None,
    ) -> None:
        self.surface, self.point, self.bounds, self._tick = surface, point, bounds, tick
        self._given_bounds, self.iterations = bounds, 0
        #: For each parameter, its failed steps across 0. Minus infinity once 0 has been tested.
        self._strikes = np.zeros(point.theta.size)
        self._floors = chain(FLOORS, repeat(FLOORS[-1]))
        #: The last points tried. Those where the objective was defined are None.
        self._obstacles: deque[Point | None] = deque(maxlen=20)
        if model is None:
            self.measure_model()
        else:
            self.model = model

    @property
    def obstacle(self) -> Point | None:
        """A point lately tried where the objective was undefined."""
        return next(filter(None, reversed(self._obstacles)), None)

    def run(self, tolerance: float, max_iterations: int) -> None:
        """Ends within `tolerance` standard errors of the minimum, or when steps or iterations give out."""
        region, age, stalls = TrustRegion(self.point.theta), 0, 0
        # An exact Hessian is cheap enough to take more often.
        lifetime = min(2 * self.point.theta.size + 15, np.inf if self.point.mode.size else 40)
        while self.iterations < max_iterations and stalls < 4:
            point, model = self.point, self.model
            gradient = self.surface.gradient(point)
            # A descent goes ten times as far along a plateau as the verdict asks.
            free = self.bounds.free(point.theta, gradient) & ~on_plateau(
                point, gradient, model, self.surface.noise(point) / 10
            )
            newton = newton_step(model, gradient, free)
            if -(gradient @ newton) <= tolerance**2:
                if self._edges_hold(gradient):
                    return
                continue
            moved = self._proposal(gradient, free, newton, region.axes(model, newton))
            step = moved - point.theta
            slope, pushed = float(gradient @ step), model @ step
            promised = -slope - float(step @ pushed) / 2
            if not (0 < promised < HUGE and np.abs(moved).max() < HUGE):
                return
            self.iterations += 1
            trial, gain = self._try(moved, promised)
            stalls = stalls + 1 if promised < rounding(point.value) and not gain > promised / 4 else 0
            self._tick(objective=point.value)
            if not gain > 1e-4 * promised:
                if isfinite(gain):  # to the minimum of the parabola through both values and the slope
                    region.shrink(step, min(max(slope / (2 * (slope + gain)), 0.1), 0.5))
                elif not self._avoid_edges(moved):
                    region.shrink(step, 0.25)
                continue
            new_gradient = self.surface.gradient(trial)
            region.learn(step, gain / promised, gradient, new_gradient)
            self.point, age = trial, age + 1
            if age % lifetime == 0:
                self.measure_model()
            else:
                self.model = _updated(model, step, pushed, new_gradient - gradient)

    def _proposal(
        self, gradient: np.ndarray, free: np.ndarray, step: np.ndarray, axes: np.ndarray
    ) -> np.ndarray:
        """The next point to try, given Newton's step."""
        theta, bounds = self.point.theta, self.bounds
        target = theta + step
        if (np.abs(step) <= axes).all() and (bounds.clip(target) == target).all():
            return target
        least, most = bounds.lower - theta, bounds.upper - theta
        step = bounded_step(self.model, gradient, axes, free, least, most)
        return bounds.clip(
            np.select([step <= least, step >= most], [bounds.lower, bounds.upper], theta + step)
        )

    def _avoid_edges(self, failed: np.ndarray) -> bool:
        """Models are often undefined on a bound, as at a variance of 0. This moves it a hair inwards."""
        theta, given = self.point.theta, self._given_bounds
        on_edge = ((failed == given.lower) | (failed == given.upper)) & (failed != theta)
        if sum(self._keep_off(k, failed[k]) for k in np.flatnonzero(on_edge).tolist()):
            return True
        self._strikes += (crossing := theta * failed <= 0)
        return self.find_edges(crossing & (self._strikes >= STRIKES))

    def _keep_off(self, k: int, edge: float) -> bool:
        """Puts the bound of parameter k a hair inside `edge`, if there is a number between them."""
        point, theta = self.point, self.point.theta.copy()
        for hair in HAIRS:
            theta[k] = edge + hair * (point.theta[k] - edge)
            if not point.mode.size:
                break
            other = self.surface.evaluate(theta.copy(), point.mode)
            if not other.failure and self.surface.noise(other) <= QUIET:
                break
        self.bounds = self.bounds.moved(k, point.theta[k] - edge, theta[k])
        return bool(theta[k] != edge)

    def find_edges(self, suspects: np.ndarray) -> bool:
        """Bounds by 0 those `suspects` for which the model is undefined beyond it, such as variances."""
        theta, before = self.point.theta, self._given_bounds
        suspects = suspects & (self._strikes >= 0) & (before.lower < 0) & (before.upper > 0) & (theta != 0)
        self._strikes[suspects] = -np.inf
        for k in np.flatnonzero(suspects).tolist():
            if self._is_edge(k):
                found = self.bounds.found | {k}
                self._given_bounds = replace(self._given_bounds.moved(k, theta[k], 0), found=found)
                self.bounds = replace(self.bounds, found=found)
                self._keep_off(k, 0)
        return self._given_bounds is not before

    def _is_edge(self, k: int) -> bool:
        """A model may be undefined at 0 alone, so this looks as far beyond it as the point is before it."""
        theta = self.point.theta.copy()
        theta[k] *= -1
        return self.surface.evaluate(theta, self.point.mode).failure == "not finite"

    def _edges_hold(self, gradient: np.ndarray) -> bool:
        """Whether nothing is to be gained between a moved bound and the given one. If not, restores it."""
        theta, given, bounds = self.point.theta, self._given_bounds, self.bounds
        if bounds is given:
            return True
        edge = np.where(gradient > 0, given.lower, given.upper)
        gap = np.where(bounds.free(theta, gradient) | (gradient == 0), 0, theta - edge)
        # An edge that was found may have moved since, with the other parameters.
        gone = [k for k in given.found if gap[k] and not self._is_edge(k)]
        for k in gone:
            given = replace(given.moved(k, theta[k], -np.sign(theta[k]) * np.inf), found=given.found - {k})
        matters = gradient * gap > 1e-7
        matters[gone] = True
        if not matters.any():
            return True
        lower, upper = (
            np.where(matters, given.lower, bounds.lower),
            np.where(matters, given.upper, bounds.upper),
        )
        self._given_bounds, self.bounds = given, Bounds(lower, upper, found=given.found)
        return False

    def restart(self, point: Point, bounds: Bounds) -> None:
        """Goes on from a point that may be higher, since rounding can make a value too low."""
        self.point, self.bounds, self._given_bounds = point, bounds, bounds
        self.measure_model()

    def move_to(self, theta: np.ndarray) -> bool:
        """Takes a step that the caller has chosen, if it does no harm."""
        trial, gain = self._try(self.bounds.clip(theta), 0)
        if gain >= 0:
            self.point = trial
        return gain >= 0

    def _try(self, theta: np.ndarray, promised: float) -> tuple[Point, float]:
        """The point, and by how much it is lower; NaN where that is undefined, or may be rounding alone."""
        surface, point = self.surface, self.point
        trial = surface.evaluate(theta, point.mode)
        gain, noise = point.value - trial.value, rounding(point.value)
        if trial.failure or (gain > -100 * noise and not isfinite(surface.gradient(trial).sum())):
            self._obstacles.append(trial)
            return trial, np.nan
        self._obstacles.append(None)
        if gain > 0 and surface.noise(trial) > max(QUIET, 10 * surface.noise(point), gain / 1000):
            return trial, np.nan
        if max(promised, abs(gain)) < 100 * noise:
            # Gradients still tell the difference where values no longer can.
            gain = float((surface.gradient(point) + surface.gradient(trial)) @ (point.theta - theta)) / 2
        return trial, gain

    def measure_model(self) -> None:
        point = self.point
        self.surface.noise(point)  # while that needs no second solution of the inner problem
        hessian = None if point.mode.size else self.surface.exact_hessian(point.theta)
        if hessian is None or not np.isfinite(hessian).all():
            hessian = np.array([self._hessian_row(k) for k in range(point.theta.size)], ndmin=2)
        hessian = hessian.reshape(point.theta.size, point.theta.size)
        self.model = convex_model((hessian + hessian.T) / 2, point.theta, next(self._floors))

    def _hessian_row(self, k: int) -> np.ndarray:
        """A rough forward difference, or zeros if there is none."""
        surface, point = self.surface, self.point
        gradient = surface.gradient(point)
        step = min(1e-4 * max(abs(point.theta[k]), 1), 0.1 / (abs(gradient[k]) + 1e-300))
        step = max(step, 1e-10 * abs(point.theta[k])) * (
            1 if point.theta[k] + step < self.bounds.upper[k] else -1
        )
        for _ in range(6):
            theta = point.theta.copy()
            theta[k] += step
            row = (surface.gradient(surface.evaluate(theta, point.mode)) - gradient) / step
            self._tick(objective=point.value)
            if isfinite(row.sum()) and abs(row[k]) * step**2 < 1 + 1e-6 * abs(point.value):
                return row
            step /= -100
        return np.zeros(gradient.size)


def _updated(model: np.ndarray, step: np.ndarray, pushed: np.ndarray, change: np.ndarray) -> np.ndarray:
    """BFGS's update for a `step` that changed the gradient by `change`, where the model expected `pushed`."""
    expected, found = float(step @ pushed), float(step @ change)
    if not expected > 0:
        return model
    if found < 0.2 * expected:
        # Powell's damping keeps the model convex.
        weight = 0.8 * expected / (expected - found)
        change, found = weight * change + (1 - weight) * pushed, 0.2 * expected
    # A surprise in one direction is partly a sign of the same in all, as when a variance has changed.
    size = sqrt(found / expected)
    updated = size * (model - pushed[:, None] * (pushed / expected)) + change[:, None] * (change / found)
    return updated if (updated.diagonal() > 0).all() else model
