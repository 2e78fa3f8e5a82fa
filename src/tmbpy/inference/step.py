"""The trust-region step: the minimum of a convex quadratic inside an ellipsoid and a box."""

from math import sqrt

import numpy as np


def ellipsoid_step(model: np.ndarray, gradient: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Minimises gradientᵀs + sᵀ model s / 2 over |s / axes| ≤ 1, to within a few percent of the radius."""
    values, vectors = np.linalg.eigh(model * np.outer(axes, axes))
    pull = (gradient * axes) @ vectors
    values = np.maximum(values, 1e-16 * values[-1] + 1e-300)
    shift = max(0.0, (np.abs(pull) - values).max())
    for _ in range(30):
        step = pull / (values + shift)
        length = sqrt(step @ step)
        if length < 1.05:
            break
        # Newton's method on 1 / length, which is nearly linear in the shift (Moré and Sorensen).
        shift += (length - 1) * length**2 / (step @ (step / (values + shift)))
    return -axes * (vectors @ step)


def boxed_step(
    model: np.ndarray,
    gradient: np.ndarray,
    axes: np.ndarray,
    free: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> np.ndarray:
    """Walks towards the minimum. A parameter that meets its bound stays there, and the rest go on."""
    step, free = np.zeros(gradient.size), free.copy()
    while free.any():
        held = np.where(free, 0, step)
        target = held.copy()
        target[free] = ellipsoid_step(model[free][:, free], (gradient + model @ held)[free], axes[free])
        inside = np.clip(target, least, most)
        if not (crossed := np.flatnonzero(inside != target)).size:
            return target
        shares = (inside - step)[crossed] / (target - step)[crossed]
        stopped = crossed[shares <= shares.min()]
        step = np.clip(step + shares.min() * (target - step), least, most)
        step[stopped], free[stopped] = inside[stopped], False
    return step
