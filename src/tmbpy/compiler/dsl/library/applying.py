"""NumPy's functions that apply a function of the user's."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.arrays import positive_axis
from tmbpy.compiler.dsl.library.primitives import varies
from tmbpy.compiler.dsl.table import provides


@provides("numpy.vectorize")
def vectorize(pyfunc: Any, otypes: Any = None) -> Any:
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        arrays = np.broadcast_arrays(*args, *kwargs.values())
        results = [
            pyfunc(*row[: len(args)], **dict(zip(kwargs, row[len(args) :], strict=True)))
            for row in zip(*[a.ravel().tolist() for a in arrays], strict=True)
        ]
        dtype = otypes[0] if otypes else np.asarray(results[0]).dtype
        return np.array(results, dtype).reshape(arrays[0].shape)

    return vectorized


@provides("numpy.fromfunction")
def fromfunction(function: Any, shape: Any, *, dtype: Any = float) -> Any:
    return function(*np.indices(shape).astype(dtype))


@provides("numpy.piecewise")
def piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    conditions = list(condlist) if np.ndim(condlist) > np.ndim(x) else [condlist]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~np.any(conditions, 0))
    y = np.zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        if callable(piece) and not varies(condition):
            y[condition] = piece(np.asarray(x)[condition])
        else:
            y[...] = np.where(condition, piece(x) if callable(piece) else piece, y)
    return y


@provides("numpy.apply_along_axis")
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    lanes = np.moveaxis(arr, axis, -1)
    results = np.array([func1d(lane, *args, **kwargs) for lane in lanes.reshape(-1, lanes.shape[-1])])
    k, rank = positive_axis(axis, lanes.ndim), lanes.ndim - 1
    results = results.reshape(lanes.shape[:-1] + results.shape[1:])
    return results.transpose([*range(k), *range(rank, results.ndim), *range(k, rank)])
