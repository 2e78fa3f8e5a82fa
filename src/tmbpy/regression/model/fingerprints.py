"""Hashes of a table's columns, by which `anova` tells whether two fits have the same data."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from pandas.util import hash_array

from tmbpy.regression.formula.values import Factor, Value, level_numbers


class Hashed(Mapping[str, np.ndarray]):
    """A function of each column, worked out only when it is asked for, since few fits need it."""

    def __init__(self, columns: Mapping[str, Value], function: Callable[[Value], np.ndarray]) -> None:
        self._columns, self._function = columns, function

    def __getitem__(self, name: str) -> np.ndarray:
        return self._function(self._columns[name])

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


def fingerprints(columns: Mapping[str, Value], kept: Any, y: np.ndarray) -> tuple[Hashed, Hashed]:
    """The `checksums` and `hashes` of a design that has `kept` some rows."""
    return Hashed(columns, partial(_checksums, kept, y)), Hashed(columns, partial(_hashes, kept))


def paired(hashes: np.ndarray, y: np.ndarray) -> Any:
    """A checksum of a column's pairs with the response, in whatever order."""
    return hashes @ (hash_array(y) | np.uint64(1))


def _checksums(kept: Any, y: np.ndarray, column: Value) -> np.ndarray:
    hashes = _hashes(slice(None), column)
    return np.array([hashes @ hash_array(np.arange(hashes.size)), paired(hashes[kept], y)])


def _hashes(kept: Any, column: Value) -> np.ndarray:
    if isinstance(column, Factor):
        # Numbers are the same data when they are made into a factor.
        factor = column if column.kind == "logical" else column.used()
        read = np.arange(2.0) if factor.kind == "logical" else level_numbers(factor.levels)
        levels = np.array(factor.levels, dtype=object) if np.isnan(read).any() else read
        return factor[kept].lookup(hash_array(levels, categorize=False), np.uint64(0))
    return hash_array(np.asarray(column)[kept])
