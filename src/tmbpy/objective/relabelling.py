"""What labels and levels ask of a problem's data, when items are replaced and when a template reads them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.objective.data import (
    Columns,
    Factor,
    Labelled,
    Table,
    Unusable,
    mapped,
    numbers_of,
    part_name,
    parts,
)
from tmbpy.objective.labels import Labels, is_reordering, shown


def take_labels(
    data: Mapping[str, Any], known: Mapping[str, Labels]
) -> tuple[dict[str, Any], dict[str, Labels]]:
    """The data without their labels, and the labels by the name of each array.

    `known` are those that the same names had before. A Categorical keeps its known levels. A bare array, such
    as a simulated one, keeps the labels of the one that it replaces, unless other rows are relabelled.
    """
    labels, categoricals = dict(known), {name for name, each in known.items() if each.levels is not None}
    relabelled = {
        len(old.axes[0])
        for name, value in parts(data if known else {})
        if isinstance(value, Labelled) and (old := known.get(name)) and old.axes and old.axes[0] is not None
        if not (value.labels.axes and old.axes[0].equals(value.labels.axes[0]))
    }

    def settle(name: str, value: Any) -> Any:
        if name not in known and not isinstance(value, Labelled | Table):
            return value
        old, levels = known.get(name, Labels()), None
        if isinstance(value, Labelled):
            labels[name], levels, value = value.labels, value.labels.levels, value.value
        elif name in known:
            shape = _shape(value)
            fits = all(axis is None or (len(axis),) == shape[k : k + 1] for k, axis in enumerate(old.axes))
            labels[name] = old if fits and not relabelled & set(shape[:1]) else Labels(levels=old.levels)
        if isinstance(value, Table) and any(part_name(name, key) in categoricals for key in value.columns):
            pairs = zip(value.columns.items(), value.matrix.T, strict=True)
            return Columns({str(key): column.astype(zero.dtype) for (key, zero), column in pairs})
        if old.levels is None:
            return value
        settled = _as_levels(value, old.levels) if levels is None else _recoded(value, levels, old.levels)
        if settled is not value:
            labels[name] = replace(labels[name], levels=old.levels)
        return settled

    return mapped(data, settle), labels


def by_position(data: Mapping[str, Any], labels: Mapping[str, Labels]) -> dict[str, Any]:
    """A template goes by position, so it may not read an item whose labels another has in another order."""
    seen: list[tuple[str, Any]] = []

    def conflict(indexes: list[Any]) -> str | None:
        for index in indexes:
            for other, first in seen:
                if is_reordering(index, first):
                    return (
                        f"its labels ({shown(index)}) are those of {other} ({shown(first)}) in another "
                        "order, and a template goes by position. Give them one order with .reindex(), or "
                        "pass .to_numpy()"
                    )
        return None

    def check(name: str, value: Any) -> Any:
        given = labels.get(name, Labels())
        if reason := conflict([index for index in given.axes[:1] if index is not None]):
            return Unusable(reason)
        seen.extend(
            (name, index) for index in given.indexes if not any(index.equals(each) for _, each in seen)
        )
        return value

    checked = mapped(data, check)
    for name, given in labels.items():
        if given.is_parameter and (reason := conflict(given.indexes)):
            raise model_error(ValueError, f"The starting value of {name} cannot be used: {reason}")
    return checked


def _shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, Columns):
        return value.row_count, len(value)
    return numbers.shape if isinstance(numbers := numbers_of(value), np.ndarray) else ()


def _as_levels(value: Any, known: Any) -> Any:
    """Plain numbers in place of a Categorical are its codes, unless they are all among its levels."""
    if not (isinstance(value, np.ndarray) and value.ndim == 1 and known.dtype.kind in "iuf"):
        return value
    places = known.get_indexer(value)
    if (places < 0).any() or (places == value).all():
        return value
    if np.isin(value, np.arange(len(known))).all():
        return Unusable(
            f"its numbers may be the levels ({shown(known)}) of the Categorical that it replaces, or their "
            "codes. Give a Categorical"
        )
    return Factor(places.astype(np.int64), len(known))


def _recoded(value: Factor, levels: Any, known: Any) -> Factor | Unusable:
    """The codes of a Categorical that has `levels`, as those of the `known` levels."""
    is_present = ~np.isnan(value.codes)
    given = value.codes[is_present].astype(np.int64)
    places = known.get_indexer(levels)[given]
    if (places < 0).any():
        return Unusable(
            f"it has the new level {levels.tolist()[given[places.argmin()]]!r}, and the model was made "
            f"for the levels {shown(known)}. Call make_adfun again, with parameters for all the levels"
        )
    codes = value.codes.copy()
    codes[is_present] = places
    return Factor(codes, len(known))
