"""The trust-region step: towards the minimum of a convex quadratic, within a reach and within bounds."""

from collections import deque

import numpy as np

from tmbpy._core import damped_step, with_secants
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size

MOST_RADIUS = 10  # in Newton's steps, so that one failure brings the region down to where it binds
POOR, GOOD = 0.15, 0.6  # the shares of a step's promise at which the region halves, and doubles
FAR, EAGER = 0.3, 0.6  # the share of its reach that a parameter must go, and of its pull that it must keep,
REACH_GROWTH = 3  # for its reach to grow by this factor
POWELL = 0.2  # Powell's least share of the expected curvature, which keeps the model convex
SURPRISE_SHARED = 0.3  # the power to which a surprise in one direction is taken to hold in all
RECALLED = 3  # so many earlier steps are learnt again after each new one, whose update has blurred them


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


class Secants:
    """What the last steps have shown of the curvature."""

    def __init__(self) -> None:
        self._recent: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=RECALLED)

    def update(self, model: np.ndarray, step: np.ndarray, change: np.ndarray, is_taken: bool) -> np.ndarray:
        """BFGS's update for a `step` that changed the gradient by `change`."""
        pushed = model @ step
        expected, found = float(step @ pushed), float(step @ change)
        if not (expected > 0 and (is_taken or found > expected)):  # or else rounding made it fail
            return model
        earlier = list(self._recent)
        if found < POWELL * expected:
            weight = (1 - POWELL) * expected / (expected - found)
            change, found = weight * change + (1 - weight) * pushed, POWELL * expected
        else:
            self._recent.append((step, change, 1))
        size = (found / expected) ** SURPRISE_SHARED if is_taken else 1
        return with_secants(model, [(step, change, size), *earlier, (step, change, 1)])


def bounded_step(
    model: np.ndarray, gradient: np.ndarray, axes: np.ndarray, free: np.ndarray, room: Bounds
) -> np.ndarray:
    """Walks towards the minimum. A parameter that meets its bound stays there, and the rest go on."""

    def height(step: np.ndarray) -> float:
        return float((gradient + model @ step / 2) @ step)

    step, free = np.zeros(gradient.size), free.copy()
    while free.any():
        target = np.where(free, 0, step)
        target += damped_step(model, gradient + model @ target, free, axes)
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
