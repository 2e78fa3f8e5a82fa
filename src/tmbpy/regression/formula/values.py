"""The values that variables take, and the way to them from the columns of a table.

A value is a vector of numbers (NaN where missing), a `Factor` or a `Basis`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.objective.data import Unusable, named_items
from tmbpy.objective.labels import LARGEST_EXACT_INTEGER, is_reordering, shown
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.formula import spelling
from tmbpy.regression.formula.syntax import Node


@dataclass(frozen=True, eq=False)
class Factor:
    #: Positions in `levels`, and -1 where missing.
    codes: np.ndarray
    levels: list[str]
    kind: spelling.FactorKind = "declared"
    contrast: str = "treatment"
    #: Whether the levels are a table's own text, which may spell numbers, and which the formula has not yet
    #: called a factor.
    is_raw: bool = False
    #: Whether texts such as n/a have been made missing.
    has_marks: bool = False

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, codes=self.codes[rows])

    def lookup(self, per_level: Any, missing: Any) -> np.ndarray:
        """For each row, its level's entry."""
        return np.append(per_level, missing)[self.codes]

    def with_levels(self, levels: Sequence[str]) -> Self:
        """Rows of any other level become missing."""
        places = {level: k for k, level in enumerate(levels)}
        moves = np.array([places.get(level, -1) for level in self.levels], dtype=int)
        return replace(self, codes=self.lookup(moves, -1), levels=list(levels))

    def used(self) -> Self:
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return self.with_levels([self.levels[k] for k in np.flatnonzero(counts)])

    def without_marks(self, kept: Collection[str] = ()) -> Self:
        """With the texts that can only mean a missing value made missing, but for those that are `kept`."""
        marks = spelling.missing_marks(self.levels).difference(kept)
        levels = [level for level in self.levels if level not in marks]
        return replace(self.with_levels(levels), has_marks=True) if marks else self

    def spelt_numbers(self, mark: str = "", takes_percent: bool = False) -> np.ndarray:
        """The numbers that the levels spell, or the days of dates such as 2020-01-31."""
        factor = self.used()
        if (dates := iso_days(factor.levels)) is not None:
            return factor.lookup(dates, np.nan)
        found = spelling.read_numbers(factor.levels, mark)
        if found.unit == "%" and not takes_percent:
            raise TypeError(
                f"it holds percentages such as {factor.levels[0]!r}. as.numeric() gives the numbers before "
                "the % signs, and a hundredth of those gives shares"
            )
        return factor.lookup(found.values, np.nan)


@dataclass(frozen=True, eq=False)
class Basis:
    """Several columns of numbers, with what each adds to the variable's name."""

    columns: np.ndarray
    suffixes: list[str]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, columns=self.columns[rows])


class Days(np.ndarray):
    """Dates as days since 1970. As the levels of a factor they are dates again."""


Value = np.ndarray | Factor | Basis
Frame = Mapping[Node, Value]


def label(item: Any) -> str:
    """A level's name. Equal numbers have equal names, whatever their types."""
    if type(item) is float and item.is_integer():  # the commonest, which the abstract types below make slow
        return str(int(item))
    if isinstance(item, str | bytes):
        return spelling.tidy(item if isinstance(item, str) else item.decode(errors="backslashreplace"))
    if isinstance(item, bool | np.bool_):
        return str(item).upper()
    if isinstance(item, Integral) or (isinstance(item, Real) and float(item).is_integer()):
        return str(int(item))  # type: ignore[call-overload]
    if isinstance(item, date):
        return str(item).removesuffix(" 00:00:00")
    return f"{item:.15g}" if isinstance(item, Real) else str(item)


def logical(truth: Any, is_missing: Any = False) -> Factor:
    return Factor(np.where(is_missing, -1, np.atleast_1d(truth).astype(int)), ["FALSE", "TRUE"], "logical")


def has_labels(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and value.kind != "logical")


