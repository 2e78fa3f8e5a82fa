"""Random terms: which effects there are, which rows they act on, and which follow one another in time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.regression.formula.columns import Columns
from tmbpy.regression.formula.spelling import likeness
from tmbpy.regression.formula.syntax import Node
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.values import Factor, as_factor, level_numbers
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.clock import Clock, find_clock, read_times, step_levels

TIME = "time"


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
        distinct, codes = np.unique(self.clock.steps(gaps), return_inverse=True)
        firsts = np.setdiff1d(np.arange(len(self.cells)), later)
        return {"firsts": firsts, "later": later, "earlier": earlier, "gaps": distinct, "gap_codes": codes}

    def values(self, frame: Frame, length: int) -> np.ndarray:
        """What each row multiplies the effects of its cell by."""
        return self.columns.matrix(frame, length) if self.columns else np.ones((length, 1))

    def extended(self, frame: Frame, length: int) -> tuple[RandomTerm, np.ndarray]:
        """The term with the new cells of these rows at its end, and the cell of each row."""
        keys = _keys(self.bar, frame, self.clock.levels if self.clock else None, self.cells)
        for k, variable in enumerate(self.bar.groups):
            _refuse_respelt(
                variable, *(pd.Index(each[k].unique(), dtype=object) for each in (self.cells, keys))
            )
        both = pd.concat([self.cells.astype(object), keys.astype(object)], ignore_index=True)
        codes, cells = _distinct(both, sort=False)
        return replace(self, cells=cells), codes[len(self.cells) :]


def random_term(part: str, bar: Bar, frame: Frame) -> tuple[RandomTerm, np.ndarray]:
    """The term on the data of the fit, and the cell of each row."""
    if bar.structure != "ar1":
        codes, cells = _distinct(_keys(bar, frame, None), sort=True)
        return RandomTerm(part, bar, cells, Columns(bar.inside, frame)), codes
    variable = bar.inside.fixed[0][0]
    levels = step_levels(variable, frame[variable])
    codes, cells = _distinct(_keys(bar, frame, levels), sort=True)
    if not (gaps := _successions(cells)[2]).size:
        raise model_error(ValueError, f"ar1 needs a group that is seen at two values of {variable}")
    return RandomTerm(part, bar, cells, clock=find_clock(frame[variable], levels, gaps)), codes


def effect_matrix(codes: np.ndarray, values: np.ndarray, first: int, total: int) -> sparse.csr_array:
    """A term's share of Z. Its effects begin at `first` among the `total`, and go cell by cell."""
    length, width = values.shape
    places = first + codes[:, None] * width + np.arange(width)
    starts = np.arange(length + 1) * width
    return sparse.csr_array((values.ravel(), places.ravel(), starts), shape=(length, total))


def _keys(
    bar: Bar, frame: Frame, time_levels: list[str] | None, known: pd.DataFrame | None = None
) -> pd.DataFrame:
    keys: dict[int | str, Any] = {}
    for k, variable in enumerate(bar.groups):
        try:
            factor = as_factor(frame[variable])
        except TypeError as error:
            raise model_error(TypeError, f"{variable} cannot give groups: {error}") from None
        factor = factor if known is None else factor.spelt_as(known[k].unique().tolist())
        keys[k] = pd.Categorical.from_codes(factor.codes, factor.levels)
    if bar.structure == "ar1":
        variable = bar.inside.fixed[0][0]
        known_times = () if known is None else known[TIME]
        keys[TIME] = read_times(variable, frame[variable], time_levels, np.array(known_times))
    return pd.DataFrame(keys)


def _distinct(keys: pd.DataFrame, sort: bool) -> tuple[np.ndarray, pd.DataFrame]:
    codes = keys.groupby(list(keys.columns), sort=sort, observed=True).ngroup().to_numpy()
    return codes, keys.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)


def _successions(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell that follows another in its group, that other, and the time between them."""
    groups, times = _distinct(cells.drop(columns=TIME), sort=False)[0], cells[TIME].to_numpy(dtype=float)
    order = np.lexsort((times, groups))
    follows = np.diff(groups[order]) == 0
    later, earlier = order[1:][follows], order[:-1][follows]
    return later, earlier, times[later] - times[earlier]


def _refuse_respelt(variable: Node, known: pd.Index, given: pd.Index) -> None:
    """A file may turn the group 007 into 7, or North into north, which would then pass for a new group."""

    def plain(levels: pd.Index) -> list[Any]:
        texts = [{"FALSE": "0", "TRUE": "1"}.get(level, level.strip()) for level in levels]
        read = level_numbers(Factor(np.arange(len(texts)), texts))
        return [x if abs(x) < 2**53 else likeness(text) for x, text in zip(read.tolist(), texts, strict=True)]

    if len(new := given.difference(known)):
        spellings = dict(zip(plain(known), known, strict=True))
        for level, key in zip(new, plain(new), strict=True):
            if key in spellings:
                raise model_error(
                    ValueError,
                    f"{variable} has the level {level!r} where the fit has {spellings[key]!r}. "
                    "Write it the same way, or if it is a new group give it another name.",
                )
