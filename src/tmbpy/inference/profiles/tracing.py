"""Follows one side of a likelihood profile: the least objective at each value of ψ, such as weightsᵀθ."""

from dataclasses import dataclass, replace
from math import inf, isfinite, nan, sqrt

import numpy as np

from tmbpy.inference.fitting.tolerances import FAINT, LEVEL, SLIGHT
from tmbpy.inference.fitting.walk import is_noise
from tmbpy.inference.profiles.constraint import Constraint
from tmbpy.inference.profiles.reported import ReportConstraint
from tmbpy.objective import Objective
from tmbpy.objective.curvature import TINY
from tmbpy.objective.evaluator import Evaluator, Point

MOST_FITS = 200  # enough to double out to any distance, and to close in on a wall
POOR_START = 10  # a predicted point that is this much higher has left the valley
RANGE_STEPS = 10  # the fewest across a range that the user gives
SHORTEST_STEP, JUMP_STEP = 1e-7, 1e-6  # as shares of the way: these have found a wall, or a jump
SOME_WAY = 0.1  # as a share of the estimate: a level stretch must be as long to count
LONGER_FROM = 3  # beyond this root no usual interval ends, so strides grow with it
OVERSHOT, LEAST_CUT = 2.5, 0.1  # a step of so many strides is tried again, but no shorter than this share
LONG_STEP = 0.25  # the share of the way that the last step must be, to show the profile to be level
ON_HILL, RISEN = 100 * FAINT, 20 * FAINT  # changes over the step before, and over all, that are not level
PLATEAU_SIZES, LEAST_SIZE = 3, 10  # a plateau begins no further from an estimate on it than their product


@dataclass(frozen=True)
class Node:
    theta: np.ndarray
    #: The value of ψ.
    position: float
    value: float
    #: The exact derivative of the profile.
    slope: float


@dataclass(frozen=True)
class Side:
    """What is known of one side, from the estimate outwards."""

    constraint: Constraint
    sign: int
    #: The standard error of ψ, or a first step if that is shorter.
    scale: float
    nodes: tuple[Node, ...]
    #: The objective's rounding error at the estimate.
    noise: float
    #: At the last node: the quasi-Newton model, how θ is expected to move with ψ, and the random effects.
    model: np.ndarray
    tangent: np.ndarray
    mode: np.ndarray
    #: Where an interval ends if the profile never rises enough: infinity, a bound, or the edge of the domain.
    limit: float | None = None

    def root(self, node: Node) -> float:
        """The root of twice the rise, which counts standard errors where the profile is a parabola."""
        return sqrt(2 * max(node.value - self.nodes[0].value, 0))


def advance(evaluator: Evaluator, side: Side, position: float) -> Side | None:
    """The side with one more node, or None if the objective is undefined there."""
    constraint, last = side.constraint, side.nodes[-1]
    if isinstance(constraint, ReportConstraint):
        return _advance_report(evaluator, side, constraint, position)

    def start_from(theta: np.ndarray) -> Point:
        return evaluator.evaluate(constraint.nearest(theta, position), side.mode)

    def minimised(start: Point, model: np.ndarray | None) -> tuple[Point, np.ndarray] | None:
        if not isfinite(evaluator.gradient(start).sum()):
            return None
        point, model = constraint.minimise(evaluator, start, model)
        return None if is_noise(evaluator, point, side.noise) else (point, model)

    point = start_from(last.theta + (position - last.position) * side.tangent)
    if point.failure or point.value > last.value + POOR_START:
        # The prediction is poor, so see whether leaving the others where they were is better.
        unmoved = start_from(last.theta)
        point = unmoved if point.failure or unmoved.value < point.value else point
    # Another parameter may have drifted along a plateau to where nothing can be computed.
    if not (found := minimised(point, side.model) or minimised(start_from(constraint.off_plateau), None)):
        return None
    if constraint.is_level(*found).any():
        # No path leads from one plateau to another, as from a correlation of 1 to one of -1.
        afresh = minimised(start_from(constraint.start), None)
        found = afresh if afresh and afresh[0].value < found[0].value - LEVEL else found
    point, model = found
    node = Node(point.theta, position, point.value, constraint.slope(evaluator, point))
    tangent = (node.theta - last.theta) / (position - last.position)
    tangent[constraint.is_level(point, model)] = 0
    return replace(side, nodes=(*side.nodes, node), model=model, tangent=tangent, mode=point.mode)