def numbers(value: Any, mark: str = "") -> np.ndarray:
    if isinstance(value, Basis):
        raise TypeError("it has several columns")
    if not isinstance(value, Factor):
        return np.asarray(value, dtype=float)
    if value.kind == "logical":
        return value.lookup([0.0, 1.0], np.nan)
    if not value.is_raw:
        raise TypeError(f"it holds labels such as {next(iter(value.levels), '')!r}, not numbers")
    return value.without_marks().spelt_numbers(mark)


def iso_days(texts: Sequence[str]) -> np.ndarray | None:
    """None unless all are dates or months, written with the year first."""
    if texts and all(re.match(r"\d{4}-\d\d(-\d\d|$)", text) for text in texts):
        with suppress(ValueError):
            return days(texts)
    return None


def level_numbers(levels: Sequence[str]) -> np.ndarray:
    """The levels read as numbers, with NaN for those that are not."""
    return np.asarray(pd.to_numeric(np.array(levels, dtype=object), errors="coerce"), dtype=float)


def days(dates: Any) -> np.ndarray:
    moments = pd.to_datetime(pd.Series(dates), utc=True, format="ISO8601")
    since = (moments - pd.Timestamp("1970", tz="UTC")) / pd.Timedelta(days=1)
    return since.to_numpy(dtype=float, na_value=np.nan).view(Days)


