"""Minimising while ψ = weightsᵀθ is held: one parameter, the pivot, gives way to keep it so."""

from dataclasses import dataclass

import numpy as np

from tmbpy.inference.descent import Bounds, Descent
from tmbpy.objective.evaluator import Evaluator, Point

#: How near each constrained fit comes to its minimum, in standard errors.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Constraint:
    weights: np.ndarray
    bounds: Bounds
    #: Each parameter's standard deviation, given the others.
    scales: np.ndarray

    def furthest(self, sign: int) -> float:
        """How far the bounds let ψ go, upwards or downwards."""
        corner, used = (
            np.where(sign * self.weights > 0, self.bounds.upper, self.bounds.lower),
            self.weights != 0,
        )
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

    def minimise(self, evaluator: Evaluator, point: Point, model: np.ndarray) -> tuple[Point, np.ndarray]:
        """The constrained minimum from `point`, and the quasi-Newton model there."""
        for _ in range(2 * np.count_nonzero(self.weights)):
            surface = _Pivoted(evaluator, self, self._pivot(point.theta))
            start, pivot = surface.wrap(point), surface.pivot
            lower, upper = self.bounds.lower.copy(), self.bounds.upper.copy()
            lower[pivot] = upper[pivot] = start.theta[pivot]
            descent = Descent(
                surface, start, Bounds(lower, upper), surface.to_theta.T @ model @ surface.to_theta
            )
            descent.run(TOLERANCE, 200 + 10 * point.theta.size)
            point, model = surface.unwrap(descent.point), surface.to_phi.T @ descent.model @ surface.to_phi
            # A pivot that has run into a bound of its own hands over to another.
            if not surface.met_bound or self._pivot(point.theta) == pivot:
                break
        return point, model

    def _pivot(self, theta: np.ndarray) -> int:
        """The parameter with the most room to change ψ."""
        room = np.minimum(theta - self.bounds.lower, self.bounds.upper - theta) / self.scales
        return int(np.argmax(np.abs(self.weights) * self.scales * np.clip(room, 1e-12, 100)))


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
        if abs(inside[self.pivot] - original[self.pivot]) > 1e-14 * abs(inside[self.pivot]):
            self.met_bound = True
            return self.wrap(Point(original, np.nan, start, "out of bounds"), theta)
        return self.wrap(self._evaluator.evaluate(inside, start), theta)

    def gradient(self, point: Point) -> np.ndarray:
        return self._evaluator.gradient(self.unwrap(point)) @ self.to_theta

    def exact_hessian(self, x: np.ndarray) -> None:
        return None
