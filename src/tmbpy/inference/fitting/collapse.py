"""Tells a variance that goes to zero from any other limit, by what becomes of the random effects."""

import numpy as np

from tmbpy.objective import Objective
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.layout import listed

# Between a slight rise and the limit, a variance falls by orders of magnitude. Others change by little.
VARIANCE_LEFT, MODE_LEFT, TIE_GROWTH = 0.03, 0.2, 4
ZERO_SQUARE, LOOSENED = 1e-16, 1 + 1e-7  # a mode that is 0 throughout shows only in its variance
SLACK = 1e-3  # the share of the rise that rounding may add to the joint objective


def joint_value(evaluator: Evaluator, point: Point) -> float:
    return evaluator.joint(evaluator.recordings.join(point.theta, point.mode))[0]


def collapsing(
    obj: Objective, evaluator: Evaluator, point: Point, inside: Point, is_plateau: bool = True
) -> str:
    """In words, the random effects that stop varying between `inside` and the slightly lower `point`."""
    if not point.mode.size:
        return ""
    before, tied_before = evaluator.at(inside).mode_variances(), evaluator.inflations(inside)
    after, tied_after = evaluator.at(point).mode_variances(), evaluator.inflations(point)
    if not (vanishing := after < VARIANCE_LEFT * before).any():
        # Effects that the model multiplies by their deviation keep their variance, but their modes vanish.
        vanishing = np.abs(point.mode) < MODE_LEFT * np.abs(inside.mode)
        vanishing |= (inside.mode**2 < ZERO_SQUARE * before) & (after > before * LOOSENED)
        # Inside they lower the joint objective by half their squares, and only the determinant rises.
        squares, rise = (inside.mode**2 / before)[vanishing].sum(), abs(inside.value - point.value)
        fall = joint_value(evaluator, point) - joint_value(evaluator, inside)
        # Under separation modes vanish too, but in proportion to the rise and not as its root.
        vanishing &= -SLACK * rise < fall < 2 * squares + SLACK * rise or (is_plateau and squares > rise**1.5)
    if vanishing.any():
        return listed([obj.effects.labels[j] for j in np.flatnonzero(vanishing)], 3)
    # Some come to follow from the others: a walk without steps, or a correlation of ±1.
    tied = [obj.effects.labels[j] for j in np.flatnonzero(tied_after > TIE_GROWTH * tied_before)]
    return f"{listed(tied, 3)}, given the other random effects" if tied else ""
