"""The observations of a model as parameters, each with an indicator that can switch its density off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from tmbpy import _core, gaussian
from tmbpy._core import Role
from tmbpy.errors import ModelError, model_error
from tmbpy.functions.table import ENTRIES, Support, ends
from tmbpy.inference.display import pd
from tmbpy.objective import Objective
from tmbpy.objective.layout import Block, listed
from tmbpy.objective.problem import Problem
from tmbpy.objective.simulation import refusals, survey
from tmbpy.objective.variables import Series, Variables, all_series, select_series

#: Names for the parameters that are added where the densities get indicators. Messages may show them.
VALUES, INDICATORS = "one-step values", "one-step indicators"

NORMAL = ("dnorm", *gaussian.__all__)

#: A gradient is linear if its second difference is within this share of its size, which leaves room for
#: the rounding of a long sum.
LINEAR_WITHIN = 1e-8
#: So many observations show the spread of all.
MOST_TYPICAL = 1001

ADVICE = (
    "A model can instead take an array of ones as data, and multiply each observation's log-likelihood by "
    "its element. data_term_indicator= then names that array."
)


@dataclass(frozen=True)
class Observations:
    """Vectors here have one entry for each observation that the model has a parameter for."""

    #: The model with its fixed effects held, and all that it needs but the two parameters named below.
    problem: Problem
    values_name: str
    indicator_name: str | None
    #: In the shape that the model takes.
    values: np.ndarray
    #: Positions in `values`, column-major: those to predict in their order, and those to condition on.
    order: np.ndarray
    conditional: np.ndarray
    #: For each of `order`: its name in messages and in the table, and what is known of its distribution.
    labels: list[str]
    index: Sequence[Any]
    is_discrete: np.ndarray
    ranges: np.ndarray
    #: Whether the lower end of the range has mass of its own.
    has_atom: np.ndarray
    #: Whether the distribution given earlier observations is known to be normal.
    is_normal: bool
    #: The values that have mass, if the caller has named them.
    atoms: np.ndarray | None = None

    @property
    def has_own_indicator(self) -> bool:
        """If so, nothing is known of the densities but what evaluating the model shows."""
        return self.problem.one_step is None

    @cached_property
    def observed(self) -> np.ndarray:
        """The values to predict, in their order."""
        return self.values.ravel("F")[self.order]

    @cached_property
    def typical(self) -> np.ndarray:
        """Those in ascending order, or an even sample of them from the least to the greatest."""
        count = self.order.size
        return np.sort(self.observed)[np.linspace(0, count - 1, min(count, MOST_TYPICAL)).round().astype(int)]


@dataclass(frozen=True)
class _Item:
    """The data to predict, as the user knows them. Positions count from 0 within it, column-major."""

    name: str
    series: Series
    #: Its pandas index, if it has one.
    rows: Any

    def labels(self, positions: np.ndarray) -> list[str]:
        is_column = self.name != self.series.array
        values = np.empty(len(self.series.entries)) if is_column else self.series.values
        return Block(self.name, values, positions).labels(positions)

    def index(self, positions: np.ndarray) -> Sequence[Any]:
        return self.labels(positions) if self.rows is None else self.rows[positions]

    def positions(self, given: Any, what: str) -> np.ndarray:
        is_mask = isinstance(given, pd.Series) and given.dtype == bool and given.index.is_unique
        if is_mask and self.rows is not None and self.rows.isin(given.index).all():
            given = given.loc[self.rows]
        size, array = len(self.series.entries), np.asarray([] if given is None else given)
        if array.dtype == bool and array.size == size:
            return np.flatnonzero(array.ravel("F"))
        if array.dtype == bool or array.ndim > 1 or not np.isin(array, np.arange(size)).all():
            raise ValueError(
                f"{what} must be a mask of the {size} observations, or positions from 0 among them"
            )
        if np.unique(array).size < array.size:
            raise ValueError(f"{what} holds a position twice")
        return array.astype(int).ravel()


def _row_labels(problem: Problem, series: Series) -> Any:
    """Those of a Series, or of the table that a column belongs to."""
    for name in (series.array, *series.holders[-1:]):
        if (labels := problem.labels.get(name)) and labels.axes:
            rows = labels.axes[0]
            return rows if rows is not None and len(rows) == len(series.entries) else None
    return None


def find_observations(
    obj: Objective, par: Any, name: str | None, indicator: str | None, subset: Any, conditional: Any
) -> Observations:
    x, problem = obj.all_parameters(par), obj.problem
    series, at_densities = all_series(problem.data), problem.program.shows_densities and indicator is None
    heading = f"No one-step residuals for {problem.program.name}"
    if name is None and at_densities:
        with refusals(heading, "observation_name= names the data."):
            names = survey(problem, obj.layout, x)[0]
    else:
        names = select_series([name] if name else [], series, "observation_name")
    if not names and at_densities:
        message = f"{heading}: no data are the first argument of one of tmbpy's densities"
        raise model_error(ValueError, f"{message}.\n{ADVICE}")
    if len(names) != 1:
        message = f"observation_name must name one of {listed(names or list(series))}"
        if any(series[each].holders for each in names):
            message += ". To take the arrays of a list together, concatenate them and index the result"
        raise model_error(ValueError, message)
    item = _Item(names[0], series[names[0]], _row_labels(problem, series[names[0]]))

    current = {key: np.asarray(values) for key, values in obj.layout.unpack(x).items()}
    held = {key: np.full(values.size, -1) for key, values in current.items() if key not in problem.random}
    fixed = replace(
        problem, parameters={**problem.parameters, **current}, codes={**problem.codes, **held}, profile=()
    )
    given = item.positions(conditional, "conditional")
    order = None if subset is None else item.positions(subset, "subset")
    if order is not None:
        chosen = item.series.values.ravel("F")[item.series.entries][order]
        order = order[~np.isnan(chosen.astype(float))]
    if order is not None and (both := np.intersect1d(order, given)).size:
        raise ValueError(f"subset and conditional both hold {both[0]}")
    if not at_densities:
        return _by_indicator(fixed, indicator, item, order, given)
    roles = dict.fromkeys(problem.random, Role.HELD) | {names[0]: Role.OBSERVED}
    with refusals(heading, ADVICE):
        found = _at_densities(fixed, Variables(problem, obj.layout, x, roles), item, order, given)
    return replace(found, is_normal=found.is_normal and is_quadratic(obj, x))


def _by_indicator(
    problem: Problem, indicator: str | None, item: _Item, order: np.ndarray | None, given: np.ndarray
) -> Observations:
    """For a model that has an indicator of its own, or a template that has none."""
    chosen = item.series
    values, first = chosen.values.astype(float), chosen.entries.start
    is_present = np.isfinite(values.ravel("F"))
    weights = all_series(problem.data).get(indicator or "") if problem.program.shows_densities else None
    if weights and weights.values.size == values.size:
        is_present &= weights.values.ravel("F") != 0
    if order is None:
        order = np.setdiff1d(np.flatnonzero(is_present[chosen.entries]), given)
    labels, index, unknown = item.labels(order), item.index(order), np.zeros(order.size, bool)
    order, given = order + first, given[is_present[given + first]] + first
    for k in np.flatnonzero(~is_present[order]):
        raise model_error(ValueError, f"{labels[k]} is missing, so it has no residual")
    ranges = np.tile([-inf, inf], (order.size, 1))
    return Observations(
        problem, chosen.array, indicator, values, order, given, labels, index, unknown, ranges, unknown, False
    )


def is_quadratic(obj: Objective, x: np.ndarray) -> bool:
    """In the random effects. If not, as with a random variance, normal densities do not mix to a normal."""
    is_random = obj.layout.mask(obj.problem.random)
    step = is_random * np.cos(np.arange(x.size)) * (1 + np.abs(x))
    slopes = np.array([obj.joint.gr(x + k * step)[is_random] for k in range(3)])
    with np.errstate(invalid="ignore"):
        bends, sizes = np.abs(np.diff(slopes, 2, axis=0)), np.abs(slopes).sum(axis=0)
    return bool((np.isfinite(sizes) & (bends <= LINEAR_WITHIN * sizes)).all())


def _support(density: str, is_discrete: bool) -> Support:
    """An element of a vector is predicted as a count, or as a normal variable."""
    return ENTRIES[density].support if density in ENTRIES else Support.counts if is_discrete else Support.line


def _at_densities(
    problem: Problem, variables: Variables, item: _Item, order: np.ndarray | None, given: np.ndarray
) -> Observations:
    series = item.series
    inputs = variables.layout.blocks[series.array].positions[series.entries]
    wanted = np.setdiff1d(np.arange(inputs.size), given) if order is None else order
    # The last rank, for missing values, is not read.
    ranks = np.full(variables.layout.size + 1, inputs.size)
    ranks[inputs[wanted]], ranks[inputs[given]] = np.arange(wanted.size), -1
    if not (rows := _core.list_observations(variables.model, variables.inputs, ranks[:-1])):
        raise ModelError(f"{series.array} is not the first argument of one of tmbpy's densities")
    owners, numbers, densities, is_discrete, z, slopes, offsets, needs = map(
        np.array, zip(*rows, strict=True)
    )
    places = np.full(ranks.size, -1)
    places[owners] = np.arange(owners.size)
    places = places[inputs]
    if order is not None and (without := wanted[places[wanted] < 0]).size:
        raise ModelError(f"{item.labels(without)[0]} has no density")
    wanted, given = wanted[places[wanted] >= 0], given[places[given] >= 0]
    order, used = places[wanted], places[np.r_[wanted, given]]
    for k in used[(needs[used] >= 0) & (ranks[needs[used]] > ranks[owners[used]])]:
        labels = variables.layout.labels
        raise ModelError(
            f"the density of {labels[owners[k]]} takes {labels[needs[k]]} as known, which must "
            "come earlier in subset=, or be in conditional="
        )

    supports = [_support(densities[k], is_discrete[k]) for k in order]
    bounds = np.reshape([ends(support) for support in supports], (-1, 2))
    ranges = np.sort((bounds - offsets[order, None]) / slopes[order, None])
    one_step = _core.OneStep(
        numbers=numbers.tolist(), z=z, slopes=slopes, values=VALUES, indicators=INDICATORS
    )
    return Observations(
        replace(problem, one_step=one_step),
        VALUES,
        INDICATORS,
        z,
        order,
        places[given],
        item.labels(wanted),
        item.index(wanted),
        is_discrete[order],
        ranges,
        np.array([support is Support.zero_or_positive for support in supports], bool),
        bool(np.isin(densities[order], NORMAL).all()),
    )


def open_up(observations: Observations, rows: int = 1, is_random: bool = False) -> Objective:
    """The object with the values to predict as parameters. Unless they are random, the indicators are too.

    Those have a row for the densities, and may have one for each tail.
    """
    problem, name, indicator = observations.problem, observations.values_name, observations.indicator_name
    size, sequence = observations.values.size, np.r_[observations.conditional, observations.order]
    codes, ranks, switches = np.full(size, -1), np.full(size, size), np.zeros(rows * size)
    codes[observations.order] = np.arange(observations.order.size)
    ranks[sequence], switches[sequence] = np.arange(sequence.size), 1
    parameters = {**problem.parameters, name: observations.values}
    maps, program = {**problem.codes, name: codes}, problem.program
    if indicator:
        shape = observations.values.shape if program.shows_densities and rows == 1 else switches.shape
        parameters[indicator] = switches.reshape(shape, order="F")
        maps[indicator] = np.full(switches.size, -1) if is_random else np.arange(switches.size)
    one_step = problem.one_step or _core.OneStep(ranks=ranks.tolist())
    random = (*problem.random, name) if is_random else problem.random
    problem = replace(problem, settings=replace(problem.settings, quadrature=1))
    opened = Objective(replace(problem, parameters=parameters, codes=maps, random=random, one_step=one_step))
    if name not in opened.layout.blocks:
        raise model_error(ValueError, f"{program.name} does not read {name} as real data")
    if indicator and indicator not in opened.layout.blocks:
        raise model_error(ValueError, f"{program.name} has no DATA_VECTOR_INDICATOR({indicator}, {name})")
    return opened
