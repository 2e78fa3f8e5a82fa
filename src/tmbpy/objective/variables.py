"""Data as variables of a Python model, so that a recording shows which density each has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmbpy._core import Role, TraceInputs
from tmbpy.objective.data import Factor, Table, Unusable, bare, mapped, numbers_of, part_name
from tmbpy.objective.layout import Block, Layout, unknown_name
from tmbpy.objective.problem import Problem


@dataclass(frozen=True)
class Series:
    """An array anywhere among the data, or one column of a table."""

    #: The data item that holds it, and the array itself, such as fleets and fleets[0]['catch'].
    item: str
    array: str
    values: np.ndarray
    #: Its positions in `values`, column-major.
    entries: range
    #: The names of all that holds it, from the item inwards.
    holders: tuple[str, ...]


def all_series(data: Mapping[str, Any]) -> dict[str, Series]:
    found = {}

    def visit(name: str, value: Any, *holders: str) -> None:
        item = (*holders, name)[0]
        if isinstance(value, Table):
            rows = len(value.matrix)
            for k, column in enumerate(value.columns):
                entries = range(k * rows, (k + 1) * rows)
                found[part_name(name, column)] = Series(item, name, value.matrix, entries, (*holders, name))
        elif isinstance(values := numbers_of(value), np.ndarray):
            found[name] = Series(item, name, values, range(values.size), holders)
        elif isinstance(inner := bare(value), list | dict):
            for key, part in inner.items() if isinstance(inner, dict) else enumerate(inner):
                visit(part_name(name, key), part, *holders, name)

    for name, value in data.items():
        visit(name, value)
    return found


def _like(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Whole numbers stay whole where they can."""
    with np.errstate(invalid="ignore"):
        converted = new.astype(old.dtype)
    return converted if np.array_equal(converted, new) else new


def with_arrays(problem: Problem, changes: Mapping[str, np.ndarray]) -> Problem:
    """With these arrays replaced, wherever they lie among the data."""
    data = mapped(problem.data, lambda name, old: _in_form_of(old, changes[name]) if name in changes else old)
    return problem.with_data({name: new for name, new in data.items() if new is not problem.data[name]})


def _in_form_of(value: Any, array: np.ndarray) -> Any:
    old, new = numbers_of(value), np.asarray(array)
    new = _like(old, new.reshape(old.shape, order="F") if new.size == old.size else new)
    if isinstance(value, Table):
        pairs = zip(value.columns.items(), new.T, strict=True)
        columns = {key: np.zeros((), _like(zero, column).dtype) for (key, zero), column in pairs}
        return Table(new, columns, value.index)
    return Factor(new, value.levels) if isinstance(value, Factor) else new


def as_given(name: str, value: Any) -> Any:
    """For `mapped`: a copy in a form that users know and `with_data` takes. None for what is unusable."""
    if isinstance(value, Unusable):
        return None
    if isinstance(value, Table):
        import pandas as pd

        table = pd.DataFrame(value.matrix, value.index, list(value.columns), copy=True)
        return table.astype({key: zero.dtype for key, zero in value.columns.items()})
    if isinstance(values := numbers_of(value), np.ndarray):
        return values.copy()[()]
    return value if isinstance(value, list | dict) else deepcopy(value)


def select_series(names: Iterable[str], series: Mapping[str, Series], what: str) -> list[str]:
    """Those that have these names, or lie within items that have."""
    selected = []
    for name in names:
        if not (inside := [key for key, each in series.items() if name in (key, *each.holders)]):
            raise unknown_name(name, series, what, "an array that the model takes")
        selected += inside
    return selected


class Variables:
    """The free parameters at `x`, followed by the finite entries of the series that have a role."""

    def __init__(
        self, problem: Problem, layout: Layout, x: np.ndarray, roles: Mapping[str, Role], sparse: bool = False
    ) -> None:
        """Parameters without a role are fixed. If `sparse`, zeros in a matrix stay constants."""
        blocks, values, end = dict(layout.blocks), [x], layout.size
        #: The names of the parameters and series, and which of them each variable belongs to.
        self.names = list(blocks)
        owners = [np.empty(end, int)]
        for number, block in enumerate(blocks.values()):
            owners[0][block.positions[block.positions >= 0]] = number
        for name, series in all_series(problem.data).items():
            if name not in roles:
                continue
            flat = series.values.ravel("F")[series.entries.start : series.entries.stop].astype(float)
            varies = np.isfinite(flat)
            if sparse and series.values.ndim > 1 and flat.any():
                varies &= flat != 0
            if series.array not in blocks:
                blocks[series.array] = Block(series.array, series.values, np.full(series.values.size, -1))
            values.append(flat[varies])
            start, end = end, end + values[-1].size
            blocks[series.array].positions[series.entries.start + np.flatnonzero(varies)] = np.arange(
                start, end
            )
            owners.append(np.full(end - start, len(self.names)))
            self.names.append(name)

        self.layout = Layout(Block(b.name, b.values.astype(float), b.positions) for b in blocks.values())
        self.owners = np.concatenate(owners)
        codes = np.array([roles.get(name, Role.FIXED) for name in self.names], int)[self.owners]
        # What counts as random is recorded as scalar code, in which each element's dependence shows.
        is_drawn = (codes & (Role.RANDOM if sparse else Role.RANDOM | Role.OBSERVED)) > 0
        self.model = problem.model(self.layout, is_drawn)
        named = self.layout  # the core keeps the function, which must not hold `self` in a circle
        self.inputs = TraceInputs(np.concatenate(values), codes, self.owners, lambda k: named.labels[k])
