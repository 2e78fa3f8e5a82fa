"""The trust-region step: towards the minimum of a convex quadratic, within a reach and within bounds."""

import numpy as np

from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import TINY, typical_size

MOST_RADIUS = 10  # in Newton's steps, so that one failure brings the region down to where it binds
POOR, GOOD = 0.15, 0.6  # the shares of a step's promise at which the region halves, and doubles
FAR, EAGER = 0.3, 0.6  # the share of its reach that a parameter must go, and of its pull that it must keep,
REACH_GROWTH = 3  # for its reach to grow by this factor
RIDGE = 1e-13  # on a unit diagonal, keeps a model that rounding has made singular from failing
OVERSHOOT, MOST_SHIFTS = 1.05, 50  # the region is a guess, so the damping need only be rough
LEAST_EIGENVALUE = 1e-16  # a smaller share of the largest is rounding


class TrustRegion:
    """A box whose sides follow the curvature, but are no longer than each parameter's reach.

    The reach starts at the parameter's own size. Without it, one that the data say little about could leap
    onto a plateau, hidden by the gains of the others, and find no way back.
    """

    def __init__(self, theta: np.ndarray) -> None:
        self._reach = self._least_reach = typical_size(theta)
        self._share_of_reach = 1.0
        #: In standard deviations.
        self._radius = np.inf

    def axes(self, model: np.ndarray, newton: np.ndarray) -> np.ndarray:
        """How far each parameter may go."""
        self._lengths = np.sqrt(model.diagonal())
        self._radius = min(self._radius, max(MOST_RADIUS * self._length(newton), 1))
        return np.minimum(self._radius / self._lengths, self._share_of_reach * self._reach)

    def shrink(self, step: np.ndarray, factor: float) -> None:
        self._radius = factor * self._length(step)
        if (np.abs(step) > factor * self._share_of_reach * self._reach).any():
            self._share_of_reach *= factor

    def learn(self, step: np.ndarray, success: float, before: np.ndarray, after: np.ndarray) -> None:
        """From a step that kept a share `success` of its promise, and its two gradients."""
        if success < POOR:
            self.shrink(step, 0.5)
        elif success > GOOD:
            self._radius = max(self._radius, 2 * self._length(step))
            self._share_of_reach = min(2 * self._share_of_reach, 1)
        # A parameter that went far may go further if it is still pulled as hard, and less far if it is not.
        if not (far := np.abs(step) > FAR * self._reach).any():
            return
        eager = after * step < EAGER * np.minimum(before * step, 0)
        changed = np.where(
            eager, REACH_GROWTH * self._reach, np.maximum(self._reach / REACH_GROWTH, self._least_reach)
        )
        self._reach = np.where(far, changed, self._reach)

    def _length(self, step: np.ndarray) -> float:
        return float(np.abs(step * self._lengths).max())


def newton_step(model: np.ndarray, gradient: np.ndarray, free: np.ndarray) -> np.ndarray:
    if not free.all():
        step = np.zeros(gradient.size)
        step[free] = newton_step(model[free][:, free], gradient[free], free[free])
        return step
    scales = model.diagonal() ** -0.5
    scaled = model * scales * scales[:, None]
    scaled.flat[:: gradient.size + 1] += RIDGE
    return -scales * np.linalg.solve(scaled, scales * gradient)


def damped_step(model: np.ndarray, gradient: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Levenberg's step for gradientᵀs + sᵀ model s / 2, damped until no |s| is much more than its axis."""
    values, vectors = np.linalg.eigh(model * np.outer(axes, axes))
    pull = (gradient * axes) @ vectors
    values = np.maximum(values, LEAST_EIGENVALUE * values[-1] + TINY)
    shift = max(0.0, (np.abs(pull) / np.sqrt(pull.size) - values).max())
    for _ in range(MOST_SHIFTS):
        rotated = pull / (values + shift)
        step = vectors @ rotated
        if (length := np.abs(step).max()) < OVERSHOOT:
            break
        # Newton's method on 1 / length, which is nearly linear in the shift (Moré and Sorensen).
        shift += (length - 1) * (rotated @ rotated) / (rotated @ (rotated / (values + shift)))
    return -axes * step


def bounded_step(
    model: np.ndarray, gradient: np.ndarray, axes: np.ndarray, free: np.ndarray, room: Bounds
) -> np.ndarray:
    """Walks towards the minimum. A parameter that meets its bound stays there, and the rest go on."""

    def height(step: np.ndarray) -> float:
        return float((gradient + model @ step / 2) @ step)

    step, free = np.zeros(gradient.size), free.copy()
    while free.any():
        target = np.where(free, 0, step)
        target[free] = damped_step(model[free][:, free], (gradient + model @ target)[free], axes[free])
        inside = room.clip(target)
        if not (crossed := np.flatnonzero(inside != target)).size:
            return target if height(target) <= height(step) else step
        shares = (inside - step)[crossed] / (target - step)[crossed]
        stopped = crossed[shares <= shares.min()]
        step = room.clip(step + shares.min() * (target - step))
        if height(inside) < height(step):
            step, stopped = inside, crossed  # stopping all at once does better than stopping the first
        step[stopped], free[stopped] = inside[stopped], False
    return step
