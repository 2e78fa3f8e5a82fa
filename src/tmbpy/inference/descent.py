"""A trust-region quasi-Newton method with bounds.

The model is BFGS's, started from a measured Hessian, so it is in the parameters' own units from the first
step. The region is an ellipsoid whose axes follow the curvature. No axis is much longer than the parameter's
own size, or one that the data say little about could leap onto a plateau from which there is no way back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite, sqrt
from typing import Protocol

import numpy as np

from tmbpy.inference.spectrum import convex_model
from tmbpy.inference.step import boxed_step
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Point

#: The least eigenvalue of a measured model, scaled to a unit diagonal.
FLOOR = 1e-3
#: Where the search gives up on an objective that falls without limit, before the arithmetic overflows.
HUGE = 1e60


class Surface(Protocol):
    def evaluate(self, theta: np.ndarray, start: np.ndarray) -> Point: ...
    def gradient(self, point: Point) -> np.ndarray: ...
    def exact_hessian(self, x: np.ndarray) -> np.ndarray | None: ...


@dataclass(frozen=True)
class Bounds:
    lower: np.ndarray
    upper: np.ndarray

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(theta, self.lower), self.upper)

    def free(self, theta: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The parameters that no bound is holding back."""
        return ((theta > self.lower) | (gradient < 0)) & ((theta < self.upper) | (gradient > 0))


def rounding(value: float) -> float:
    """Changes of the objective below this may be noise."""
    return 1e-12 * abs(value) + 1e-13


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
        self.iterations = 0
        #: The last point tried, if the objective was undefined there.
        self.obstacle: Point | None = None
        if model is None:
            self.measure_model()
        else:
            self.model = model

    def run(self, tolerance: float, max_iterations: int) -> None:
        """Ends within `tolerance` standard errors of the minimum, or when steps or iterations give out."""
        surface, bounds = self.surface, self.bounds
        reach = typical_size(self.point.theta)
        radius, age, stalls = np.inf, 0, 0
        while self.iterations < max_iterations and stalls < 4:
            point, model = self.point, self.model
            theta, gradient = point.theta, surface.gradient(point)
            free = bounds.free(theta, gradient)
            step = _newton_step(model, gradient, free)
            if -(gradient @ step) <= tolerance**2:
                return
            lengths = np.sqrt(model.diagonal())
            if radius == np.inf:
                full_radius = radius = max(float(np.linalg.norm(step * lengths)), 1.0)
            axes = np.minimum(radius / lengths, min(radius / full_radius, 1) * reach)
            moved = bounds.clip(target := theta + step)
            if not (np.square(step / axes).sum() <= 1 and (moved == target).all()):
                step = boxed_step(model, gradient, axes, free, bounds.lower - theta, bounds.upper - theta)
                moved = np.where(step >= bounds.upper - theta, bounds.upper, theta + step)
                moved = bounds.clip(np.where(step <= bounds.lower - theta, bounds.lower, moved))
            step = moved - theta
            slope, pushed = float(gradient @ step), model @ step
            promised, used = -slope - float(step @ pushed) / 2, sqrt(np.square(step / axes).sum())
            if not (0 < promised < HUGE and np.abs(moved).max() < HUGE):
                return
            self.iterations += 1
            trial, gain = self._try(moved, promised)
            stalls = stalls + 1 if promised < rounding(point.value) and not gain > promised / 4 else 0
            self._tick(objective=point.value)
            if not gain > 1e-4 * promised:
                # The minimum of the parabola through the two values and the slope.
                shrink = min(max(slope / (2 * (slope + gain)), 0.1), 0.5) if isfinite(gain) else 0.25
                radius = min(radius, full_radius * 4) * min(used, 1) * shrink
                continue
            if gain > 0.6 * promised and used > 0.8:
                radius *= 2
            elif gain < 0.15 * promised:
                radius *= 0.5 * min(used, 1)
            self.point, age = trial, age + 1
            new_gradient = surface.gradient(trial)
            # A parameter may go further next time if it went as far as it could, and is still pulled as hard.
            eager = (np.abs(step) > 0.3 * reach) & (
                new_gradient * step < 0.6 * np.minimum(gradient * step, 0)
            )
            reach = np.maximum(np.where(eager, 3 * reach, reach), np.abs(moved))
            if age > 2 * theta.size + 15:
                self.measure_model()
                age = 0
            else:
                self.model = _updated(model, step, pushed, new_gradient - gradient)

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
            self.obstacle = trial
            return trial, np.nan
        self.obstacle = None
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
        self.model = convex_model((hessian + hessian.T) / 2, point.theta, FLOOR)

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


def _newton_step(model: np.ndarray, gradient: np.ndarray, free: np.ndarray) -> np.ndarray:
    step = np.zeros(gradient.size)
    if not free.all():
        step[free] = _newton_step(model[free][:, free], gradient[free], free[free])
        return step
    scales = model.diagonal() ** -0.5
    scaled = model * scales * scales[:, None]
    scaled.flat[:: gradient.size + 1] += 1e-13
    return -scales * np.linalg.solve(scaled, scales * gradient)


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
