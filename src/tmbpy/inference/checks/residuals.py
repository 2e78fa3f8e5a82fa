"""`one_step_predict`: the residual of each observation, given those before it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from math import inf, nan
from typing import Any, Literal, get_args

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.checks import methods
from tmbpy.inference.checks.methods import Row
from tmbpy.inference.checks.observations import Observations, find_observations, is_quadratic, open_up
from tmbpy.inference.checks.scopes import find_scopes, is_determined
from tmbpy.inference.checks.stepper import Stepper
from tmbpy.inference.display import pd
from tmbpy.inference.options import require_flags
from tmbpy.inference.progress import Progress
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.layout import listed, unknown_name

Gaussian = Literal["oneStepGaussianOffMode", "oneStepGaussian", "fullGaussian"]
Method = Literal[Gaussian, "oneStepGeneric", "cdf"]
METHODS = get_args(Method)
#: fullGaussian holds a dense covariance of the observations.
MOST_JOINT_OBSERVATIONS = 10_000
#: How far a log density may be from a normal's, for the default method and for a Gaussian one that was asked
#: for. The residual is then off by about as much.
NORMAL, NEARLY_NORMAL = 0.01, 0.1
#: A Gaussian method's residual that is further than this from the right one gives way to it.
FAR_OFF = 0.25
WHOLE = 1e-9  # a count that has been through arithmetic may be off by this
UNDETERMINED_ADVICE = (
    "If earlier data leave a random effect undetermined, name the first ones in conditional="
)


class ResidualWarning(UserWarning):
    """Some residuals are NaN, or come from another method than the one asked for."""


def one_step_predict(
    obj: Objective,
    observation_name: str | None = None,
    data_term_indicator: str | None = None,
    method: Method | None = None,
    subset: Any = None,
    conditional: Any = None,
    discrete: bool | None = None,
    discrete_support: Any = None,
    range: tuple[float, float] | None = None,
    seed: Any = 123,
    *,
    par: Any = None,
    exact: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """One-step-ahead residuals, which are independent standard normals if the model is right.

    A Python model needs none of the arguments: its densities say what the observations are, and of what kind.

    Args:
        observation_name: The data to predict.
        data_term_indicator: The name in a template's `DATA_VECTOR_INDICATOR`.
        method: One of `METHODS`. By default "oneStepGaussianOffMode" where the distribution given earlier
            data is normal, and "oneStepGeneric" elsewhere.
        subset: The observations to predict, in order: positions from 0 (column-major), or a mask.
        conditional: Those to take as known from the start. Any others are left out.
        discrete: Whether the observations are counts.
        discrete_support: The values that have mass. By default the whole numbers in `range`.
        range: The ends of the support. With `discrete_support` and not `discrete`, the distribution is mixed.
        seed: Randomises the residuals of discrete data, as for `numpy.random.default_rng`.
        par: The fixed effects. By default the last fit, or else the best point seen.
        exact: Whether a long series or a large field is solved whole for every density, as in TMB. That
            takes time in proportion to the square of its size.
    """
    require_objective(obj, "one_step_predict")
    require_flags(exact=exact)
    if method not in (None, *METHODS):
        raise unknown_name(method, METHODS, "method", "a method")
    found = find_observations(obj, par, observation_name, data_term_indicator, subset, conditional)
    found = _described(found, discrete, discrete_support, range)
    has_mass = found.is_discrete.any() or found.has_atom.any() or found.atoms is not None
    if method is None and (has_mass or not (found.is_normal or found.has_own_indicator)):
        method = "oneStepGeneric"
    if has_mass and method in get_args(Gaussian):
        raise ValueError(f'{method} is for continuous data; use "oneStepGeneric" or "cdf"')
    present = np.isfinite(found.values).sum()
    if not found.indicator_name and (method != "fullGaussian" or found.order.size < present):
        raise ValueError("The model needs data_term_indicator, except for fullGaussian on all observations")
    if method == "cdf" and found.has_own_indicator and obj.problem.program.shows_densities:
        raise ValueError("With an indicator of its own, a Python model has no distribution functions for cdf")

    joint, is_exact = _full_gaussian(found) if method == "fullGaussian" else ([], False)
    if is_exact:
        return _table(found, joint)
    if not found.indicator_name:
        raise model_error(
            ValueError,
            "The data and random effects are not jointly normal, so fullGaussian may be far off. "
            "The other methods need data_term_indicator",
        )
    shares = np.random.default_rng(seed).uniform(size=found.order.size)
    with Progress("one_step_predict", "observations", found.order.size, progress) as bar:
        rows = dict(_predict(_steps(found, method == "cdf", exact), method, joint, shares, bar))
    return _table(found, [rows.get(k, {}) for k, _ in enumerate(shares)])


def _steps(found: Observations, has_tails: bool, exact: bool) -> Iterator[Stepper | None]:
    """One at each observation, or None if that has no distribution. Separate parts come one after another."""
    for scope in find_scopes(found, has_tails, exact):
        step = Stepper(found, scope)
        yield from (step if step.advance() else None for _ in scope.numbers)


def _predict(
    steps: Iterator[Stepper | None],
    method: Method | None,
    joint: list[Row],
    shares: np.ndarray,
    bar: Progress,
) -> Iterator[tuple[int, Row]]:
    """The number and row of each observation that has a distribution."""
    replaced = []
    for step in steps:
        bar.tick()
        if step is None:
            continue
        share = shares[k := step.number]
        if method in ("cdf", "oneStepGeneric"):
            yield k, (methods.cdf if method == "cdf" else methods.generic)(step, share)
        else:
            normal = methods.at_mode if method == "oneStepGaussian" else methods.off_mode
            row = joint[k] if joint else normal(step)
            tolerance = NEARLY_NORMAL if method else NORMAL
            if (step.found.is_normal and not joint) or methods.is_near_normal(step, row, tolerance):
                yield k, row
            elif method is None:
                yield k, methods.generic(step, share)
            elif abs((right := methods.generic(step, share)["residual"]) - row["residual"]) <= FAR_OFF:
                yield k, row
            else:
                replaced.append(step.found.labels[k])
                yield k, dict.fromkeys(row, nan) | {"residual": right}
    if replaced:
        message = f"The data are too far from normal for {method} at {listed(replaced)}"
        warnings.warn(f"{message}, so oneStepGeneric gave the residuals there", ResidualWarning, stacklevel=3)


def _table(found: Observations, rows: list[Row]) -> pd.DataFrame:
    """It has the columns that all methods used have in common."""
    from tmbpy.figures.tables import OneStepResiduals  # which imports pandas

    given = [row for row in rows if row] or [{"residual": nan}]
    columns = [name for name in given[0] if all(name in row for row in given)]
    table = OneStepResiduals(rows, found.index, columns, float)
    table.insert(0, "observation", found.observed)
    if failed := [found.labels[k] for k in np.flatnonzero(table["residual"].isna())]:
        message = f"{listed(failed)} could not be predicted. {UNDETERMINED_ADVICE}"
        if found.has_own_indicator:
            message += (
                f". The indicator {found.indicator_name} must also multiply each one's term, and range= must "
                "give the support of a density that is written by hand"
            )
        warnings.warn(message, ResidualWarning, stacklevel=3)
    return table


def _described(found: Observations, discrete: bool | None, discrete_support: Any, ends: Any) -> Observations:
    """With what the caller says of the distribution."""
    if not (count := found.order.size):
        raise ValueError("There are no observations to predict")
    values = found.observed
    atoms = None if discrete_support is None else np.unique(np.asarray(discrete_support, float))
    if discrete is None and atoms is None and found.has_own_indicator and (values == np.round(values)).all():
        raise ValueError(
            "The observations are all whole numbers. Say whether they are counts, with discrete="
        )
    if discrete is None and atoms is not None and ends is None:
        discrete = not found.has_atom.any()
    if discrete is not None:
        found = replace(found, is_discrete=np.full(count, discrete))
    if ends is None and discrete and np.isinf(found.ranges).all() and values.min() >= 0:
        ends = (0, inf)
    if ends is not None:
        is_normal = found.is_normal and bool(np.isinf(ends).all())
        found = replace(found, ranges=np.tile(np.asarray(ends, float), (count, 1)), is_normal=is_normal)
    lower, upper = found.ranges.T
    is_atom = np.isin(values, [] if atoms is None else atoms)
    is_count = (np.abs(values - np.round(values)) < WHOLE) & (atoms is None)
    is_possible = is_atom | ((lower <= values) & (values <= upper) & (is_count | ~found.is_discrete))
    for k in np.flatnonzero(~is_possible):
        raise model_error(ValueError, f"{found.labels[k]} is {values[k]}, which is outside the support")
    return replace(found, atoms=atoms)


def _full_gaussian(found: Observations) -> tuple[list[Row], bool]:
    """The rows, and whether they are exact."""
    from scipy.linalg import cholesky, solve_triangular

    if (count := found.order.size) > MOST_JOINT_OBSERVATIONS:
        raise ValueError(f"fullGaussian takes at most {MOST_JOINT_OBSERVATIONS} observations, not {count}")
    opened = open_up(found, is_random=True)
    if not is_determined(opened.evaluator, point := opened.point(None)):
        raise model_error(
            ValueError, f"fullGaussian finds no joint normal distribution. {UNDETERMINED_ADVICE}"
        )
    workspace = opened.evaluator.at(point)
    places = opened.effects.blocks[found.values_name].positions[found.order]
    covariance = np.empty((count, count), order="F")
    for k, place in enumerate(places):
        covariance[:, k] = workspace.solve(np.arange(point.mode.size) == place)[places]
    factor = cholesky(covariance, lower=True, overwrite_a=True)
    residuals = solve_triangular(factor, found.observed - point.mode[places], lower=True)
    triples = zip(found.observed, factor.diagonal(), residuals, strict=True)
    rows = [{"mean": y - sd * residual, "sd": sd, "residual": residual} for y, sd, residual in triples]
    return rows, bool(np.isinf(found.ranges).all()) and is_quadratic(opened, opened.start)
