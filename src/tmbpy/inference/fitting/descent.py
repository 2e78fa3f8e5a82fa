"""A trust-region quasi-Newton method with bounds.

The model is BFGS's, started from a measured Hessian, so it is in the parameters' own units from the start.
"""

from collections import deque
from collections.abc import Callable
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
#: How near a search goes to a bound on which the model is undefined, as a share of the way there.
HAIR = 1e-8


class Surface(Protocol):
    def evaluate(self, theta: np.ndarray, start: np.ndarray) -> Point: ...
    def gradient(self, point: Point) -> np.ndarray: ...
    def exact_hessian(self, x: np.ndarray) -> np.ndarray | None: ...


def rounding(value: float) -> float:
    """Changes of the objective below this may be noise."""
    return 1e-12 * abs(value) + 1e-13


def on_plateau(point: Point, gradient: np.ndarray, hessian: np.ndarray, noise: float = 0) -> np.ndarray:
    """The parameters that have all but stopped mattering, such as the logarithm of a variance near 0.

    To follow them further gains nothing, and leads to where the inner problem is too near singular to solve.
    """
    curvatures = np.abs(hessian.diagonal())
    negligible = max(3e-8, min(1000 * noise, 1e-4))
    is_level = (gradient**2 < negligible * curvatures) & (
        np.sqrt(curvatures) * typical_size(point.theta) < 170 * sqrt(negligible)
    )
    return is_level & bool(point.mode.size)


class Descent:
    """`point` only ever moves downhill, and always has a finite gradient."""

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
            free = self.bounds.free(point.theta, gradient) & ~on_plateau(point, gradient, model)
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
        inside = failed + HAIR * (theta - failed)
        below, above = ((failed == edge) & (inside != failed) for edge in (given.lower, given.upper))
        self.bounds = Bounds(
            np.where(below, inside, self.bounds.lower), np.where(above, inside, self.bounds.upper)
        )
        return bool((below | above).any())

    def _edges_hold(self, gradient: np.ndarray) -> bool:
        """Whether nothing is to be gained between a moved bound and the given one. If not, restores it."""
        theta, given, bounds = self.point.theta, self._given_bounds, self.bounds
        if bounds is given:
            return True
        edge = np.where(gradient > 0, given.lower, given.upper)
        gap = np.where(bounds.free(theta, gradient) | (gradient == 0), 0, theta - edge)
        if not (matters := gradient * gap > 1e-7).any():
            return True
        self.bounds = Bounds(
            np.where(matters, given.lower, bounds.lower), np.where(matters, given.upper, bounds.upper)
        )
        return False

    def move_to(self, theta: np.ndarray) -> bool:
        """Takes a step that the caller has chosen, if it does no harm."""
        trial, gain = self._try(self.bounds.clip(theta), 0)
        if gain >= 0:
            self.point = trial
        return gain >= 0

    def _try(self, theta: np.ndarray, promised: float) -> tuple[Point, float]:
        """The point, and by how much it is lower; NaN where the objective or its gradient is undefined."""
        surface, point = self.surface, self.point
        trial = surface.evaluate(theta, point.mode)
        gain, noise = point.value - trial.value, rounding(point.value)
        if trial.failure or (gain > -100 * noise and not isfinite(surface.gradient(trial).sum())):
            self._obstacles.append(trial)
            return trial, np.nan
        self._obstacles.append(None)
        if max(promised, abs(gain)) < 100 * noise:
            # Gradients still tell the difference where values no longer can.
            gain = float((surface.gradient(point) + surface.gradient(trial)) @ (point.theta - theta)) / 2
        return trial, gain

    def measure_model(self) -> None:
        point = self.point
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
