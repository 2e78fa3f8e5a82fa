"""The parametric bootstrap: simulate from the fit, and fit again."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tmbpy.inference.display import Displayed, pd
from tmbpy.inference.fitting.fit import Fit, fit
from tmbpy.inference.options import require_level
from tmbpy.inference.progress import Progress
from tmbpy.inference.studies.limits import estimates_at, limiting_estimates
from tmbpy.inference.studies.replicates import Study, failure_notes
from tmbpy.inference.tasks import Failed, failures, successes
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.layout import Layout
from tmbpy.objective.simulation import Names


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Displayed):
    #: The fixed effects and adreported values from which the data were simulated.
    truth: pd.Series
    #: Their estimates, with a row for each replicate whose fit found a maximum. Those at infinity are ±inf.
    estimates: pd.DataFrame
    fits: list[Fit | Failed]
    #: What `statistic` gave, by the number of the replicate.
    statistics: dict[int, Any]

    @property
    def failures(self) -> dict[int, Failed]:
        return failures(self.fits)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals. A replicate without an estimate counts as lying beyond each limit."""
        require_level(level)
        values, count, share = self.estimates.to_numpy(), len(self.fits), (1 - level) / 2
        lower, upper = _lower_quantile(values, count, share), -_lower_quantile(-values, count, share)
        return pd.DataFrame({"lower": lower, "upper": upper}, self.estimates.columns) + 0.0

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Bias and error are NaN where more replicates lack an estimate than lie beyond a limit."""
        table, estimates = self.confint(level), self.estimates
        is_known = len(self.fits) - estimates.count().to_numpy() <= (1 - level) / 2 * (len(self.fits) - 1)
        with np.errstate(invalid="ignore"):
            errors = np.where(np.isinf(estimates).any(), np.inf, estimates.std())
            bias = estimates.mean().to_numpy() - self.truth.to_numpy()
        table.insert(0, "std_error", np.where(is_known, errors, np.nan))
        table.insert(0, "bias", np.where(is_known, bias, np.nan))
        table.insert(0, "estimate", self.truth.to_numpy())
        return table

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        count = len(self.fits)
        notes = failure_notes(self.failures, count)
        absent = (each for number, each in enumerate(self.fits) if number not in self.estimates.index)
        if lost := [each for each in absent if isinstance(each, Fit)]:
            notes.append(f"{len(lost)} of {count} fits found no maximum. The first: {lost[0].message}")
        if notes:
            notes.append("Their estimates might lie anywhere, so they count as beyond each limit.")
        if infinite := int(np.isinf(self.estimates).any(axis=1).sum()):
            notes.append(f"{infinite} of {count} fits have an estimate at infinity.")
        heading = f"Parametric bootstrap of {count} replicates, with 95% percentile limits"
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
    """Fits the model to data that it has simulated, within the bounds of the fit.

    Args:
        par: The truth. By default the last fit, or else the best point seen.
        statistic: Called with each replicate's fitted object. Workers must be able to import it.
        hold: As for `obj.simulate`.
        observed: Likewise.
        seed: As for `numpy.random.default_rng`.
        executor: Runs the replicates. Results are the same with any, or none.
    """
    require_objective(obj, "bootstrap")
    study = Study(obj, replicates, par, hold, observed)
    task = partial(_refit, bounds=obj.bounds_at(par, "par"), statistic=statistic)
    outcomes = study.run(task, obj, seed, executor, Progress("bootstrap", "fits", replicates, progress))
    ended = successes(outcomes, "replicate")
    rows = {number: values for number, (_, values, _) in ended.items() if values is not None}
    reports = Layout.of_reports(obj.model.run(study.x).adreports)
    labels = [*(obj.layout.labels[k] for k in obj.marginal.fixed), *reports.labels]
    table = np.reshape(list(rows.values()), (len(rows), len(labels)))
    return Bootstrap(
        truth=pd.Series(estimates_at(obj, study.x), labels),
        estimates=pd.DataFrame(table, pd.Index(rows, name="replicate"), labels),
        fits=[each if isinstance(each, Failed) else each[0] for each in outcomes],
        statistics={number: each[2] for number, each in ended.items() if statistic},
    )


def _refit(
    obj: Objective, study: Study, seed: Any, bounds: Bounds, statistic: Callable[[Objective], Any] | None
) -> tuple[Fit, np.ndarray | None, Any]:
    replicate = study.replicate(obj, seed)
    result = fit(replicate, lower=bounds.lower, upper=bounds.upper, progress=False)
    return result, limiting_estimates(replicate, result), statistic(replicate) if statistic else None


@np.errstate(invalid="ignore")
def _lower_quantile(values: np.ndarray, count: int, share: float) -> np.ndarray:
    """Of each column, among `count` values. Absent ones and NaN might lie anywhere, so come first."""
    absent = np.full((count - len(values), values.shape[1]), np.nan)
    whole = np.where(np.isnan(whole := np.vstack([absent, values])), -np.inf, whole)
    between, low = (np.quantile(whole, share, axis=0, method=method) for method in ("linear", "lower"))
    return np.where(np.isfinite(between), between, low)
