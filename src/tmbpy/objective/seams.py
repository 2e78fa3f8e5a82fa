"""Finds the kinks and jumps of a model made of pieces, which its derivatives at one point cannot show.

A point `x` holds the fixed and the random effects together, so no inner problem is solved.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Literal

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Evaluator
from tmbpy.objective.layout import adreported
from tmbpy.objective.recording import Recordings

#: How near a kink must be, in the parameters' scales. A search that has stalled may have ended further from
#: the kink that stopped it.
AT_KINK, STALLED_AT_KINK = (1e-6,), (1e-6, 1e-4, 1e-2)
#: Within a kink the slope changes this many times faster than beside it.
SHARP = 30
#: A change of slope below this, in units of the parameter's scale, may be rounding.
LEAST_KINK = 1e-5
#: The most panels into which a line is cut before a change that no slope explains counts as a jump.
FINEST = 64
#: Bisection follows a jump to about the last digit, unless it is too small for so many to fill their panel.
HALVINGS, MOST_JUMPS = 40, 1e6
#: What grows this much as bisection closes in is a pole.
POLE = 100
#: A jump of the objective upwards by more than this leaves no likelihood beyond it, and so acts as a bound.
WALL = 20
#: A recording and a plain run of the same code differ by no more than this share, or this much near 0.
SAME_SHARE, SAME_NEAR_ZERO = 1e-12, 1e-13
#: Rounding can give a value rises of this share of its size, which no slope explains.
ROUNDING = 1e-10

#: Gives some values and their slopes at a share of the way along a line.
Line = Callable[[float], tuple[np.ndarray, np.ndarray]]


def irregular(size: int) -> np.ndarray:
    """Positive weights about 1, in which no sum or difference of parameters cancels."""
    return np.random.default_rng(0).uniform(0.5, 1.5, size)


class Probe:
    """The model about a point. It follows a template's branches only where they matter, and quietly."""

    def __init__(self, evaluator: Evaluator, x: np.ndarray) -> None:
        recording, ours = evaluator.select(x), evaluator.recordings
        self.x, self.plan, self.has_branches = x, recording.plan, recording.has_branches
        self._first, self._route = recording, ours.route_at(x) if self.has_branches else None
        if self.has_branches:
            evaluator = Evaluator(Recordings(ours.model, ours.is_random, ours.settings, recording))
        self._evaluator = evaluator

    def _may_differ(self, x: np.ndarray) -> bool:
        """Whether only a run of the model can tell that the recording has its formula at `x`."""
        evaluator = self._evaluator
        if not self._route or (evaluator.recording is self._first and not self._route.turns(x)):
            return False
        return not evaluator.workspace.branches_hold(x)

    @cached_property
    def _here(self) -> tuple[float, np.ndarray]:
        return self.objective(self.x)

    def objective(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        evaluator = self._evaluator
        with suppress(ModelError):
            if self._may_differ(x):
                value, gradient = evaluator.workspace.joint(x)
                if _agree(value, evaluator.recordings.model.run(x).value):
                    return value, gradient
                return evaluator.joint(x)
            return evaluator.workspace.joint(x) if self._route else evaluator.joint(x)
        return np.nan, np.full(x.size, np.nan)

    def reports(self, x: np.ndarray) -> np.ndarray:
        """The adreported values. They are NaN where the model raises, or reports others."""
        evaluator = self._evaluator
        if not self._may_differ(x):
            return evaluator.workspace.report_values(x)
        with suppress(ModelError, ValueError):
            return adreported(evaluator.recordings.model.run(x)).reshape(evaluator.recording.reports.size)
        return np.full(evaluator.recording.reports.size, np.nan)

    def kinks(self, scales: np.ndarray, reach: float) -> np.ndarray:
        """Which slopes jump within `reach` times the parameters' `scales`. One of scale 0 is held."""
        changes = np.abs(self._slope_changes(reach * scales * irregular(scales.size)))
        within, beside = changes[1:3].max(axis=0), changes[[0, 3]].max(axis=0)
        return (within > SHARP * beside) & (within * scales > LEAST_KINK)

    def sharpness(self, step: np.ndarray) -> float:
        """The jump of the slope within `step`, over its change across one standard error beside that."""
        changes = np.abs(self._slope_changes(step) @ step)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(changes[1:3].sum() / np.sqrt(changes[[0, 3]].mean()))

    def _slope_changes(self, step: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.diff(
                [(self.objective(self.x + k * step) if k else self._here)[1] for k in range(-2, 3)], axis=0
            )

    def objective_jumps(self, step: np.ndarray, least: float) -> Literal["jumps", "wall", "none"]:
        """Whether jumps on the way to `x + step` add up to more than `least`, or a wall comes first."""
        first, last, seen = self._here, self.objective(self.x + step), {}
        # Branches that have left the far end alone are taken to leave the whole line so.
        is_plain = self._evaluator.recording is self._first and np.isfinite(last[0])
        between = self._evaluator.workspace.joint if is_plain else self.objective

        def line(share: float) -> tuple[np.ndarray, np.ndarray]:
            value, gradient = first if share == 0 else last if share == 1 else between(self.x + share * step)
            seen[share] = value
            return np.array([value]), np.array([gradient @ step])

        width, unexplained, _ = _survey(line, np.array([least]), 0)
        total, has_jumped = 0.0, False
        for panel in np.flatnonzero(unexplained > least / FINEST).tolist():
            size = float(unexplained[panel, 0])
            if not has_jumped or size > WALL:
                if (jump := _jump_within(line, 0, panel * width, width, size)) > WALL:
                    beyond = [value for share, value in seen.items() if share >= (panel + 1) * width]
                    return "jumps" if any(value < first[0] - least for value in beyond) else "wall"
                has_jumped = jump != 0
            if (total := total + has_jumped * size) > least:
                return "jumps"
        return "none"

    def report_jumps(
        self, step: np.ndarray, among: np.ndarray, errors: np.ndarray, share: float
    ) -> np.ndarray:
        """Which of the reported values `among` jump, on the way from `x - step` to `x + step`, by more than
        `share` of their `errors` and of all their change."""

        def line(at: float) -> tuple[np.ndarray, np.ndarray]:
            x = self.x + (2 * at - 1) * step
            values, workspace = self.reports(x), self._evaluator.workspace
            if not _agree(values[among], workspace.report_values(x)[among]).all():
                with suppress(ModelError):
                    if self._evaluator.select(x).reports.size == values.size:
                        workspace = self._evaluator.workspace
            return values[among], workspace.report_tangents(x, 2 * step[:, None])[among, 0]

        width, unexplained, allowed = _survey(line, share * errors, share)
        jumps, worst = unexplained.sum(axis=0) > allowed, unexplained.argmax(axis=0)
        # One value answers for all that are worst in the same panel.
        for panel in np.unique(worst[jumps]).tolist():
            k = int(np.flatnonzero(members := jumps & (worst == panel))[0])
            jumps[members] = (
                0 < abs(_jump_within(line, k, panel * width, width, unexplained[panel, k])) < np.inf
            )
        return jumps

    def turns_with_branches(self, x: np.ndarray) -> np.ndarray:
        """The reported values that are others at `x` than the branches taken here would give."""
        return ~_agree(self.reports(x), self._evaluator.workspace.report_values(x))


def kinks_in_mode(evaluator: Evaluator, x: np.ndarray) -> np.ndarray:
    """Which random effects have a kink at `x`, where the search for their mode has stalled."""
    is_kinked, scales = np.zeros(x.size, dtype=bool), typical_size(x) * evaluator.recordings.is_random
    with suppress(ModelError):
        if np.isfinite(x).all() and evaluator.select(x).plan.has_seams:
            probe = Probe(evaluator, x)
            for reach in STALLED_AT_KINK:
                if (is_kinked := probe.kinks(scales, reach)).any():
                    break
    return is_kinked


def _agree(ours: np.ndarray | float, theirs: np.ndarray | float) -> np.ndarray:
    return np.isclose(ours, theirs, rtol=SAME_SHARE, atol=SAME_NEAR_ZERO, equal_nan=True)


@np.errstate(invalid="ignore", over="ignore")
def _survey(line: Line, least: np.ndarray, share: float) -> tuple[float, np.ndarray, np.ndarray]:
    """Cuts the line into panels. Gives their width, each value's `_unexplained` rise in each, and how much of
    that it is allowed: `least`, and `share` of all its change."""
    end, samples = 1.0, [line(0.0), line(1.0)]
    while end > 1 / FINEST and (np.isfinite(samples[0][0]) & ~np.isfinite(samples[1][0])).all():
        samples[1] = line(end := end / 2)
    while True:
        width = end / (2 * len(samples) - 2)
        for k in range(1, 2 * len(samples) - 1, 2):
            samples.insert(k, line(k * width))
        values, slopes = np.array(samples).transpose(1, 0, 2)
        rises = np.diff(values, axis=0)
        allowed = least + share * np.nansum(np.abs(rises), axis=0) + ROUNDING * np.abs(values[0])
        # Simpson's rule clears a smooth function at once.
        simpson = width * (slopes[:-2:2] + 4 * slopes[1::2] + slopes[2::2]) / 3
        is_doubtful = np.nansum(np.abs(rises[::2] + rises[1::2] - simpson), axis=0) > allowed
        if not is_doubtful.any() or len(rises) >= FINEST:
            return width, _unexplained(values, slopes * width) * is_doubtful, allowed


@np.errstate(invalid="ignore", over="ignore")
def _unexplained(values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Even across a kink, a short panel's rise lies between those that the slopes at its ends would give."""
    rises = np.diff(values, axis=0)
    low, high = np.minimum(slopes[:-1], slopes[1:]), np.maximum(slopes[:-1], slopes[1:])
    return np.nan_to_num(np.abs(rises - np.clip(rises, low, high)), posinf=0)


def _jump_within(line: Line, k: int, start: float, width: float, unexplained: float) -> float:
    """By bisection, one jump of value k in a panel: 0 if it is merely steep, and infinite at a pole."""

    def at(share: float) -> np.ndarray:
        return np.array([each[k] for each in line(share)])

    ends = np.array([at(start), at(start + width)])
    for _ in range(HALVINGS):
        width /= 2
        samples = np.array([ends[0], at(start + width), ends[1]])
        if not np.isfinite(samples[1, 0]):
            return np.inf
        left = _unexplained(samples[:, 0], samples[:, 1] * width)
        if left.max() < unexplained / MOST_JUMPS:
            return 0.0
        half = int(left.argmax())
        start, ends = start + half * width, samples[half : half + 2]
    jump = float(ends[1, 0] - ends[0, 0])
    return jump if abs(jump) < POLE * unexplained else np.inf
