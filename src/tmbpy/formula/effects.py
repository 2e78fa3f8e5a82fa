"""Random terms: which effects there are, which rows they act on, and which follow one another in time."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.formula.columns import Columns, numbers_of
from tmbpy.formula.syntax import Node
from tmbpy.formula.terms import Bar
from tmbpy.formula.values import Factor, Value, as_factor, days, level_numbers
from tmbpy.formula.variables import Frame

TIME = "time"


@dataclass(frozen=True, eq=False)
class Clock:
    """How an ar1 term reads time."""

    #: The levels of a factor that are neither numbers nor dates, and so count as steps.
    levels: list[str] | None
    #: The gap to which the parameter refers.
    step: float
    #: Whether all gaps are whole steps. Only then can the correlation be negative.
    is_regular: bool


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """A cell is a group, or for ar1 a group at one time. Each has `width` effects."""

    part: str
    bar: Bar
    #: A row for each cell: its level of each grouping variable by position, and for ar1 its `TIME`.
    cells: pd.DataFrame
    columns: Columns | None = None
    clock: Clock | None = None

    @property
    def group(self) -> str:
        name = ":".join(map(str, self.bar.groups))
        return name if self.part == "cond" else f"{self.part}: {name}"

    @property
    def names(self) -> list[str]:
        return self.columns.names if self.columns else [f"ar1({self.bar.inside.fixed[0][0]})"]

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def size(self) -> int:
        return len(self.cells) * self.width

    @property
    def group_count(self) -> int:
        return len(self.links["firsts"]) if self.clock else len(self.cells)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The effects of a cell that are correlated, in the order of their parameters."""
        return [(j, k) for j in range(self.width) for k in range(j) if self.bar.structure == "us"]

    @property
    def parameter_count(self) -> int:
        return self.width + len(self.pairs) + bool(self.clock)

    @cached_property
    def links(self) -> dict[str, Any]:
        """For ar1: the cells that begin a series, and the others with their predecessors and gaps."""
        assert self.clock
        later, earlier, gaps = _successions(self.cells)
        steps = gaps / self.clock.step
        steps = np.where(_is_whole(steps), steps.round(), steps)
        distinct, codes = np.unique(steps, return_inverse=True)
        firsts = np.setdiff1d(np.arange(len(self.cells)), later)
        return {"firsts": firsts, "later": later, "earlier": earlier, "gaps": distinct, "gap_codes": codes}

    def values(self, frame: Frame, length: int) -> np.ndarray:
        """What each row multiplies the effects of its cell by."""
        return self.columns.matrix(frame, length) if self.columns else np.ones((length, 1))

    def extended(self, frame: Frame, length: int) -> tuple[RandomTerm, np.ndarray]:
        """The term with the new cells of these rows at its end, and the cell of each row."""
        keys = _keys(self.bar, frame, self.clock.levels if self.clock else None)
        both = pd.concat([self.cells.astype(object), keys.astype(object)], ignore_index=True)
        codes, cells = _distinct(both, sort=False)
        return replace(self, cells=cells), codes[len(self.cells) :]


def random_term(part: str, bar: Bar, frame: Frame) -> tuple[RandomTerm, np.ndarray]:
    """The term on the data of the fit, and the cell of each row."""
    if bar.structure != "ar1":
        codes, cells = _distinct(_keys(bar, frame, None), sort=True)
        return RandomTerm(part, bar, cells, Columns(bar.inside, frame)), codes
    variable = bar.inside.fixed[0][0]
    levels = _time_levels(variable, frame[variable])
    codes, cells = _distinct(_keys(bar, frame, levels), sort=True)
    if not (gaps := _successions(cells)[2]).size:
        raise model_error(ValueError, f"ar1 needs a group that is seen at two values of {variable}")
    return RandomTerm(part, bar, cells, clock=_clock(levels, gaps)), codes


def effect_matrix(codes: np.ndarray, values: np.ndarray, first: int, total: int) -> sparse.csr_array:
    """A term's share of Z. Its effects begin at `first` among the `total`, and go cell by cell."""
    length, width = values.shape
    places = first + codes[:, None] * width + np.arange(width)
    starts = np.arange(length + 1) * width
    return sparse.csr_array((values.ravel(), places.ravel(), starts), shape=(length, total))


def _keys(bar: Bar, frame: Frame, time_levels: list[str] | None) -> pd.DataFrame:
    keys: dict[int | str, Any] = {}
    for k, variable in enumerate(bar.groups):
        try:
            factor = as_factor(frame[variable])
        except TypeError as error:
            raise model_error(TypeError, f"{variable} cannot give groups: {error}") from None
        keys[k] = pd.Categorical.from_codes(factor.codes, factor.levels)
    if bar.structure == "ar1":
        variable = bar.inside.fixed[0][0]
        keys[TIME] = _times(variable, frame[variable], time_levels)
    return pd.DataFrame(keys)


def _distinct(keys: pd.DataFrame, sort: bool) -> tuple[np.ndarray, pd.DataFrame]:
    codes = keys.groupby(list(keys.columns), sort=sort, observed=True).ngroup().to_numpy()
    return codes, keys.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)


def _level_times(factor: Factor) -> np.ndarray:
    """The levels as numbers, or if they are dates as days. NaN for one that is neither."""
    if all(re.match(r"\d{4}-\d\d-\d\d", level) for level in factor.levels):
        with suppress(ValueError):
            return days(factor.levels)
    return level_numbers(factor)


def _time_levels(variable: Node, value: Value) -> list[str] | None:
    if not isinstance(value, Factor) or np.isfinite(_level_times(value)).all():
        return None
    if value.kind == "text":
        raise model_error(
            ValueError,
            f"The times in {variable} are text such as {value.levels[0]!r}, which gives neither their order "
            "nor their gaps. Use numbers, dates, or a Categorical whose levels are equal steps.",
        )
    return value.levels


def _times(variable: Node, value: Value, levels: list[str] | None) -> np.ndarray:
    if levels is None and not isinstance(value, Factor):
        return numbers_of(variable, value)
    factor = as_factor(value)
    if levels is None:
        times = factor.lookup(_level_times(factor), np.nan)
    else:
        times = factor.with_levels(levels).lookup(np.arange(len(levels)), np.nan)
    for code in factor.codes[np.isnan(times)][:1]:
        raise model_error(
            ValueError, f"{variable} has the new level {factor.levels[code]!r}, at no known time"
        )
    return times


def _successions(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell that follows another in its group, that other, and the time between them."""
    groups, times = _distinct(cells.drop(columns=TIME), sort=False)[0], cells[TIME].to_numpy(dtype=float)
    order = np.lexsort((times, groups))
    follows = np.diff(groups[order]) == 0
    later, earlier = order[1:][follows], order[:-1][follows]
    return later, earlier, times[later] - times[earlier]


def _is_whole(steps: np.ndarray) -> np.ndarray:
    return np.abs(steps - steps.round()) < 1e-6 * steps.clip(max=1)


def _clock(levels: list[str] | None, gaps: np.ndarray) -> Clock:
    typical = float(np.median(gaps))
    for step in gaps.min() / np.arange(1, 5):
        # With gaps of many steps, the correlation over one is all but 1, and its sign means nothing.
        if typical < 10 * step and _is_whole(gaps / step).all():
            return Clock(levels, float(step), is_regular=True)
    return Clock(levels, 10.0 ** round(np.log10(typical)), is_regular=False)
