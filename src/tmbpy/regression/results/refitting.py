"""The same model for another response, and the parametric bootstrap."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from tmbpy.errors import ModelError, model_error
from tmbpy.inference import Bootstrap, Failed
from tmbpy.inference.progress import Progress
from tmbpy.inference.tasks import run_tasks, successes
from tmbpy.regression.formula.columns import numbers_of
from tmbpy.regression.formula.syntax import names_in
from tmbpy.regression.formula.terms import sides
from tmbpy.regression.formula.values import Factor, as_factor, is_missing, label
from tmbpy.regression.means.grid import evaluated
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.fingerprints import paired
from tmbpy.regression.model.response import read_response
from tmbpy.regression.uncertainty.robust import on_rows


def response_levels(design: Design) -> list[str]:
    """Those of a response that is a factor. Of two, the second is success."""
    if design.family.levels or not (design.family.has_trials and design.columns):
        return list(design.family.levels)
    left, _ = sides(design.parts["cond"].formula, "formula")
    assert left is not None
    value = evaluated(design, [left], design.columns, design.response.y.size)[left]
    return (value if value.kind == "logical" else value.used()).levels if isinstance(value, Factor) else []


def with_response(design: Design, y: Any, is_drawn: bool = False) -> Design:
    """What `is_drawn` comes from `simulate`, which gives categories by their ranks."""
    value, family, positions = on_rows(design, y, "y"), design.family, design.rows.positions
    for row in positions[is_missing(value)][:1]:
        raise model_error(ValueError, f"y is missing in row {row}. A refit uses the same rows as the fit.")
    is_plain = not (is_drawn or isinstance(value, Factor))
    if isinstance(value, Factor) and value.kind != "logical" and (levels := response_levels(design)):
        for level in [each for each in value.used().levels if each not in levels][:1]:
            raise model_error(ValueError, f"y has the level {level!r}, which the response of the fit lacks")
        value = value.with_levels(levels).codes + (not family.has_trials)
    numbers = numbers_of("y", value)
    if family.levels:
        ranks = as_factor(numbers).with_levels(family.levels).codes + 1.0
        is_rank = np.unique(numbers).tolist() == list(range(1, len(family.levels) + 1))
        if is_rank and ranks.all() and (ranks != numbers).any() and is_plain:
            raise model_error(
                ValueError,
                "y could be the labels of the categories or their ranks. Give a Categorical of labels.",
            )
        if not is_rank and ranks.all():
            numbers = ranks  # the labels are numbers too
        if set(np.unique(numbers)) != set(range(1, len(family.levels) + 1)):
            raise model_error(
                ValueError, f"y must have every category, by its label or as 1 to {len(family.levels)}"
            )
    elif (trials := design.response.trials) is not None:
        if not np.all((numbers % 1 == 0) & (numbers >= 0) & (numbers <= trials)):
            raise model_error(ValueError, "y must give whole numbers of successes, up to each row's trials")
    else:
        numbers = read_response("y", numbers, {}, family, "zi" in design.parts, positions).y
    # `anova` tells by these whether two fits have the same data.
    predictors = names_in(node for part in design.parts.values() for node in part.terms.variables())
    own = hash_array(numbers)
    hashes = {name: each if name in predictors else own for name, each in design.hashes.items()}
    checksums = {
        name: np.array([each[0], paired(hashes[name], numbers) if name in hashes else each[1]])
        for name, each in design.checksums.items()
    }
    return replace(design, response=replace(design.response, y=numbers), hashes=hashes, checksums=checksums)


def bootstrap(
    fit: Any,
    statistic: Callable[[Any], Any] | None = None,
    replicates: int = 200,
    *,
    conditional: bool = False,
    seed: Any = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Bootstrap:
    """Fits the model again to responses that it has simulated. The result has `confint` and `summary`.

    Args:
        statistic: Takes a fit, and gives a number, an array, a dict, a Series or a table with an `estimate`.
            By default all parameters. Workers must be able to import it.
        conditional: As for `simulate`.
        seed: As for `numpy.random.default_rng`.
        executor: Runs the replicates. Results are the same with any, or none.
    """
    if not (statistic is None or callable(statistic)):
        raise model_error(
            TypeError, "statistic must be a function of a fit. Give their number as replicates=."
        )
    if replicates < 2:
        raise model_error(ValueError, f"A bootstrap needs at least 2 replicates, not {replicates}")
    truth = _as_series((statistic or _parameters)(fit))
    seeds = np.random.SeedSequence(np.random.default_rng(seed).integers(2**63)).spawn(replicates)
    tasks = [(each, statistic or _parameters, conditional, truth.size) for each in seeds]
    outcomes = run_tasks(
        _replicate, fit, tasks, executor, Progress("bootstrap", "fits", replicates, progress)
    )
    ended = successes(outcomes, "replicate")
    rows = [_as_series(each[1]).to_numpy() for each in ended.values()]
    return Bootstrap(
        truth=truth,
        estimates=pd.DataFrame(rows, pd.Index(ended, name="replicate"), truth.index),
        fits=[each if isinstance(each, Failed) else each[0] for each in outcomes],
        statistics={number: each[1] for number, each in ended.items() if statistic},
    )


def _replicate(fit: Any, seed: Any, statistic: Callable[[Any], Any], conditional: bool, size: int) -> Any:
    again = fit._refitted(fit.simulate(seed=seed, conditional=conditional), is_drawn=True)
    if not again.converged:
        raise ModelError(again.message)
    if (found := _as_series(value := statistic(again)).size) != size:
        raise ModelError(f"The statistic has {found} values, and not {size}")
    return again._outcome, value


def _parameters(fit: Any) -> pd.Series:
    return fit.confint()["estimate"]


def _as_series(value: Any) -> pd.Series:
    if isinstance(value, pd.DataFrame) and "estimate" in value:
        keys = value.iloc[:, : list(value).index("estimate")].to_numpy(dtype=object)
        value = value["estimate"].set_axis(
            [" ".join(map(label, row)) for row in keys] if keys.size else value.index
        )
    try:
        return pd.Series(value if isinstance(value, pd.Series | Mapping) else np.ravel(value), dtype=float)
    except (TypeError, ValueError):
        raise model_error(
            TypeError, f"statistic must give numbers, but it gave a {type(value).__name__}"
        ) from None