def _advance_report(
    evaluator: Evaluator, side: Side, constraint: ReportConstraint, position: float
) -> Side | None:
    """Where the value cannot reach `position`, the side has its `limit`."""
    before, last = side.nodes[-2:] if len(side.nodes) > 1 else side.nodes * 2
    step, gone = position - last.position, last.position - before.position
    bend = (last.slope - before.slope) / gone if gone else side.scale**-2
    slope, curvature = last.slope + bend * step, max(abs(bend), max(side.scale, abs(step)) ** -2)
    guesses = last.theta + step * side.tangent, last.theta
    starts = [evaluator.evaluate(constraint.bounds.clip(theta), side.mode) for theta in guesses]
    start = starts[0] if starts[0].value < last.value + POOR_START else starts[1]
    if not (held := constraint.hold(evaluator, start, position, slope, curvature)):
        return None
    if held.is_at_limit and (held.position - last.position) * step <= 0:
        return replace(side, limit=held.position)
    node = Node(held.point.theta, held.position, held.value, last.slope if held.is_at_limit else held.slope)
    tangent = (node.theta - last.theta) / (node.position - last.position)
    limit = held.position if held.is_at_limit else None
    return replace(side, nodes=(*side.nodes, node), tangent=tangent, mode=held.point.mode, limit=limit)


def trace(obj: Objective, side: Side, goal: float, stride: float, end: float) -> Side:
    """Extends a side by about `stride` in its root at a time, until that passes `goal` or ψ reaches `end`."""
    evaluator, sign, centre = obj.new_evaluator(), side.sign, side.nodes[0].position
    bound = side.constraint.furthest(sign)
    stop = sign * min(sign * bound, sign * end)
    step, longest, wall = stride * side.scale, abs(stop - centre) / RANGE_STEPS if goal == inf else inf, inf
    for _ in range(MOST_FITS):
        last = side.nodes[-1]
        distance, root = abs(last.position - centre), side.root(last)
        if last.position == bound:
            return replace(side, limit=bound)
        if side.limit is not None or root >= goal or sign * last.position >= sign * stop:
            return side
        if goal < inf and _has_levelled_off(side):
            return replace(side, limit=bound)
        step = min(step, longest, (wall - distance) / 2)
        if step < SHORTEST_STEP * max(distance, side.scale):
            if wall < inf:
                return _ending_at(side, last.position)
            wall = distance + step  # a jump, which no shorter step will resolve
        position = sign * min(sign * last.position + step, sign * stop)
        if position == last.position:
            return _ending_at(side, position)
        step = abs(position - last.position)
        if (further := advance(evaluator, side, position)) is None:
            is_level = abs(last.slope) * max(distance, abs(centre)) < FAINT
            if is_level and distance > SOME_WAY * max(abs(centre), 1):
                return replace(side, limit=bound)  # level all the way to where the arithmetic gives out
            wall = distance + step
            continue
        allowed = stride * max(1, root / LONGER_FROM)
        risen = abs(side.root(further.nodes[-1]) - root)
        if risen > OVERSHOT * allowed and step > JUMP_STEP * side.scale:
            step *= max(allowed / risen, LEAST_CUT)
            continue
        side = further
        step *= min(allowed / (risen + TINY), 2)
    return side


def _ending_at(side: Side, wall: float) -> Side:
    """A profile that runs into a wall while below the estimate says nothing about an interval."""
    return replace(side, limit=nan if side.nodes[-1].value < side.nodes[0].value - SLIGHT else wall)


def _has_levelled_off(side: Side) -> bool:
    centre, *others = side.nodes
    if len(others) < 3:
        return False
    earlier, before, last = others[-3:]
    distance, step = abs(last.position - centre.position), abs(last.position - before.position)
    if abs(last.value - before.value) > 2 * FAINT or step < LONG_STEP * distance:
        return False
    if abs(before.value - earlier.value) > ON_HILL:
        return False  # perhaps just the two sides of a hill
    # An estimate on a plateau is level in both directions at first, and rises in one of them later.
    is_far = distance > PLATEAU_SIZES * max(abs(centre.position), LEAST_SIZE)
    return is_far or abs(last.value - centre.value) > RISEN
