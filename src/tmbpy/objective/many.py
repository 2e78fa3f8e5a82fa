"""The Hessian of the objective where there are too many fixed effects to take a difference for each.

Most of it is that of the joint objective along the mode, which is sparse to compute. What the log determinant
adds is large for variances and the like, whose rows are measured. For coefficients it is mostly slight, and
Lanczos's method measures it for as long as it is not.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.objective.evaluator import NO_SLACK, Evaluator, Point
from tmbpy.objective.recording import symmetric_matrix

#: From this many parameters on, eigenvalues and a difference for each take seconds.
MANY = 400
#: The rows that are measured: up to so many parameters, with so many times the usual number of neighbours.
MOST_HUBS, HUB = 60, 3
#: A forward step, in standard deviations, and the most that it may be as a share of a parameter's size.
STEP, LONGEST_STEP = 1e-4, 1e-4
#: The error that may be left in any variance, and the least and most steps of Lanczos's method.
ERROR, LEAST_STEPS, MOST_STEPS = 2e-3, 8, 60
#: On a unit diagonal, a smaller eigenvalue is left to the methods that can name a flat direction.
WEAKEST = 1e-8
POWER_STEPS = 8  # find that eigenvalue to a factor of two


@dataclass(frozen=True, eq=False)
class Whitening:
    """A positive definite matrix as lower @ lower.T. Its inverse is root @ root.T."""

    lower: np.ndarray
    root: np.ndarray
    #: About the least eigenvalue, at a unit diagonal.
    weakest: float

    @classmethod
    def of(cls, matrix: np.ndarray) -> Whitening | None:
        """None unless the matrix is well clear of singular. A read-only one is factored once."""
        if matrix.flags.writeable or not matrix.flags.owndata:
            return cls._factor(matrix)
        if id(matrix) not in _KEPT:
            _KEPT[id(matrix)] = cls._factor(matrix)
            weakref.finalize(matrix, _KEPT.pop, id(matrix), None)
        return _KEPT[id(matrix)]

    @classmethod
    def _factor(cls, matrix: np.ndarray) -> Whitening | None:
        from scipy.linalg import lapack

        lower, failed = lapack.dpotrf(matrix.T, lower=True)
        if failed or not np.isfinite(lower.diagonal()).all():
            return None
        root, lengths = lapack.dtrtri(lower, lower=True)[0].T, np.sqrt(matrix.diagonal())
        vector = np.random.default_rng(0).normal(size=len(matrix))
        for _ in range(POWER_STEPS):
            vector = lengths * (root @ ((lengths * vector / np.linalg.norm(vector)) @ root))
        weakest = 1 / float(np.linalg.norm(vector))
        return cls(lower, root, weakest) if weakest > WEAKEST else None


_KEPT: dict[int, Whitening | None] = {}


def rough_curvature(evaluator: Evaluator, point: Point) -> tuple[np.ndarray, np.ndarray] | None:
    """The Hessian without the slight part, and dû/dθ. None where the joint Hessian is out of reach."""
    recordings, theta = evaluator.recordings, point.theta
    if theta.size < MANY or not (point.mode.size and evaluator.has_exact_gradient):
        return None
    x = recordings.join(theta, point.mode)
    try:
        joint = symmetric_matrix(evaluator.select(x).sparse_hessian(x))[:, recordings.fixed]
    except (ModelError, MemoryError):
        return None
    cross, workspace = joint[recordings.random], evaluator.at(point)
    mode_slopes = -cross.toarray(order="F")
    for column in mode_slopes.T:
        column[:] = workspace.solve(column)
    hessian = cross.T @ mode_slopes
    direct = joint[recordings.fixed].tocoo()
    hessian[direct.row, direct.col] += direct.data

    degrees = np.diff(joint.indptr)
    hubs = np.argsort(-degrees, kind="stable")[:MOST_HUBS]
    for k in hubs[degrees[hubs] > HUB * np.median(degrees)]:
        move = np.zeros(theta.size)
        move[k] = min(STEP / (np.sqrt(abs(hessian[k, k])) or 1), LONGEST_STEP * max(abs(theta[k]), 1))
        hessian[k] = hessian[:, k] = _change(evaluator, point, move, mode_slopes) / move[k]
    return (hessian, mode_slopes) if np.isfinite(hessian).all() else None


def curvature_of_many(
    evaluator: Evaluator, point: Point, tick: Callable[[], None]
) -> tuple[np.ndarray, np.ndarray] | None:
    """The Hessian and dû/dθ. None unless that is plainly positive definite and smooth."""
    if not ((rough := rough_curvature(evaluator, point)) and (whitening := Whitening.of(rough[0]))):
        return None
    (hessian, mode_slopes), root, size = rough, whitening.root, point.theta.size

    def missing(direction: np.ndarray) -> np.ndarray:
        """What the rough Hessian lacks along a direction, in units that make it the identity."""
        tick()
        return _change(evaluator, point, STEP * (root @ direction), mode_slopes) @ root / STEP - direction

    basis, products, quiet = np.zeros((MOST_STEPS, size)), np.zeros((MOST_STEPS, size)), 0
    vector = np.random.default_rng(0).normal(size=size)
    for k in range(MOST_STEPS):
        basis[k] = vector / np.linalg.norm(vector)
        vector = products[k] = missing(basis[k])
        for _ in range(2):
            vector = vector - (basis @ vector) @ basis
        # The eigenvalues that are left lie within twice the new entry off the diagonal of that on it.
        quiet = quiet + 1 if abs(products[k] @ basis[k]) + 2 * np.linalg.norm(vector) < ERROR else 0
        if quiet == LEAST_STEPS or not vector.any():
            left, right = (
                basis @ whitening.lower.T,
                (products - products @ basis.T @ basis / 2) @ whitening.lower.T,
            )
            return _symmetric(hessian + 2 * left.T @ right), mode_slopes

    changes = np.empty((size, size))
    for k in range(size):
        changes[k] = _change(evaluator, point, STEP * root[:, k], mode_slopes) / STEP
        tick()
    whitened = changes @ root
    if not np.abs(whitened - whitened.T).max() < ERROR:
        return None
    return _symmetric(whitening.lower @ changes), mode_slopes


def _symmetric(hessian: np.ndarray) -> np.ndarray:
    hessian = (hessian + hessian.T) / 2
    hessian.flags.writeable = False
    return hessian


def _change(evaluator: Evaluator, point: Point, move: np.ndarray, mode_slopes: np.ndarray) -> np.ndarray:
    """Of the gradient."""
    before = evaluator.gradient(point)
    return (
        evaluator.gradient(evaluator.evaluate(point.theta + move, point.mode + mode_slopes @ move, NO_SLACK))
        - before
    )
