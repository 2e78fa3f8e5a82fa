"""`multistart`: fits from many starting points, to find out whether there are other minima."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmbpy.inference.display import Displayed, pd
from tmbpy.inference.fitting.fit import Fit, conclude, read_bounds
from tmbpy.inference.fitting.search import Search
from tmbpy.inference.options import require_flags, whole_number
from tmbpy.inference.progress import Progress
from tmbpy.inference.tasks import Failed, run_tasks, successes
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.history import Optimum

#: Fits whose objectives differ by less have found the same minimum.
SAME_OBJECTIVE = 1e-5
MESSAGE_WIDTH = 70  # leaves a row of the table on one line


@dataclass(frozen=True, repr=False, eq=False)
class MultiStart(Displayed):
    #: The lowest fit; among equals, one that converged.
    best: Fit
    #: One row for each start.
    starts: np.ndarray
    fits: list[Fit | Failed]

    @property
    def table(self) -> pd.DataFrame:
        """The outcome of each start, lowest first."""
        rows = [
            (each.objective, each.converged, each.message)
            if isinstance(each, Fit)
            else (np.nan, False, str(each))
            for each in self.fits
        ]
        table = pd.DataFrame(rows, columns=["objective", "converged", "message"]).rename_axis("start")
        return table.sort_values("objective", kind="stable")

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        table, lowest = self.table, self.best.objective
        agreeing = (table["objective"] < lowest + SAME_OBJECTIVE).sum()
        heading = f"{agreeing} of {len(table)} starts of {self.best.model} reach the objective {lowest:.4f}"
        return [heading], table.assign(message=table["message"].str.split("\n").str[0].str[:MESSAGE_WIDTH])


def multistart(
    obj: Objective,
    starts: int | Iterable[Any] = 10,
    lower: Any = None,
    upper: Any = None,
    *,
    jitter: float = 0.5,
    seed: Any = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> MultiStart:
    """Fits from each start. The best fit becomes the object's default point.

    Args:
        starts: Points, each as for `fit`, or their number. Then the first is `obj.par`, and the others add
            normal noise to it, of `jitter` times each parameter's size, or 1 if that is more.
        seed: As for `numpy.random.default_rng`.
        executor: Runs the fits. Results are the same with any, or none.
    """
    require_objective(obj, "multistart")
    bounds = read_bounds(obj, lower, upper)
    require_flags(progress=progress)
    if not 0 <= jitter < np.inf:
        raise ValueError(f"jitter must be a finite number that is not negative, not {jitter!r}")
    if hasattr(starts, "keys") or isinstance(starts, str):
        raise TypeError('starts must be a number or a list of points, such as table.to_dict("records")')
    if isinstance(starts, Iterable):
        starts = list(starts)
        points = [obj.first_theta(start) for start in starts]
        modes = [obj.given_mode(start) for start in starts]
    else:
        noise = np.random.default_rng(seed).normal(size=(whole_number("starts", starts, 0), obj.fixed.size))
        noise[:1] = 0
        points = [_reflected(obj.par + jitter * typical_size(obj.par) * row, bounds) for row in noise]
        modes = [None] * len(points)
    if not points:
        raise ValueError("multistart needs at least one start")
    points = [bounds.clip(point) for point in points]
    arguments = [(theta, mode, bounds) for theta, mode in zip(points, modes, strict=True)]
    outcomes = run_tasks(
        _fit_from, obj, arguments, executor, Progress("multistart", "fits", len(points), progress)
    )
    ended = list(successes(outcomes, "start").values())
    lowest = min(each.objective for each, _ in ended) + SAME_OBJECTIVE
    ended.sort(key=lambda pair: (pair[0].objective >= lowest, not pair[0].converged))
    for each, optimum in ended:
        optimum.par = each.par
    obj.adopt(*(optimum for _, optimum in ended))
    return MultiStart(ended[0][0], np.array(points), [o if isinstance(o, Failed) else o[0] for o in outcomes])


def _reflected(theta: np.ndarray, bounds: Bounds) -> np.ndarray:
    """Inside the bounds, but not on them, where models are often undefined."""
    return 2 * bounds.clip(theta) - theta


def _fit_from(
    obj: Objective, theta: np.ndarray, mode: np.ndarray | None, bounds: Bounds
) -> tuple[Fit, Optimum]:
    evaluator = obj.new_evaluator()
    point = evaluator.evaluate(theta, obj.first_mode if mode is None else mode)
    search = Search(obj, evaluator, point, bounds)
    result, optimum = conclude(obj, search, search.run())
    # Without its curvature, which is large, and which workers would not send back.
    return result, replace(optimum, curvature=None)
