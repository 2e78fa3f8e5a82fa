"""The parametric bootstrap: simulate from the fit, and fit again."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy.inference.display import Displayed
from tmbpy.inference.fitting.fit import Fit, fit
from tmbpy.inference.progress import Progress
from tmbpy.inference.replicates import Study, failure_notes, run_replicates
from tmbpy.inference.tasks import Failed
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.layout import Layout
from tmbpy.objective.simulation import Names

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Displayed):
    #: The fixed effects and adreported values from which the data were simulated.
    truth: pd.Series
    #: Their estimates, with a row for each replicate whose fit converged.
    estimates: pd.DataFrame
    fits: list[Fit | Failed]
    #: What `statistic` gave, by the number of the replicate.
    statistics: dict[int, Any]

    @property
    def failures(self) -> dict[int, Failed]:
        return {number: each for number, each in enumerate(self.fits) if isinstance(each, Failed)}

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level}")
        return self.estimates.quantile([(1 - level) / 2, (1 + level) / 2]).set_axis(["lower", "upper"]).T

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        table = self.confint(level)
        table.insert(0, "std_error", self.estimates.std().to_numpy())
        table.insert(0, "bias", self.estimates.mean().to_numpy() - self.truth.to_numpy())
        table.insert(0, "estimate", self.truth.to_numpy())
        return table

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        count = len(self.fits)
        notes = failure_notes(self.failures, count)
        if doubtful := [each for each in self.fits if isinstance(each, Fit) and not each.converged]:
            notes.append(f"{len(doubtful)} of {count} fits are left out. The first: {doubtful[0].message}")
        heading = f"Parametric bootstrap of {len(self.estimates)} replicates, with 95% percentile limits"
        return [heading, *notes], self.summary()


def bootstrap(
    obj: Objective,
    replicates: int = 200,
    par: Any = None,
    *,
    statistic: Callable[[Objective], Any] | None = None,
    hold: bool | Names = False,
    observed: Names | None = None,
    seed: Any = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Bootstrap:
    """Fits the model to data that it has simulated, within the bounds of the last fit.

    Args:
        par: The truth. By default the last fit, or else the best point seen.
        statistic: Called with each replicate's fitted object. Workers must be able to import it.
        hold: As for `obj.simulate`.
        observed: Likewise.
        seed: As for `numpy.random.default_rng`.
        executor: Runs the replicates. Results are the same with any, or none.
    """
    import pandas as pd

    require_objective(obj, "bootstrap")
    study = Study.of(obj, par, hold, observed)
    bar = Progress("bootstrap", "fits", replicates, progress)
    outcomes = run_replicates(_refit, obj, (study, obj.bounds, statistic), replicates, seed, executor, bar)
    ended = {number: each for number, each in enumerate(outcomes) if not isinstance(each, Failed)}
    rows = {number: values for number, (result, values, _) in ended.items() if result.converged}
    reports = Layout.of_reports((name, values.shape) for name, values in obj.model.run(study.x).adreports)
    labels = [*(obj.layout.labels[k] for k in obj.marginal.fixed), *reports.labels]
    table = np.reshape(list(rows.values()), (len(rows), len(labels)))
    return Bootstrap(
        truth=pd.Series(_estimates(obj, study.x), labels),
        estimates=pd.DataFrame(table, pd.Index(rows, name="replicate"), labels),
        fits=[each if isinstance(each, Failed) else each[0] for each in outcomes],
        statistics={number: each[2] for number, each in ended.items() if statistic},
    )


def _estimates(obj: Objective, x: np.ndarray) -> np.ndarray:
    reports = [values.ravel("F") for _, values in obj.model.run(x).adreports]
    return np.concatenate([x[obj.marginal.fixed], *reports])


def _refit(obj: Objective, argument: Any) -> tuple[Fit, np.ndarray, Any]:
    (study, (lower, upper), statistic), seed = argument
    replicate = study.replicate(obj, seed)
    result = fit(replicate, lower=lower, upper=upper, progress=False)
    estimates = _estimates(replicate, replicate.all_parameters(None))
    return result, estimates, statistic(replicate) if statistic else None
