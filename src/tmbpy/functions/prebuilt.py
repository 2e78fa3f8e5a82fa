"""Runs the prebuilt C++ functions on NumPy arrays, when a model is called as ordinary Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tmbpy import _core
from tmbpy.errors import model_error
from tmbpy.functions.table import ENTRIES, Entry, Kind, Row, Seed, Size, Values, describe, row_of


@dataclass(frozen=True)
class Prebuilt:
    """A row of the runtime's table, by its name.

    A compiled model calls the row itself, and plain Python calls it through the extension. So a function that
    only calls such rows is written once, and serves both.
    """

    name: str

    def __call__(self, *arguments: Any, **seed: Any) -> Any:
        """A sampler is given `seed=`."""
        return _core.call_row(self.name, self._converted(arguments), stream_seed(**seed) if seed else 0)

    def _converted(self, value: Any) -> Any:
        if value is None or isinstance(value, _core.Axis) or callable(value):
            return value
        if isinstance(value, tuple):
            return tuple(map(self._converted, value))
        if hasattr(value, "tocoo"):
            matrix = value.tocoo()
            entries = self._converted((matrix.data, (matrix.row, matrix.col)))
            return {"entries": entries, "shape": self._converted(matrix.shape)}
        array = np.asanyarray(value)
        is_whole = type(array) is np.ndarray and array.dtype.kind in "biu"
        return array if is_whole else as_floats(self.name.rpartition(".")[2], value)


def as_floats(name: str, value: ArrayLike) -> Values:
    """The numbers that a model would see, with NaN for what is masked."""
    if value is None or isinstance(value, str) or np.iscomplexobj(value):
        raise model_error(TypeError, f"{name}() takes real numbers, but was given {value!r}")
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(float), np.nan)
    return np.asarray(value, dtype=float)


def stream_seed(seed: Seed) -> int:
    return int(np.random.default_rng(seed).integers(2**64, dtype=np.uint64))


def common_shape(name: str, shapes: list[tuple[int, ...]], strict: bool) -> tuple[int, ...]:
    listed = ", ".join(map(str, shapes))
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise model_error(ValueError, f"{name}() cannot broadcast the shapes {listed} together") from None
    if strict and shape not in shapes:
        raise model_error(
            ValueError,
            f"the arguments of {name} have the shapes {listed}, and would broadcast to {shape}, "
            "which none of them has. If that is meant, give one of them that shape with np.broadcast_to",
        )
    return shape


def evaluate(
    entry: Entry,
    arguments: Sequence[ArrayLike],
    log: bool = False,
    lower_tail: bool = True,
    n: Size = None,
    seed: Seed = None,
    by_rate: bool = False,
    any_shapes: bool = False,
) -> Values:
    """Makes a `Call`, whose options are the keywords here."""
    name, kind = entry.name, entry.kind
    arrays = [as_floats(name, argument) for argument in arguments]
    if by_rate:
        with np.errstate(divide="ignore", over="ignore"):
            arrays[-1] = 1 / arrays[-1]
    strict = not any_shapes and kind is not Kind.special and n is None
    own = common_shape(name, [array.shape for array in arrays], strict)
    shape = own if n is None else np.broadcast_shapes(n)
    if n is not None and common_shape(name, [shape, own], strict=False) != shape:
        raise model_error(ValueError, f"{name}() cannot make {shape} draws from parameters of shape {own}")
    columns = [np.broadcast_to(array, shape).ravel() for array in arrays]
    values = entry(columns, bool(log), bool(lower_tail), stream_seed(seed) if kind is Kind.sampler else 0)
    return values.reshape(shape)[()]


def _define(row: Row) -> Callable[..., Values]:
    def function(*args: Any, **kwargs: Any) -> Values:
        call = row.bind(*args, **kwargs)
        return evaluate(call.entry, call.arguments, **call.options)

    # Pickle finds a function by its module and its name.
    function.__module__, function.__name__, function.__qualname__ = "tmbpy.functions", row.name, row.name
    function.__doc__, vars(function)["__signature__"] = describe(ENTRIES[row.name]), row.signature
    return function


#: Every entry as a Python function, by name. Only those of `ROWS` are public.
FUNCTIONS = {name: _define(row_of(entry)) for name, entry in ENTRIES.items()}
