"""Minimising while ψ = weightsᵀθ is held: one parameter, the pivot, gives way to keep it so."""

from dataclasses import dataclass, replace

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.inference.fitting.descent import Descent
from tmbpy.inference.fitting.edges import check_edges
from tmbpy.inference.fitting.tolerances import SLIGHT
from tmbpy.inference.fitting.walk import Walk
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import TINY, typical_size
from tmbpy.objective.evaluator import Evaluator, Point

#: How near each constrained fit comes to its minimum, in standard errors.
TOLERANCE = 1e-4
ITERATIONS, ITERATIONS_EACH = 200, 10  # fewer than a fit's, since each starts near its minimum
FLAT_SIZE = 0.3  # a parameter whose own size is fewer standard errors than this hardly matters
UPHILL = 10 * SLIGHT  # a slope that promises such a rise shows that the data do not want a variance back
NO_ROOM, AMPLE_ROOM = 1e-12, 100  # in standard errors: beyond these, room makes no pivot better or worse
ROUNDED = 1e-14  # the share by which rounding alone may put a pivot beyond its bound


@dataclass(frozen=True)
class Constraint:
    weights: np.ndarray
    bounds: Bounds
    #: Each parameter's standard deviation, given the others.
    scales: np.ndarray
    #: Which parameters are on a plateau at the estimate, and the estimate with those moved off it.
    dormant: np.ndarray
    off_plateau: np.ndarray
    #: The model's starting values.
    start: np.ndarray

    def furthest(self, sign: int) -> float:
        """How far the bounds let ψ go, upwards or downwards."""
        corner = np.where(sign * self.weights > 0, self.bounds.upper, self.bounds.lower)
        used = self.weights != 0
        return float(self.weights[used] @ corner[used])

    def nearest(self, theta: np.ndarray, position: float) -> np.ndarray:
        """A point near `theta`, within the bounds, where ψ is `position`."""
        theta = self.bounds.clip(theta)
        for _ in np.flatnonzero(self.weights):
            gap = position - self.weights @ theta
            push = self.weights * self.scales**2 * self.bounds.free(theta, -gap * self.weights)
            if not (gap and push.any()):
                break
            theta = self.bounds.clip(target := theta + gap * push / (self.weights @ push))
            if (theta == target).all():
                break
        return theta

    def slope(self, evaluator: Evaluator, point: Point) -> float:
        """The derivative of the profile, at a constrained minimum."""
        pivot = self._pivot(point.theta)
        return float(evaluator.gradient(point)[pivot] / self.weights[pivot])

    def minimise(
        self, evaluator: Evaluator, point: Point, model: np.ndarray | None
    ) -> tuple[Point, np.ndarray]:
        """The constrained minimum from `point`, and the quasi-Newton model there for steps that keep ψ."""
        point, model = self._descend(evaluator, point, model)
        within, left_free = self, self.weights == 0
        for _ in range(2 * point.theta.size):
            lower, bounds = check_edges(evaluator, point, within.bounds, model, left_free, distrust=False)
            if lower is point:
                lower = self._off_plateaus(evaluator, point, model)
            if lower is point or not np.isfinite(evaluator.gradient(lower)).all():
                break
            within = replace(self, bounds=bounds)
            point, model = within._descend(evaluator, lower, None)
        return point, model

    def is_level(self, point: Point, model: np.ndarray) -> np.ndarray:
        """The parameters left free that are on a plateau, here or at the estimate."""
        is_flat = np.sqrt(model.diagonal()) * typical_size(point.theta) < FLAT_SIZE
        return (is_flat | self.dormant) & (self.weights == 0) & ~self.bounds.pinned

    def _off_plateaus(self, evaluator: Evaluator, point: Point, model: np.ndarray) -> Point:
        """A variance at zero has no slope, so no descent notices when the data come to want it back."""
        theta, bounds = point.theta, self.bounds
        steps = self.is_level(point, model) * (self.off_plateau - theta)
        steps[evaluator.gradient(point) * steps > UPHILL] = 0
        walk = Walk(evaluator, point, bounds)
        for k in np.flatnonzero(steps).tolist():
            step = np.eye(1, theta.size, k)[0] * steps[k]
            if walk.rise(step)[0] > SLIGHT:
                walk.slightly_higher(step)
        return walk.lowest

    def _descend(
        self, evaluator: Evaluator, point: Point, model: np.ndarray | None
    ) -> tuple[Point, np.ndarray]:
        for _ in range(2 * np.count_nonzero(self.weights)):
            surface = _Pivoted(evaluator, self, point.theta, pivot := self._pivot(point.theta))
            if model is not None:
                model = surface.moves.T @ model @ surface.moves
                model[pivot, pivot] = 1  # any curvature will do where there is no slope
            descent = Descent(surface, point, self.bounds, model)
            descent.run(TOLERANCE, ITERATIONS + ITERATIONS_EACH * point.theta.size)
            point, model = descent.point, descent.model
            model[pivot] = model[:, pivot] = TINY  # which leaves what the next pivot needs
            # A pivot that has run into a bound of its own hands over to another.
            if not surface.met_bound or self._pivot(point.theta) == pivot:
                break
        assert model is not None
        return point, model

    def _pivot(self, theta: np.ndarray) -> int:
        """The parameter with the most room to change ψ."""
        room = np.minimum(theta - self.bounds.lower, self.bounds.upper - theta) / self.scales
        return int(np.argmax(np.abs(self.weights) * self.scales * np.clip(room, NO_ROOM, AMPLE_ROOM)))


class _Pivoted:
    """The objective where the pivot follows the others, so that ψ is as at `theta`. Its own slope is 0."""

    def __init__(self, evaluator: Evaluator, constraint: Constraint, theta: np.ndarray, pivot: int) -> None:
        self._evaluator, self._bounds = evaluator, constraint.bounds
        self._pivot, self.met_bound = pivot, False
        #: How all parameters move with each one.
        self.moves = np.eye(theta.size)
        self.moves[pivot] -= constraint.weights / constraint.weights[pivot]
        self._offset = theta - self.moves @ theta

    def evaluate(self, theta: np.ndarray, start: np.ndarray, slack: float = 0) -> Point:
        inside = self._bounds.clip(theta := self._offset + self.moves @ theta)
        if abs(inside[self._pivot] - theta[self._pivot]) > ROUNDED * abs(inside[self._pivot]):
            self.met_bound = True
            return Point(theta, np.nan, start, ModelError("out of bounds"))
        return self._evaluator.evaluate(inside, start, slack)

    def gradient(self, point: Point) -> np.ndarray:
        return self._evaluator.gradient(point) @ self.moves

    def noise(self, point: Point) -> float:
        return self._evaluator.noise(point)

    def exact_hessian(self, x: np.ndarray) -> np.ndarray:
        return self.moves.T @ self._evaluator.exact_hessian(x) @ self.moves
