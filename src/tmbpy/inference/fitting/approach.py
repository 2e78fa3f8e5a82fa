"""Brings a fit whose steps are dear near its minimum, by cheaper ones.

A factor that fills in has a stand-in. Very many parameters take limited-memory BFGS, in units that make a
rough Hessian the identity. Whatever is hard, such as a flat direction, is left to the descent.
"""

from collections.abc import Callable

import numpy as np

from tmbpy.inference.fitting.descent import Descent
from tmbpy.inference.fitting.tolerances import QUIET, SURELY, rounding
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import measure_curvature, typical_size
from tmbpy.objective.evaluator import NO_SLACK, Evaluator, Point
from tmbpy.objective.many import MANY, Whitening, rough_curvature
from tmbpy.objective.stand_in import stand_in

ROUNDS, STEPS = 6, 60  # each round measures the Hessian again
ARRIVED, NEAR = 1e-7, 1e-3  # standard errors from the minimum, and from that of a stand-in
ASIDE = 4e-3  # likewise, in each direction: a little more than the two minima usually differ
CUT, MOST_CUTS = 4, 8  # of a step that does not descend
DAMPINGS = (0, 1e-3, 0.1, 10)  # on a unit diagonal, for a Hessian that is not positive definite yet


def approach(
    evaluator: Evaluator, point: Point, bounds: Bounds, tick: Callable[..., None]
) -> tuple[Point, np.ndarray | None]:
    """A point that is no higher, and a positive definite model of the Hessian if this has found one."""
    if point.theta.size < MANY and (found := stand_in(evaluator, point)):
        return _by_stand_in(evaluator, point, bounds, *found, tick)
    model, has_arrived = None, point.theta.size < MANY
    for _ in range(ROUNDS):
        if has_arrived or (hessian := _hessian(evaluator, point)) is None:
            break
        diagonal = np.abs(hessian.diagonal())
        for damping in DAMPINGS:
            np.fill_diagonal(hessian, diagonal * (1 + damping))
            if whitening := Whitening.of(hessian):
                break
        else:
            break
        model, start = hessian, point
        point, has_arrived = _descend(evaluator, point, bounds, whitening.root, tick)
        has_arrived |= point is start
    return point, model


def _by_stand_in(
    evaluator: Evaluator,
    point: Point,
    bounds: Bounds,
    cheap: Evaluator,
    same: Point,
    tick: Callable[..., None],
) -> tuple[Point, np.ndarray | None]:
    if not np.isfinite(cheap.gradient(same)).all():
        return point, None
    descent = Descent(cheap, same, bounds, tick=tick)
    descent.run(NEAR, ROUNDS * STEPS)
    curvature = measure_curvature(cheap, descent.point, descent.model)
    theta, mode, model = descent.point.theta, descent.point.mode, descent.model
    if np.isfinite(curvature.hessian).all() and (whitening := Whitening.of(curvature.hessian)):
        # One step from here ends the search, and the two exact gradients then check the curvature.
        move, model = ASIDE * whitening.root.sum(axis=1), curvature.hessian
        if bounds.contain(theta + move):
            theta, mode = theta + move, mode + curvature.mode_slopes @ move
    exact = evaluator.evaluate(theta, mode)
    if not (exact.value < point.value and np.isfinite(evaluator.gradient(exact)).all()):
        return point, None
    evaluator.witness = exact
    return exact, model


def _hessian(evaluator: Evaluator, point: Point) -> np.ndarray | None:
    if not point.mode.size:
        return evaluator.exact_hessian(point.theta)
    return rough[0] if (rough := rough_curvature(evaluator, point)) else None


def _descend(
    evaluator: Evaluator, point: Point, bounds: Bounds, root: np.ndarray, tick: Callable[..., None]
) -> tuple[Point, bool]:
    """Also tells whether it has arrived."""
    slope, pairs = evaluator.gradient(point) @ root, list[tuple[np.ndarray, np.ndarray]]()
    for _ in range(STEPS):
        step = _quasi_newton_step(slope, pairs)
        if -(slope @ step) < ARRIVED**2:
            return point, True
        move = root @ step
        share = 1 / max(1, np.abs(move / typical_size(point.theta)).max())
        for _ in range(MOST_CUTS):
            if trial := _lower(evaluator, point, bounds, share * move):
                break
            share /= CUT
        else:
            break
        point, before, slope = trial, slope, evaluator.gradient(trial) @ root
        if (slope - before) @ step > 0:
            pairs.append((share * step, slope - before))
        tick(objective=point.value, gradient=evaluator.gradient(point))
    return point, False


def _quasi_newton_step(slope: np.ndarray, pairs: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    step, weights = -slope, []
    for move, change in reversed(pairs):
        weights.append(move @ step / (move @ change))
        step = step - weights[-1] * change
    for move, change in pairs:
        step = step + (weights.pop() - change @ step / (move @ change)) * move
    return step


def _lower(evaluator: Evaluator, point: Point, bounds: Bounds, move: np.ndarray) -> Point | None:
    if not bounds.contain(theta := point.theta + move):
        return None
    trial = evaluator.evaluate(theta, point.mode, NO_SLACK)
    if trial.failure or not np.isfinite(evaluator.gradient(trial)).all() or evaluator.noise(trial) > QUIET:
        return None
    if abs(rise := trial.value - point.value) < SURELY * rounding(point.value):
        rise = (evaluator.gradient(point) + evaluator.gradient(trial)) @ move  # values no longer tell
    return trial if rise < 0 else None
