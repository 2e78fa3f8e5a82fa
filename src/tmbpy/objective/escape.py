"""Effects whose mode is at infinity. Those without a distribution, as in REML, have none under separation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.layout import Layout, listed
from tmbpy.objective.recording import symmetric_matrix

#: A change of the joint objective that is as good as none.
LEVEL = 1e-5
#: A curvature has vanished when it is this share of what it was at the starting values.
VANISHED = 1e-7
#: Only the effects that have gone furthest are examined, since that takes a dense matrix.
MOST_EFFECTS = 300
#: Shares of the way that the effects have come. A plateau is level for the first backwards, and for the
#: second onwards, while the whole way back is a rise that is clearly more than `LEVEL`.
BACK, ONWARDS, CLEAR_RISE = 0.01, 0.1, 100 * LEVEL
#: Of the furthest effect's way: what counts as running too, and what is only the error of a projection.
RUNNING, STRAY = 0.1, 1e-3
#: A projection that gives an effect's whole way to within this share has only rounded it.
WHOLE_WAY = 1e-9


class Escape(NamedTuple):
    labels: list[str]
    text: str


def is_tail(value_at: Callable[[float], float]) -> bool:
    """Whether each doubling of some parameters, up to their full size at 1, lowers the objective by less."""
    gains = np.diff([value_at(share) for share in (1, 1 / 2, 1 / 4, 1 / 8)])
    return bool(0 < gains[0] < gains[1] < gains[2] < np.inf)


def find_escape(evaluator: Evaluator, point: Point, start: np.ndarray, effects: Layout) -> Escape | None:
    """`point.mode` is where a search from `start` ended, whether or not it took that for a mode."""
    try:
        way = _way_out(evaluator, point, start)
    except ModelError:  # raised by a branch that the model takes only out there
        return None
    if not way.any():
        return None
    running = np.flatnonzero(np.abs(way) > RUNNING * np.abs(way).max())
    ends = listed([f"{effects.labels[k]} → {np.sign(way[k]) * np.inf:+}" for k in running])
    text = (
        f"Running to infinity: the objective keeps falling, ever more slowly, as {ends}. That happens when a "
        "covariate separates 0s from 1s, and an effect without a distribution, as in REML or profile=, then "
        "has no mode. Give it a prior, or simplify the model."
    )
    return Escape([effects.labels[k] for k in running], text)


def _way_out(evaluator: Evaluator, point: Point, start: np.ndarray) -> np.ndarray:
    """The direction in which the objective falls ever more slowly, or zeros."""
    recordings, mode = evaluator.recordings, point.mode
    value, gradient = evaluator.joint(recordings.join(point.theta, mode))

    def rise(step: np.ndarray) -> float:
        return evaluator.joint(recordings.join(point.theta, mode + step))[0] - value

    way = _without_curvature(evaluator, point, start)
    if abs(rise(-BACK * way)) < LEVEL and not rise(ONWARDS * way) > LEVEL and rise(-way) > CLEAR_RISE:
        return way
    # A tail may overflow before it is level.
    is_rising = gradient[recordings.random] @ mode > 0
    return mode if not is_rising and is_tail(lambda share: rise((share - 1) * mode)) else np.zeros(mode.size)


def _without_curvature(evaluator: Evaluator, point: Point, start: np.ndarray) -> np.ndarray:
    """The part of the way from `start` that lies in directions whose curvature has vanished."""
    recordings, way = evaluator.recordings, np.zeros(start.size)
    first, last = (
        symmetric_matrix(evaluator.select(x).sparse_hessian(x))[recordings.random][:, recordings.random]
        for x in (recordings.join(point.theta, start), recordings.join(point.theta, point.mode))
    )
    weights = np.sqrt(np.abs(first.diagonal()))
    lengths = np.nan_to_num(weights * (point.mode - start))
    far = np.argsort(-np.abs(lengths))[: min(MOST_EFFECTS, np.count_nonzero(lengths))]
    # A curvature that has overflowed is far out in a tail too.
    scaled = np.nan_to_num(last[far][:, far].toarray(), posinf=0, neginf=0) / np.outer(
        weights[far], weights[far]
    )
    values, vectors = np.linalg.eigh(scaled)
    flat = vectors[:, np.abs(values) < VANISHED]
    part = flat @ (lengths[far] @ flat)
    way[far] = np.where(np.abs(part) > STRAY * np.abs(part).max(initial=0), part, 0) / weights[far]
    # A heavy tail takes an effect so far that the rounding of its way would be far too.
    return np.where(np.isclose(way, point.mode - start, rtol=WHOLE_WAY, atol=0), point.mode - start, way)
