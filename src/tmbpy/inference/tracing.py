"""Follows one side of a likelihood profile: the least objective at each value of ψ = weightsᵀθ."""

from dataclasses import dataclass, field, replace
from math import inf, isfinite, nan, sqrt

import numpy as np

from tmbpy.inference.descent import Bounds, Descent
from tmbpy.objective import Objective
from tmbpy.objective.evaluator import Evaluator, Point

#: How near each constrained fit comes to its minimum, in standard errors.
TOLERANCE = 1e-4
#: A rise of the objective below this is none.
LEVEL = 1e-6
MOST_FITS = 200


@dataclass(frozen=True)
class Node:
    """A point of the profile. In `phi`, ψ stands in for the pivot, the parameter that it replaces."""

    phi: np.ndarray
    position: float
    value: float
    #: The exact derivative of the profile.
    slope: float


@dataclass(frozen=True)
class Side:
    """What is known of one side, from the estimate outwards."""

    weights: np.ndarray
    pivot: int
    sign: int
    #: In the coordinates of `Node.phi`, as are the next two.
    bounds: Bounds
    #: The quasi-Newton model at the last node.
    model: np.ndarray
    #: How φ is expected to move with ψ.
    tangent: np.ndarray
    #: The bounds of the pivot itself, which those of φ cannot express.
    pivot_bounds: tuple[float, float]
    #: The random effects at the last node.
    mode: np.ndarray
    #: The standard error of ψ, or a first step if that is shorter.
    scale: float
    nodes: tuple[Node, ...] = ()
    #: Where an interval ends if the profile never rises enough: infinity, a bound, or the edge of the domain.
    limit: float | None = None

    def root(self, node: Node) -> float:
        """The root of twice the rise, which counts standard errors where the profile is a parabola."""
        return sqrt(2 * max(node.value - self.nodes[0].value, 0))


@dataclass(eq=False, slots=True)
class _PivotedPoint(Point):
    original: Point | None = field(default=None)


class _Pivoted:
    """The objective as a function of φ."""

    def __init__(self, evaluator: Evaluator, side: Side) -> None:
        self._evaluator, self._side = evaluator, side
        self._pivot_row = pivot_row(side.weights, side.pivot)

    def evaluate(self, theta: np.ndarray, start: np.ndarray) -> Point:
        original = theta.copy()
        original[self._side.pivot] = pivot = self._pivot_row @ theta
        if not self._side.pivot_bounds[0] <= pivot <= self._side.pivot_bounds[1]:
            return _PivotedPoint(theta, nan, start, "out of bounds", gradient=np.full(theta.size, nan))
        point = self._evaluator.evaluate(original, start)
        return _PivotedPoint(theta, point.value, point.mode, point.failure, original=point)

    def gradient(self, point: Point) -> np.ndarray:
        if point.gradient is None:
            assert isinstance(point, _PivotedPoint) and point.original
            gradient, pivot = self._evaluator.gradient(point.original), self._side.pivot
            point.gradient = gradient + gradient[pivot] * self._pivot_row
            point.gradient[pivot] = gradient[pivot] * self._pivot_row[pivot]
        return point.gradient

    def exact_hessian(self, x: np.ndarray) -> None:
        return None


def pivot_row(weights: np.ndarray, pivot: int) -> np.ndarray:
    """The pivot as a linear function of φ."""
    row = -weights / weights[pivot]
    row[pivot] = 1 / weights[pivot]
    return row


def advance(evaluator: Evaluator, side: Side, position: float) -> Side | None:
    """The side with one more node, or None if the objective is undefined there."""
    surface, last = _Pivoted(evaluator, side), side.nodes[-1]
    lower, upper = side.bounds.lower.copy(), side.bounds.upper.copy()
    lower[side.pivot] = upper[side.pivot] = position
    bounds = Bounds(lower, upper)
    point = surface.evaluate(bounds.clip(last.phi + (position - last.position) * side.tangent), side.mode)
    if point.failure or point.value > last.value + 10:
        # The prediction is poor, so see whether leaving the others where they were is better.
        unmoved = surface.evaluate(bounds.clip(last.phi), side.mode)
        point = unmoved if point.failure or unmoved.value < point.value else point
    if not isfinite(surface.gradient(point).sum()):
        return None
    descent = Descent(surface, point, bounds, side.model)
    descent.run(TOLERANCE, 1000)
    point = descent.point
    node = Node(point.theta, position, point.value, float(surface.gradient(point)[side.pivot]))
    tangent = (node.phi - last.phi) / (position - last.position)
    return replace(side, nodes=(*side.nodes, node), model=descent.model, tangent=tangent, mode=point.mode)


def trace(obj: Objective, job: tuple[Side, float, float, float]) -> Side:
    """Extends a side by about `stride` in its root at a time, until that passes `goal` or ψ reaches `end`."""
    side, goal, stride, end = job
    evaluator, sign, centre = obj.new_evaluator(), side.sign, side.nodes[0].position
    bound = float((side.bounds.upper if sign > 0 else side.bounds.lower)[side.pivot])
    stop = sign * min(sign * bound, sign * end)
    step, longest, wall = stride * side.scale, abs(stop - centre) / 10 if goal == inf else inf, inf
    for _ in range(MOST_FITS):
        last = side.nodes[-1]
        distance, root = abs(last.position - centre), side.root(last)
        if last.position == bound:
            return replace(side, limit=bound)
        if root >= goal or sign * last.position >= sign * stop:
            return side
        if goal < inf and _has_levelled_off(side):
            return replace(side, limit=bound)
        step = min(step, longest, (wall - distance) / 2)
        if step < 1e-7 * max(distance, side.scale):
            if wall < inf:
                return replace(side, limit=last.position)
            wall = distance + step  # a jump, which no shorter step will resolve
        position = sign * min(sign * last.position + step, sign * stop)
        if position == last.position:
            return replace(side, limit=position)
        step = abs(position - last.position)
        if (further := advance(evaluator, side, position)) is None:
            if root**2 < 2 * LEVEL and distance > max(abs(centre), 1):
                return replace(side, limit=bound)  # level all the way to where the arithmetic gives out
            wall = distance + step
            continue
        allowed = stride * max(1, root / 3)
        risen = abs(side.root(further.nodes[-1]) - root)
        if risen > 2.5 * allowed and step > 1e-6 * side.scale:
            step *= max(allowed / risen, 0.1)
            continue
        side = further
        step *= min(allowed / (risen + 1e-300), 2)
    return side


def _has_levelled_off(side: Side) -> bool:
    if len(side.nodes) < 4:
        return False
    centre, before, last = side.nodes[0], side.nodes[-2], side.nodes[-1]
    distance = abs(last.position - centre.position)
    if max(abs(last.value - before.value), abs(last.slope) * distance) > 10 * LEVEL:
        return False
    # An estimate on a plateau is level in both directions at first, and rises in one of them later.
    return abs(last.value - centre.value) > 100 * LEVEL or distance > 3 * max(abs(centre.position), 10)
