"""Finds the kinks and jumps of a model made of pieces, which its derivatives at one point cannot show.

A point `x` holds the fixed and the random effects together, so no inner problem is solved.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Evaluator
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
#: A rise of the objective by more than this is a wall that the user has put up, and stands for a bound.
WALL = 1e6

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
        if self.has_branches:
            evaluator = Evaluator(Recordings(ours.model, ours.is_random, ours.settings, recording))
        self._evaluator = evaluator

    def objective(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        evaluator = self._evaluator
        with suppress(ModelError):
            if self.has_branches and not evaluator.workspace.branches_hold(x):
                value, gradient = evaluator.workspace.joint(x)
                if _agree(value, evaluator.recordings.model.run(x).value):
                    return value, gradient
            return evaluator.joint(x)
        return np.nan, np.full(x.size, np.nan)

    def reports(self, x: np.ndarray) -> np.ndarray:
        """The adreported values. They are NaN where the model raises, or reports others."""
        evaluator = self._evaluator
        values = evaluator.workspace.report_values(x)
        if self.has_branches and not evaluator.workspace.branches_hold(x):
            with suppress(ModelError, ValueError):
                arrays = [array.ravel("F") for _, array in evaluator.recordings.model.run(x).adreports]
                return np.concatenate(arrays).reshape(values.shape)
            return np.full(values.size, np.nan)
        return values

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
            return np.diff([self.objective(self.x + k * step)[1] for k in range(-2, 3)], axis=0)

    def objective_jumps(self, step: np.ndarray, least: float) -> bool:
        """Whether jumps on the way to `x + step` add up to more than `least`."""
        first = self.objective(self.x)

        def line(share: float) -> tuple[np.ndarray, np.ndarray]:
            value, gradient = self.objective(self.x + share * step) if share else first
            return np.array([value if value < first[0] + WALL else np.nan]), np.array([gradient @ step])

        return bool(_jumps(line, np.array([least]), 1e-3)[0])

    def report_jumps(
        self, step: np.ndarray, among: np.ndarray, errors: np.ndarray, share: float
    ) -> np.ndarray:
        """Which of the reported values `among` jump, on the way from `x - step` to `x + step`, by more than
        `share` of their `errors` and of all their change."""

        def line(at: float) -> tuple[np.ndarray, np.ndarray]:
            x = self.x + (2 * at - 1) * step
            values, workspace = self.reports(x), self._evaluator.workspace
            if not _agree(values[among], workspace.report_values(x)[among]):
                with suppress(ModelError):
                    if self._evaluator.select(x).reports.size == values.size:
                        workspace = self._evaluator.workspace
            return values[among], workspace.report_tangents(x, 2 * step[:, None])[among, 0]

        return _jumps(line, share * errors, share)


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


def _agree(ours: np.ndarray | float, theirs: np.ndarray | float) -> bool:
    return bool(np.allclose(ours, theirs, rtol=1e-12, atol=1e-13, equal_nan=True))


@np.errstate(invalid="ignore", over="ignore")
def _jumps(line: Line, least: np.ndarray, share: float) -> np.ndarray:
    """Which values change more than their slopes explain, by over `least` and `share` of all change."""
    end, samples = 1.0, [line(0.0), line(1.0)]
    while end > 1 / FINEST and (np.isfinite(samples[0][0]) & ~np.isfinite(samples[1][0])).all():
        samples[1] = line(end := end / 2)
    while True:
        width = end / (2 * len(samples) - 2)
        for k in range(1, 2 * len(samples) - 1, 2):
            samples.insert(k, line(k * width))
        values, slopes = np.array(samples).transpose(1, 0, 2)
        rises, slopes = np.diff(values, axis=0), slopes * width
        allowed = least + share * np.nansum(np.abs(rises), axis=0) + 1e-10 * np.abs(values[0])
        # Simpson's rule clears a smooth function at once.
        simpson = (slopes[:-2:2] + 4 * slopes[1::2] + slopes[2::2]) / 3
        is_doubtful = np.nansum(np.abs(rises[::2] + rises[1::2] - simpson), axis=0) > allowed
        if not is_doubtful.any() or len(rises) >= FINEST:
            break
    # Across a kink too, the rise lies between those that the slopes at the panel's two ends would give.
    low, high = np.minimum(slopes[:-1], slopes[1:]), np.maximum(slopes[:-1], slopes[1:])
    return is_doubtful & (np.nansum(np.abs(rises - np.clip(rises, low, high)), axis=0) > allowed)
