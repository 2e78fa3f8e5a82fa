"""The labels of pandas objects and the levels of Categoricals, which travel beside the numbers.

A Python model gets them as items named "NAME labels", which cpp/frontends/python/pandas reads.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy.errors import model_error

if TYPE_CHECKING:
    from pandas import Index

#: For each axis of a parameter, the labels that its entries may have.
Orders = Sequence[Sequence["Index"]]
#: How many labels a message shows.
SHOWN = 4


class Kind(IntEnum):
    """As in cpp/frontends/python/pandas/labels.hpp."""

    PLAIN = 0
    DATES = 1
    OTHERS = 2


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

    @cached_property
    def header(self) -> dict[str, Any]:
        """In the plain forms of data."""
        header = dict(zip(("rows", "columns"), map(_encoded, self.axes), strict=False))
        return (
            header | {"levels": _encoded(self.levels)} | ({"is_parameter": None} if self.is_parameter else {})
        )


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


def _encoded(index: Index | None) -> list[Any] | None:
    """Its kind, whether pandas sorts it as its keys sort, and the keys: numbers, or else one text."""
    if index is None:
        return None
    pd = sys.modules["pandas"]
    is_sortable = not isinstance(index, pd.CategoricalIndex) or index.categories.is_monotonic_increasing
    if isinstance(index, pd.CategoricalIndex) or (index.dtype == object and index.nlevels == 1):
        index = pd.Index(index.tolist(), tupleize_cols=False)
    kind, keys = Kind.PLAIN, _plain_keys(index)
    if isinstance(index, pd.DatetimeIndex) and not index.hasnans and not index.nanosecond.any():
        kind, keys = Kind.DATES, index.as_unit("us").asi8.astype(float)
    elif keys is None:
        kind, keys = Kind.OTHERS, (pd.util.hash_pandas_object(index).to_numpy() >> 11).astype(float)
    is_sortable &= kind != Kind.OTHERS and "mixed" not in index.inferred_type
    return [np.array(int(kind)), np.array(is_sortable), keys]


def _plain_keys(index: Index) -> np.ndarray | str | None:
    """None unless each is a text, or a number that a float holds exactly."""
    if index.nlevels > 1 or index.hasnans:
        return None
    if index.dtype.kind in "iufb":
        numbers = index.to_numpy(dtype=float)
        return numbers if (np.abs(numbers) < 2**53).all() else None
    items = index.tolist()
    if index.inferred_type == "string":
        text = "t" + "\0t".join(items) + "\0"
    elif all(isinstance(item, str) or (type(item) is int and abs(item) < 2**53) for item in items):
        text = "".join(f"t{item}\0" if isinstance(item, str) else f"n{item}\0" for item in items)
    else:
        return None
    return text.encode(errors="backslashreplace").decode() if text.count("\0") == len(items) else None
