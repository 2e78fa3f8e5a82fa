"""Data as variables of a Python model, so that a recording shows which density each has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from tmbpy import _core
from tmbpy.objective.data import Factor
from tmbpy.objective.layout import Block, Layout, unknown_name
from tmbpy.objective.problem import Problem


class Role(IntEnum):
    """As in cpp/simulation/trace.hpp."""

    FIXED = 1
    RANDOM = 2
    OBSERVED = 4
    HELD = 8
    GIVEN_EFFECT = 16
    GIVEN_DATA = 32
    SCALAR = 64


@dataclass(frozen=True)
class Series:
    """An array anywhere among the data, or one column of a table."""

    #: The data item that holds it, and the array itself, such as fleets and fleets[0]['catch'].
    item: str
    array: str
    values: np.ndarray
    #: Its positions in `values`, column-major.
    entries: range


def _arrays(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray | Factor):
        yield name, value.codes if isinstance(value, Factor) else value
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _arrays(f"{name}[{key!r}]", item)


def with_arrays(name: str, value: Any, changes: Mapping[str, np.ndarray]) -> Any:
    """A data item in which these arrays are replaced. Whole numbers stay whole where they can."""
    if isinstance(value, list):
        return [with_arrays(f"{name}[{k}]", item, changes) for k, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: with_arrays(f"{name}[{key!r}]", item, changes) for key, item in value.items()}
    if name not in changes:
        return value
    old, new = value.codes if isinstance(value, Factor) else value, np.asarray(changes[name])
    new = new.reshape(old.shape, order="F") if new.size == old.size else new
    with np.errstate(invalid="ignore"):
        converted = new.astype(old.dtype)
    new = converted if np.array_equal(converted, new) else new
    return Factor(new, value.levels) if isinstance(value, Factor) else new


def all_series(data: Mapping[str, Any]) -> dict[str, Series]:
    found = {}
    for item, value in data.items():
        for array, values in _arrays(item, value) if "." not in item else ():
            if columns := data.get(f"{array}.columns"):
                for k, column in enumerate(columns):
                    rows = range(k * len(values), (k + 1) * len(values))
                    found[f"{array}[{column!r}]"] = Series(item, array, values, rows)
            else:
                found[array] = Series(item, array, values, range(values.size))
    return found


def select_series(names: Iterable[str], series: Mapping[str, Series], what: str) -> list[str]:
    """Those that have these names, or lie within items that have."""
    selected = []
    for name in names:
        if not (inside := [each for each in series if each == name or each.startswith(f"{name}[")]):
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
        labels = self.layout
        self.inputs = _core.TraceInputs(
            np.concatenate(values), codes, self.owners, lambda k: labels.labels[k]
        )
