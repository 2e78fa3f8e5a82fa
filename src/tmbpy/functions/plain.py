"""Runs the C++ functions on NumPy arrays, when a model is called as ordinary Python."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tmbpy.errors import model_error
from tmbpy.functions.table import ENTRIES, ROWS, Entry, Kind, Row, Seed, Size, Values, describe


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


def draws_shape(name: str, shape: tuple[int, ...], n: Size) -> tuple[int, ...]:
    """The shape that `n` asks for, given that of the parameters."""
    if n is None:
        return shape
    wanted = np.broadcast_shapes(n)
    if common_shape(name, [wanted, shape], strict=False) != wanted:
        raise model_error(ValueError, f"{name}() cannot make {wanted} draws from parameters of shape {shape}")
    return wanted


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
    shape = draws_shape(name, common_shape(name, [array.shape for array in arrays], strict), n)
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


#: tmbpy's own elementwise functions, by name.
FUNCTIONS = {name: _define(row) for name, row in ROWS.items()}
