"""Minimising while ψ = weightsᵀθ is held: one parameter, the pivot, gives way to keep it so."""

from dataclasses import dataclass, replace

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.inference.fitting.descent import Descent
from tmbpy.inference.fitting.edges import check_edges
from tmbpy.inference.fitting.tolerances import SLIGHT
from tmbpy.inference.fitting.walk import Walk
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size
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
        """The constrained minimum from `point`, and the quasi-Newton model there."""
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
            surface = _Pivoted(evaluator, self, self._pivot(point.theta))
            start, pivot = surface.wrap(point), surface.pivot
            lower, upper = self.bounds.lower.copy(), self.bounds.upper.copy()
            lower[pivot] = upper[pivot] = start.theta[pivot]
            pivoted = None if model is None else surface.to_theta.T @ model @ surface.to_theta
            descent = Descent(surface, start, Bounds(lower, upper), pivoted)
            descent.run(TOLERANCE, ITERATIONS + ITERATIONS_EACH * point.theta.size)
            point, model = surface.unwrap(descent.point), surface.to_phi.T @ descent.model @ surface.to_phi
            # A pivot that has run into a bound of its own hands over to another.
            if not surface.met_bound or self._pivot(point.theta) == pivot:
                break
        assert model is not None
        return point, model

    def _pivot(self, theta: np.ndarray) -> int:
        """The parameter with the most room to change ψ."""
        room = np.minimum(theta - self.bounds.lower, self.bounds.upper - theta) / self.scales
        return int(np.argmax(np.abs(self.weights) * self.scales * np.clip(room, NO_ROOM, AMPLE_ROOM)))


@dataclass(eq=False, slots=True)
class _PivotedPoint(Point):
    original: Point | None = None


class _Pivoted:
    """The objective as a function of φ, which is θ with ψ in the pivot's place."""

    def __init__(self, evaluator: Evaluator, constraint: Constraint, pivot: int) -> None:
        self._evaluator, self._bounds, weights = evaluator, constraint.bounds, constraint.weights
        self.pivot, self.met_bound = pivot, False
        self.to_phi, self.to_theta = np.eye(weights.size), np.eye(weights.size)
        self.to_phi[pivot], self.to_theta[pivot] = weights, -weights / weights[pivot]
        self.to_theta[pivot, pivot] = 1 / weights[pivot]

    def wrap(self, point: Point, phi: np.ndarray | None = None) -> Point:
        phi = self.to_phi @ point.theta if phi is None else phi
        return _PivotedPoint(phi, point.value, point.mode, point.failure, original=point)

    def unwrap(self, point: Point) -> Point:
        assert isinstance(point, _PivotedPoint) and point.original
        return point.original

    def evaluate(self, theta: np.ndarray, start: np.ndarray) -> Point:
        inside = self._bounds.clip(original := self.to_theta @ theta)
        if abs(inside[self.pivot] - original[self.pivot]) > ROUNDED * abs(inside[self.pivot]):
            self.met_bound = True
            return self.wrap(Point(original, np.nan, start, ModelError("out of bounds")), theta)
        return self.wrap(self._evaluator.evaluate(inside, start), theta)

    def gradient(self, point: Point) -> np.ndarray:
        return self._evaluator.gradient(self.unwrap(point)) @ self.to_theta

    def noise(self, point: Point) -> float:
        return self._evaluator.noise(self.unwrap(point))

    def exact_hessian(self, x: np.ndarray) -> None:
        return None
