"""Runs the C++ functions on NumPy arrays, when a model is called as ordinary Python."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmbpy import _core
from tmbpy.errors import model_error

if TYPE_CHECKING:
    from tmbpy.functions.table import Call, Row, Seed


def as_floats(name: str, value: ArrayLike) -> NDArray[np.float64]:
    """The numbers that a model would see, with NaN for what is masked."""
    if value is None or isinstance(value, str) or np.iscomplexobj(value):
        raise model_error(TypeError, f"{name}() takes real numbers, but was given {value!r}")
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(float), np.nan)
    return np.asarray(value, dtype=float)


def stream_seed(seed: "Seed") -> int:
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


def draws_shape(name: str, shape: tuple[int, ...], n: int | tuple[int, ...] | None) -> tuple[int, ...]:
    """The shape that `n` asks for, given that of the parameters."""
    if n is None:
        return shape
    wanted = np.broadcast_shapes(n)
    if common_shape(name, [wanted, shape], strict=False) != wanted:
        raise model_error(ValueError, f"{name}() cannot make {wanted} draws from parameters of shape {shape}")
    return wanted


def evaluate(row: "Row", call: "Call") -> NDArray[np.float64]:
    arrays = [as_floats(row.name, argument) for argument in call.arguments]
    shape = common_shape(row.name, [array.shape for array in arrays], row.strict_shapes and call.n is None)
    shape = draws_shape(row.name, shape, call.n)
    seed = stream_seed(call.seed) if row.kind == "sampler" else 0
    columns = [np.broadcast_to(array, shape).ravel() for array in arrays]
    values = _core.call_entry(call.entry, columns, bool(call.log), bool(call.lower_tail), seed)
    return values.reshape(shape)[()]
