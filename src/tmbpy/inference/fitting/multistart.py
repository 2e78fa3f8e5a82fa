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
from tmbpy.inference.options import whole_number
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
    if not 0 <= jitter < np.inf:
        raise ValueError(f"jitter must be a finite number that is not negative, not {jitter!r}")
    if hasattr(starts, "keys") or isinstance(starts, str):
        raise TypeError('starts must be a number or a list of points, such as table.to_dict("records")')
    if not isinstance(starts, Iterable):
        noise = np.random.default_rng(seed).normal(size=(whole_number("starts", starts, 0), obj.fixed.size))
        noise[:1] = 0
        jittered = obj.par + jitter * typical_size(obj.par) * noise
        starts = 2 * bounds.clip(jittered) - jittered  # reflected: models are often undefined on a bound
    if not (jobs := [(bounds.clip(obj.first_theta(each)), obj.given_mode(each), bounds) for each in starts]):
        raise ValueError("multistart needs at least one start")
    outcomes = run_tasks(_fit_from, obj, jobs, executor, Progress("multistart", "fits", len(jobs), progress))
    ended = list(successes(outcomes, "start").values())
    lowest = min(each.objective for each, _ in ended) + SAME_OBJECTIVE
    ended.sort(key=lambda pair: (pair[0].objective >= lowest, not pair[0].converged))
    for each, optimum in ended:
        optimum.par = each.par
    obj.adopt(*(optimum for _, optimum in ended))
    fits = [each if isinstance(each, Failed) else each[0] for each in outcomes]
    return MultiStart(ended[0][0], np.array([theta for theta, _, _ in jobs]), fits)


def _fit_from(
    obj: Objective, theta: np.ndarray, mode: np.ndarray | None, bounds: Bounds
) -> tuple[Fit, Optimum]:
    evaluator = obj.new_evaluator()
    point = evaluator.evaluate(theta, obj.first_mode if mode is None else mode)
    search = Search(obj, evaluator, point, bounds)
    result, optimum = conclude(obj, search, search.run())
    # Without its curvature, which is large, and which workers would not send back.
    return result, replace(optimum, curvature=None)