def ranks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place among the distinct ones, and those in order. Whole numbers may become integers."""
    if values.dtype.kind in "fi" and values.size:
        least, most = float(values.min()), float(values.max())
        is_close = most - least < 4 * values.size and max(most, -least) < LARGEST_EXACT_INTEGER
        if is_close and ((whole := values.astype(int)) == values).all():
            whole -= int(least)
            is_used = np.bincount(whole) > 0
            return whole if is_used.all() else (is_used.cumsum() - 1)[whole], np.flatnonzero(is_used) + int(
                least
            )
    codes, items = pd.factorize(values, sort=True)
    return codes, np.asarray(items)


def as_factor(value: Any) -> Factor:
    if isinstance(value, Basis):
        raise TypeError("it has several columns")
    if isinstance(value, Factor):
        return value
    codes, items = ranks(np.atleast_1d(np.asarray(value)))
    if items.dtype.kind == "i" and not isinstance(value, Days):
        return Factor(codes, list(map(str, items.tolist())))
    return _labelled(codes, pd.to_datetime(items, unit="D").round("ms") if isinstance(value, Days) else items)


def text_factor(items: Any) -> Factor:
    factor = _labelled(*pd.factorize(items))
    levels = sorted(factor.levels, key=spelling.dictionary_order)
    return replace(factor.with_levels(levels), kind="text")


def is_missing(value: Value) -> np.ndarray:
    if isinstance(value, Factor):
        return value.codes < 0
    return np.isnan(value.columns).any(axis=1) if isinstance(value, Basis) else pd.isna(value)


def _labelled(codes: np.ndarray, items: Any) -> Factor:
    places = dict[str, int]()
    merged = [places.setdefault(label(item), len(places)) for item in items.tolist()]
    return Factor(np.array([*merged, -1])[codes], list(places))


class Table:
    """A pandas or polars frame, or a dict of columns. A column is read when it is first asked for."""

    def __init__(self, data: Any, what: str = "data") -> None:
        self.what = what
        self._given: dict[str, Any] = {}
        for name, column in named_items(data, what).items():
            is_repeated = label(name) in self._given
            self._given[label(name)] = Unusable("several columns have this name") if is_repeated else column
        #: The first Series that was read.
        self._first: tuple[str, pd.Index] | None = None
        self._read: dict[str, Value] = {}
        lengths = [len(column) for column in self._given.values() if pd.api.types.is_list_like(column)]
        self.length = data.shape[0] if hasattr(data, "shape") else max(lengths, default=0)
        labelled = data.values() if isinstance(data, Mapping) else [data]
        indexes = [each.index for each in labelled if isinstance(each, pd.Series | pd.DataFrame)]
        #: The labels of a pandas frame's rows, or those that the Series in a dict share.
        self.index = indexes[0] if indexes and all(each.equals(indexes[0]) for each in indexes) else None

    @classmethod
    def of_values(cls, columns: Mapping[str, Value], length: int, what: str) -> Self:
        """Of columns that have been read already."""
        table = cls({}, what)
        table._given, table._read, table.length = dict(columns), dict(columns), length
        return table

    @property
    def names(self) -> list[str]:
        return list(self._given)

    def column(self, name: str, asker: str = "The formula") -> Value:
        if (name := label(name)) not in self._given:
            raise unknown_name(name, self._given, asker, f"a column of {self.what}")
        if name not in self._read:
            self._read[name] = self.read(self._given[name], f"The column {name}")
        return self._read[name]

    def read(self, column: Any, what: str) -> Value:
        if isinstance(column, Unusable):
            raise model_error(ValueError, f"{what} cannot be used: {column.reason}")
        if (shape := np.shape(column)) != (self.length,):
            raise model_error(ValueError, f"{what} has shape {shape}, but there are {self.length} rows")
        if isinstance(column, pd.Series):
            other, index = self._first = self._first or (what.replace("The ", "the ", 1), column.index)
            if is_reordering(column.index, index):
                raise model_error(
                    ValueError,
                    f"{what} has its labels in another order ({shown(column.index)}) than {other} "
                    f"({shown(index)}). Put them in one DataFrame, which aligns them.",
                )
        is_polars = type(column).__module__.startswith("polars")
        try:
            return _from_series(_from_polars(column) if is_polars else _as_series(column))
        except TypeError as error:
            raise model_error(TypeError, f"{what} cannot be used: {error}") from None


def _as_series(column: Any) -> pd.Series:
    return column if isinstance(column, pd.Series) else pd.Series(column)


def _from_polars(column: Any) -> pd.Series:
    if type(column.dtype).__name__ == "Enum":
        return pd.Series(pd.Categorical(column.to_list(), column.dtype.categories.to_list(), True))
    if column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count()):
        return pd.Series(column.to_numpy())
    return pd.Series(column.to_list(), dtype=object)


def _from_series(series: pd.Series) -> Value:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiu":  # the commonest, without pandas
        values = series.to_numpy().astype(float)
        if series.dtype.kind == "f" or np.abs(values).max(initial=0) < LARGEST_EXACT_INTEGER:
            return values
    if isinstance(series.dtype, pd.CategoricalDtype):
        factor = _labelled(series.cat.codes.to_numpy(), series.cat.categories)
        items = series.cat.categories.tolist()
        is_text = [isinstance(item, str) for item in items]
        is_sorted = any(is_text) and (not all(is_text) or spelling.is_alphabetical(items))
        is_automatic = is_sorted and not series.cat.ordered
        return replace(factor, kind="declared" if is_automatic else "ordered", is_raw=any(is_text))
    if isinstance(series.dtype, pd.StringDtype) and (factor := text_factor(series.array)).levels:
        return replace(factor, is_raw=True)
    missing = series.isna().to_numpy()
    present = series[missing == 0]
    kind = pd.api.types.infer_dtype(present)
    if missing.all():
        return np.full(len(series), np.nan)
    if kind == "boolean":
        return logical(series.to_numpy(dtype=bool, na_value=False), missing)
    if kind in ("datetime64", "datetime", "date"):
        return days(series)
    if kind in ("timedelta64", "timedelta"):
        return (pd.to_timedelta(series) / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)
    if kind == "integer" and max(int(present.max()), -int(present.min())) > LARGEST_EXACT_INTEGER:
        return series.astype(object).where(~missing, None).to_numpy()  # as floats, identifiers would merge
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        values = np.full(len(series), np.nan)
        values[~missing] = present.to_numpy(dtype=float)
        return values
    if kind == "complex":
        raise TypeError("it holds complex numbers")
    return replace(text_factor(series), is_raw=True)
