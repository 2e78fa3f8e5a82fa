"""Starting values and `map`: which entries of the parameters are free, and which are shared."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.objective.data import Factor, bare, plain_copy, real_array
from tmbpy.objective.layout import Block, Layout, fits


def map_codes(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Column-major, each entry's rank among the distinct codes, or -1 where it is fixed."""
    if given is None:
        return np.full(shape, -1).ravel()
    what = f"map[{name!r}]"
    codes = real_array(_labels_as_numbers(given, what), what)
    if not fits(codes.shape, shape):
        raise model_error(ValueError, f"{what} has shape {codes.shape}, but {name} has shape {shape}")
    codes = codes.ravel("F")
    if (codes < 0).any():
        raise model_error(ValueError, f"{what} holds a negative code. To fix an entry, write None.")
    free = ~np.isnan(codes)
    ranks = np.full(codes.size, -1)
    ranks[free] = np.unique(codes[free], return_inverse=True)[1]
    return ranks


def _labels_as_numbers(given: Any, what: str) -> Any:
    if isinstance(bare(plain_copy(given)), Factor):
        return given
    items = np.array(given, dtype=object)
    if any(isinstance(item, bool | np.bool_) for item in items.flat):
        raise model_error(TypeError, f"{what} holds booleans. Give free entries a code, and fixed ones None.")
    if not (labels := sorted({item for item in items.flat if isinstance(item, str)})):
        return given
    if not all(isinstance(item, str) or np.isnan(real_array([item], what)).all() for item in items.flat):
        raise model_error(TypeError, f"{what} mixes text and numbers")
    numbers = {label: rank for rank, label in enumerate(labels)}
    return np.reshape([numbers.get(item, np.nan) for item in items.flat], items.shape)


def lay_out(
    order: Iterable[str], values: Mapping[str, np.ndarray], codes: Mapping[str, np.ndarray]
) -> tuple[Layout, np.ndarray]:
    """The layout of all free parameters, and their starting values. A shared one starts at the mean."""
    blocks, starts, size = [], [np.empty(0)], 0
    for name in order:
        flat = values[name].ravel("F")
        if (ranks := codes.get(name)) is None:
            positions, start = np.arange(size, size + flat.size), flat
        else:
            free = ranks >= 0
            positions = np.where(free, ranks + size, -1)
            start = np.bincount(ranks[free], flat[free]) / np.bincount(ranks[free])
        blocks.append(Block(name, values[name], positions))
        starts.append(start)
        size += starts[-1].size
    return Layout(blocks), np.concatenate(starts)
