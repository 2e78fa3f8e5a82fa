"""The labels of pandas objects and the levels of Categoricals, which travel beside the numbers."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy import _core
from tmbpy.errors import model_error

if TYPE_CHECKING:
    from pandas import Index

#: For each axis of a parameter, the labels that its entries may have.
Orders = Sequence[Sequence["Index"]]
#: How many labels a message shows.
SHOWN = 4
#: Beyond it, a float does not hold every integer.
LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True, eq=False)
class Labels:
    """Of one array or table."""

    #: The rows, and for a table the columns. The rows of polars are None, and a bare Categorical has no axes.
    axes: tuple[Index | None, ...] = ()
    levels: Index | None = None
    is_parameter: bool = False

    @property
    def indexes(self) -> list[Index]:
        return [index for index in (*self.axes, self.levels) if index is not None]

    def to_core(self, column_types: Sequence[Any] = (), row_count: int | None = None) -> _core.InputLabels:
        *axes, levels = self._keys
        return _core.InputLabels(axes, levels, self.is_parameter, column_types, row_count)

    @cached_property
    def _keys(self) -> list[_core.Keys | None]:
        return [None if index is None else _keys_of(index) for index in (*self.axes, self.levels)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Labels, (self.axes, self.levels, self.is_parameter)


def as_index(labels: Iterable[Any]) -> Index:
    import pandas as pd

    return pd.Index(list(labels))


def is_default(index: Index) -> bool:
    """Whether these are the labels that pandas gives to what has none."""
    return index.equals(sys.modules["pandas"].RangeIndex(len(index)))


def is_reordering(a: Index, b: Index) -> bool:
    """Whether they hold the same labels once each, in different orders."""
    return len(a) == len(b) and not a.equals(b) and a.is_unique and b.is_unique and bool(a.isin(b).all())


def shown(index: Index) -> str:
    return ", ".join(map(repr, index[:SHOWN].tolist())) + ", ..." * (len(index) > SHOWN)


def start_labels(value: Any) -> Labels | None:
    """Those of a starting value, if it has any of its own."""
    if not _is_labelled(value) or all(map(is_default, value.axes)):
        return None
    return Labels(tuple(value.axes), is_parameter=True)


def orders_for(parameter: str, labels: Mapping[str, Labels]) -> Orders:
    """A parameter's entries are in the order of its starting value, or without labels in that of the data."""
    if (own := labels.get(parameter)) and own.is_parameter:
        return [[index] for index in own.indexes]
    return [[index for each in labels.values() if not each.is_parameter for index in each.indexes]] * 2


def in_order_of(value: Any, orders: Orders, what: str) -> Any:
    """A Series or DataFrame with each axis in the order that `orders` has for its labels, if there is one."""
    if not _is_labelled(value):
        return value
    for axis, (index, known) in enumerate(zip(value.axes, orders, strict=False)):
        if is_default(index) or any(index.equals(each) for each in known):
            continue
        found = [each for each in known if is_reordering(index, each)]
        if any(not each.equals(found[0]) for each in found):
            raise model_error(
                ValueError,
                f"{what} has the labels {shown(index)}, which the data hold in two orders. Give an array.",
            )
        value = value.reindex(found[0], axis=axis) if found else value
    return value


def _is_labelled(value: Any) -> bool:
    pd = sys.modules.get("pandas")
    return pd is not None and isinstance(value, pd.Series | pd.DataFrame)


def _keys_of(index: Index) -> _core.Keys:
    return _core.Keys(*_described(index), sys.modules["pandas"].__version__.startswith("2."))


def _described(index: Index) -> tuple[_core.Keys.Kind, bool, Any, Any]:
    """The kind of its labels, whether they sort, and their numbers or else their mixed keys."""
    pd, kinds = sys.modules["pandas"], _core.Keys.Kind
    is_sortable = not isinstance(index, pd.CategoricalIndex) or index.categories.is_monotonic_increasing
    if isinstance(index, pd.CategoricalIndex) or (index.dtype == object and index.nlevels == 1):
        index = pd.Index(index.tolist(), tupleize_cols=False)
    is_sortable &= "mixed" not in index.inferred_type
    if index.nlevels == 1 and not index.hasnans:
        if isinstance(index, pd.DatetimeIndex) and not index.nanosecond.any():
            return kinds.DATES, is_sortable, index.as_unit("us").asi8, []
        if index.dtype.kind in "iufb":
            if (np.abs(numbers := index.to_numpy(dtype=float)) < LARGEST_EXACT_INTEGER).all():
                return kinds.PLAIN, is_sortable, numbers, []
        elif index.inferred_type == "string" or all(map(_is_plain, index)):
            keys = [
                key if type(key) is int or key.isascii() else key.encode(errors="backslashreplace")
                for key in index.tolist()
            ]
            return kinds.PLAIN, is_sortable, [], keys
    hashes = pd.util.hash_pandas_object(index).to_numpy()
    return kinds.OTHERS, False, hashes % LARGEST_EXACT_INTEGER, []


def _is_plain(label: Any) -> bool:
    return isinstance(label, str) or (type(label) is int and abs(label) < LARGEST_EXACT_INTEGER)
