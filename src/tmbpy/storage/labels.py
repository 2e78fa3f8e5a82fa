"""The labels of rows as plain values."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd


def plain_labels(index: pd.Index) -> dict[str, Any]:
    facts: dict[str, Any]
    if isinstance(index, pd.MultiIndex):
        facts = {"levels": [plain_labels(level) for level in index.levels], "codes": list(index.codes)}
    elif isinstance(index, pd.CategoricalIndex):
        facts = {"categories": plain_labels(index.categories), "codes": index.codes, "ordered": index.ordered}
    elif isinstance(index, pd.IntervalIndex):
        facts = {"ends": [plain_labels(index.left), plain_labels(index.right)], "closed": index.closed}
    elif isinstance(index.dtype, np.dtype) and index.dtype != object:
        facts = {"values": index.to_numpy(), "type": str(index.dtype)}
    else:
        kind = "date" if index.dtype == object and index.inferred_type == "date" else str(index.dtype)
        facts = {"values": [_plain(label) for label in index], "type": kind}
    return facts | {"name": _plain(index.name)}


def index_from(facts: dict[str, Any]) -> pd.Index:
    match facts:
        case {"levels": described, "codes": codes}:
            levels = [index_from(level) for level in described]
            return pd.MultiIndex(levels, codes, names=[level.name for level in levels])
        case {"categories": categories, "codes": codes, "ordered": ordered}:
            index = pd.Index(pd.Categorical.from_codes(codes, index_from(categories), ordered))
        case {"ends": ends, "closed": closed}:
            index = pd.IntervalIndex.from_arrays(*map(index_from, ends), closed)
        case {"values": list(values), "type": kind}:
            index = pd.Index([_hashable(label) for label in values], dtype=object, tupleize_cols=False)
            with suppress(TypeError, ValueError, ImportError):  # a type that this pandas lacks stays as text
                index = pd.Index(pd.to_datetime(index).date) if kind == "date" else index.astype(kind)
        case _:
            index = pd.Index(facts["values"])
    return index.rename(_hashable(facts["name"]))


def _plain(label: Any) -> Any:
    if isinstance(label, tuple):
        return [_plain(part) for part in label]
    if pd.isna(label) is True:
        return None
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    return label if type(label) in (bool, int, float) else str(label)


def _hashable(label: Any) -> Any:
    return tuple(map(_hashable, label)) if isinstance(label, list) else label
