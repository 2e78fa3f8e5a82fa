"""Where named arrays lie in one vector, and the labels of its entries."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from tmbpy import _core
from tmbpy.errors import model_error
from tmbpy.objective.data import real_array
from tmbpy.objective.labels import Orders, in_order_of
from tmbpy.objective.nesting import flattened, within

#: A name that is this like a known one, on difflib's scale, is a slip, and needs no list of choices.
SLIP = 0.8
#: Searching more labels than these for one that is alike would make an error slow.
MOST_SUGGESTED = 1000


def unknown_name(name: object, known: Iterable[str], where: str, kind: str) -> Exception:
    known = list(known)
    hints = [f"Did you mean {close!r}?" for close in get_close_matches(str(name), known, 1)]
    if not get_close_matches(str(name), known, 1, cutoff=SLIP):
        hints.append(f"The choices are: {listed(known) or 'none'}.")
    return model_error(KeyError, " ".join([f"{where} names {name!r}, which is not {kind}.", *hints]))


def listed(labels: Sequence[str], limit: int = 12) -> str:
    """Words for a sentence: a, b and c."""
    if len(labels) > limit:
        return f"{', '.join(labels[:limit])} and {len(labels) - limit} more"
    return " and ".join(filter(None, [", ".join(labels[:-1]), *labels[-1:]]))


@dataclass(frozen=True)
class Block:
    name: str
    #: In the array's own shape. Entries that are not in the vector keep these values.
    values: np.ndarray
    #: Column-major, each entry's place in the vector, or -1. Entries may share a place.
    positions: np.ndarray

    @cached_property
    def is_free(self) -> bool:
        """Whether all its entries are in the vector."""
        return not self.positions.size or bool(self.positions.min() >= 0)

    def labels(self, entries: np.ndarray) -> list[str]:
        name, shape = self.name, self.values.shape
        if not shape or not entries.size:
            return [name] * entries.size
        indices = [axis.tolist() for axis in np.unravel_index(entries, shape, order="F")]
        if len(shape) == 1:
            return [f"{name}[{index}]" for index in indices[0]]
        template = ",".join(["%d"] * len(shape))
        return [f"{name}[{template % index}]" for index in zip(*indices, strict=True)]


class Layout:
    #: By name. Values that come with labels are put in these orders.
    orders: Mapping[str, Orders] = {}

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = {block.name: block for block in blocks}
        self.size = 1 + max((int(b.positions.max(initial=-1)) for b in self.blocks.values()), default=-1)

    @classmethod
    def of_reports(cls, reports: Iterable[tuple[str, np.ndarray]]) -> "Layout":
        """Arrays end to end. A name that is reported again gains a last axis, or is flat if shapes differ."""
        parts: dict[str, list[tuple[tuple[int, ...], np.ndarray]]] = {}
        end = 0
        for name, values in reports:
            start, end = end, end + values.size
            parts.setdefault(name, []).append((values.shape, np.arange(start, end)))
        blocks = []
        for name, calls in parts.items():
            shapes, places = zip(*calls, strict=True)
            positions, shape = np.concatenate(places), shapes[0]
            if len(calls) > 1:
                shape = (*shape, len(calls)) if len(set(shapes)) == 1 else positions.shape
            blocks.append(Block(name, np.zeros(shape), positions))
        return cls(blocks)

    def subset(self, names: Iterable[str]) -> "Layout":
        """The vector of just these arrays, in their present order."""
        names, blocks, size = set(names), [], 0
        for block in self.blocks.values():
            if block.name in names:
                free = block.positions >= 0
                shift = size - block.positions[free].min() if free.any() else 0
                blocks.append(Block(block.name, block.values, np.where(free, block.positions + shift, -1)))
                size = max(size, 1 + blocks[-1].positions.max(initial=-1))
        subset = Layout(blocks)
        subset.orders = self.orders
        return subset

    def mask(self, names: Iterable[str]) -> np.ndarray:
        """Which places belong to these arrays."""
        mask = np.zeros(self.size + 1, dtype=bool)
        for name in names:
            mask[self.blocks[name].positions] = True
        return mask[:-1]

    @cached_property
    def labels(self) -> list[str]:
        """A place that several entries share takes the label of the first."""
        return self.labels_between(0, self.size)

    def labels_between(self, first: int, end: int) -> list[str]:
        labels = np.empty(end - first, dtype=object)
        for block in self.blocks.values():
            if block.positions.size:
                is_wanted = (block.positions >= first) & (block.positions < end)
                entries = np.flatnonzero(is_wanted)[::-1]  # the last to be assigned stays
                labels[block.positions[entries] - first] = block.labels(entries)
        return labels.tolist()

    def unpack(self, vector: np.ndarray, held: float | None = None) -> dict[str, np.ndarray]:
        """The arrays by name. Entries that are not in the vector take `held`, or else their own values."""
        arrays = {}
        for name, block in self.blocks.items():
            if block.is_free:
                arrays[name] = np.asarray(vector[block.positions], float).reshape(
                    block.values.shape, order="F"
                )[()]
                continue
            flat = block.values.flatten("F") if held is None else np.full(block.values.size, held)
            free = block.positions >= 0
            flat[free] = vector[block.positions[free]]
            arrays[name] = flat.reshape(block.values.shape, order="F")[()]
        return arrays

    def vector(self, given: Any, default: np.ndarray, what: str) -> np.ndarray:
        """A copy of a user's vector, or `default` with the changes that a dict gives by name or label."""
        if type(given) is np.ndarray and given.shape == (self.size,) and given.dtype == float:
            return given.copy()
        if _is_by_name(given):
            return self._changed(default, given, what)
        if isinstance(given, Mapping) and not given:
            return default.copy()
        vector = real_array(given, what)
        if vector.size != self.size or (vector.size and vector.squeeze().ndim > 1):
            raise model_error(
                ValueError,
                f"{what} has shape {vector.shape}, but needs {self.size} values: {listed(self.labels)}",
            )
        return vector.ravel()

    def point(self, given: Any, default: np.ndarray, what: str) -> np.ndarray:
        """Like `vector`, but refuses to pass over a new value for an entry that is not in the vector."""
        may_be_held = _is_by_name(given) and not all(block.is_free for block in self.blocks.values())
        for name, places, values in self._items(given, what) if may_be_held else ():
            held = places < 0
            if held.all() or (held.any() and values.size > 1):
                block, entries = self._block(name), self._entries(name, what)
                own = block.values.ravel("F")[entries]
                for k in np.flatnonzero(held & (values != own))[:1]:
                    (label,) = block.labels(entries[[k]])
                    raise model_error(ValueError, f"{what} changes {label}, which map fixes at {own[k]:g}")
        return self.vector(given, default, what)

    def weights(self, given: Any, what: str) -> np.ndarray:
        """A linear combination. By name it is one of the arrays' entries, so shared ones add up."""
        if not _is_by_name(given):
            return self.vector(given, np.zeros(self.size), what)
        weights = np.zeros(self.size + 1)
        for name, places, values in self._items(given, what):
            if ((places < 0) & (values != 0)).any():
                raise model_error(ValueError, f"{what}[{name!r}] gives weight to an entry that map fixes")
            np.add.at(weights, places, values)
        return weights[:-1]

    def has(self, name: str) -> bool:
        """Whether this is the name of an array, list or dict here, or is like the label of an entry."""
        return bool(within(name, self.blocks)) or str(name).rpartition("[")[0].strip() in self.blocks

    def places(self, name: str, what: str) -> np.ndarray:
        """The places of the entries of an array, list or dict, or of the one with this label."""
        if inside := within(name, self.blocks):
            return np.concatenate([self.blocks[each].positions for each in inside])
        entries = self._entries(name, what)
        return self._block(name).positions[entries]

    def _block(self, name: str) -> Block:
        return self.blocks[name if name in self.blocks else name.rpartition("[")[0].strip()]

    def _entries(self, name: str, what: str) -> np.ndarray:
        """Column-major, all the entries of an array, or the one with this label."""
        if name in self.blocks:
            return np.arange(self.blocks[name].values.size)
        if indices := re.fullmatch(r".+\[([\d, ]+)\]", str(name)):
            with suppress(KeyError, ValueError):
                index = [int(k) for k in indices[1].split(",")]
                return np.array([np.ravel_multi_index(index, self._block(name).values.shape, order="F")])
        known = dict.fromkeys([*self.blocks, *self.labels[:MOST_SUGGESTED]])
        raise unknown_name(name, known, what, "among the parameters that are estimated here")

    def _items(self, given: Any, what: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each name of a dict with its places and its values, which are one or as many."""
        for name, value in flattened(given, self.blocks).items():
            value = in_order_of(value, self.orders.get(name, ()), f"{what}[{name!r}]")
            places, values = self.places(name, what), real_array(value, f"{what}[{name!r}]")
            shape = self.blocks[name].values.shape if name in self.blocks else ()
            if values.size != 1 and not fits(values.shape, shape):
                raise model_error(
                    ValueError, f"{what}[{name!r}] has shape {values.shape}, but {name} has shape {shape}"
                )
            yield name, places, values.ravel("F")

    def _changed(self, default: np.ndarray, changes: Mapping[str, Any], what: str) -> np.ndarray:
        vector = default.copy()
        for name, places, values in self._items(changes, what):
            if not places.size:
                continue
            free = places >= 0
            vector[places[free]] = flat = np.broadcast_to(values, places.shape)[free]
            if not np.array_equal(vector[places[free]], flat, equal_nan=True):
                raise model_error(
                    ValueError, f"{what}[{name!r}] differs between entries that map makes equal"
                )
        return vector


def adreported(run: _core.Run) -> np.ndarray:
    """All that a run gave to `adreport`, as `Layout.of_reports` lays it out."""
    return np.concatenate([np.empty(0), *(values.ravel("F") for _, values in run.adreports)])


def reported(run: _core.Run) -> dict[str, Any]:
    """What a run gave to `report` and to `adreport`, by name."""
    return Layout.of_reports(run.adreports).unpack(adreported(run)) | dict(run.reports)


def _is_by_name(given: Any) -> bool:
    return hasattr(given, "keys") and any(isinstance(key, str) for key in given.keys())  # noqa: SIM118


def fits(given: Sequence[int], shape: Sequence[int]) -> bool:
    """Whether values come flat or in `shape`. Axes of length 1 do not count."""
    axes = [n for n in given if n != 1]
    return prod(given) == prod(shape) and (len(axes) <= 1 or axes == [n for n in shape if n != 1])
