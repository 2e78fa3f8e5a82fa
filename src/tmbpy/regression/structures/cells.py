"""The cells of a random term: its groups, or its groups at each time or place. Each has its own effects."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.objective.labels import LARGEST_EXACT_INTEGER
from tmbpy.regression.formula.spelling import likeness
from tmbpy.regression.formula.syntax import Node
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.values import Factor, as_factor, level_numbers, ranks
from tmbpy.regression.formula.variables import Frame


class Placement(NamedTuple):
    """Each row's cell in a term, and what the row multiplies that cell's effects by.

    A row of a field lies between several cells, and has a column of `cells` and of `values` for each.
    """

    cells: np.ndarray
    values: np.ndarray

    def along(self, basis: np.ndarray) -> Self:
        """For effects that the `basis` multiplies."""
        return type(self)(
            self.cells, (self.values.reshape(-1, len(basis)) @ basis).reshape(self.values.shape)
        )

    def matrix(self, total: int, first: int = 0) -> sparse.csr_array:
        """The term's share of Z. Its effects begin at `first` among the `total`, and go cell by cell."""
        return side_by_side([(self, first)], total)


def side_by_side(shares: Sequence[tuple[Placement, int]], total: int) -> sparse.csr_array:
    """The sum of the matrices of several terms, each given with the position of its first effect."""
    values = np.hstack([each.values for each, _ in shares])
    kind = np.int32 if max(total, values.size) < np.iinfo(np.int32).max else np.int64
    places, end = np.empty(values.shape, kind), 0
    for (cells, own), first in shares:
        width = own.shape[1]
        within = cells[:, None] * width + np.arange(width) if cells.ndim == 1 else cells
        places[:, end : (end := end + width)] = first + within
    starts = np.arange(0, values.size + 1, end, dtype=kind)
    return sparse.csr_array((values.ravel(), places.ravel(), starts), shape=(len(values), total))


def group_keys(bar: Bar, frame: Frame, *others: np.ndarray) -> pd.DataFrame:
    """Each row's level of each grouping variable, and then the `others`, in columns numbered from 0."""
    keys = [pd.Categorical.from_codes(f.codes, f.levels, validate=False) for f in _factors(bar, frame)]
    return pd.DataFrame(dict(enumerate([*keys, *others])), copy=False)


def distinct_groups(bar: Bar, frame: Frame) -> tuple[np.ndarray, pd.DataFrame]:
    """`distinct` of the `group_keys`, without a table of all the rows."""
    factors = _factors(bar, frame)
    codes, firsts = _numbered((each.codes for each in factors), factors[0].codes.size, ranks)
    levels = [np.array(each.levels, dtype=object)[each.codes[firsts]] for each in factors]
    return codes, pd.DataFrame(np.array(levels).T, dtype=object, copy=False)


def _factors(bar: Bar, frame: Frame) -> list[Factor]:
    factors = []
    for variable in bar.groups:
        try:
            factors.append(as_factor(frame[variable]))
        except TypeError as error:
            raise model_error(TypeError, f"{variable} cannot give groups: {error}") from None
    return factors


def distinct(keys: pd.DataFrame, sort: bool = True) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's position among the distinct rows, and those."""
    arrays = (each.array for _, each in keys.items())
    columns = (each.codes if isinstance(each, pd.Categorical) else each.to_numpy() for each in arrays)
    codes, firsts = _numbered(columns, len(keys), ranks if sort else pd.factorize)
    cells = keys.take(firsts)
    cells.index = pd.RangeIndex(firsts.size)
    return codes, cells


def _numbered(columns: Iterable[np.ndarray], length: int, number: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the distinct rows, and the first row at each position."""
    codes = np.zeros(length, dtype=int)
    for column in columns:
        own, values = number(column)
        codes = number(codes * len(values) + own)[0] if codes.any() else own
    firsts = np.empty(codes.max(initial=-1) + 1, dtype=int)
    firsts[codes[::-1]] = np.arange(codes.size)[::-1]
    return codes, firsts


def lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether the rows of each inner group are all in one outer group."""
    parents = np.zeros(inner.max(initial=0) + 1, dtype=int)
    parents[inner] = outer
    return bool((parents[inner] == outer).all())


def only_variable(bar: Bar, what: str) -> Node:
    """The one before the bar, which holds the `what`."""
    if [len(term) for term in bar.inside.fixed] != [1]:
        name = bar.structure
        raise model_error(
            ValueError, f"{name}{bar.text} needs one {what} variable, as in {name}({what} + 0 | g)"
        )
    return bar.inside.fixed[0][0]


def refuse_respelt(variable: Node, known: pd.Series, given: pd.Series) -> None:
    """A file may turn the group 007 into 7, or North into north, which would then pass for a new group."""

    def plain(levels: list[str]) -> list[Any]:
        texts = [{"FALSE": "0", "TRUE": "1"}.get(level, level) for level in levels]
        pairs = zip(level_numbers(texts).tolist(), texts, strict=True)
        return [x if abs(x) < LARGEST_EXACT_INTEGER else likeness(text) for x, text in pairs]

    levels = known.unique().tolist()
    if new := sorted(set(given.unique().tolist()).difference(levels)):
        spellings = dict(zip(plain(levels), levels, strict=True))
        for level, key in zip(new, plain(new), strict=True):
            if key in spellings:
                raise model_error(
                    ValueError,
                    f"{variable} has the level {level!r} where the fit has {spellings[key]!r}. "
                    "Write it the same way, or if it is a new group give it another name.",
                )
