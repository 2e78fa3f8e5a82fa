"""What SciPy's solvers share. cpp/solve/solvers.hpp describes the runtime's functions."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import named_tuple
from tmbpy.functions.prebuilt import Prebuilt

#: (name, function of a vector, start): a recording, and the shape that the function returns.
record = Prebuilt("internal.record")
#: (reason): a NaN that is blamed on it.
undefined = Prebuilt("internal.undefined")
#: (count, most): the count as a plain integer. The model is recorded again where it changes.
settle_count = Prebuilt("internal.settle_count")
find_root = Prebuilt("internal.find_root")

RESULT_FIELDS = ("x", "fun", "success", "status", "message")


def as_tuple(args: Any) -> Any:
    return args if isinstance(args, tuple) else (args,)


def record_values(name: str, function: Any, start: Any, count: Any) -> Any:
    """The recording of a function that must give `count` values."""
    recording, shape = record(name, function, start)
    if np.prod(shape) != count:
        raise ValueError(f"the function that {name} is given must return {count} value(s), not shape {shape}")
    return recording


def bound(function: Any, args: Any, derivative: Any = None) -> Any:
    """A `derivative` of True says that the function returns its derivatives after its value."""
    return lambda x: function(x, *as_tuple(args))[0] if derivative is True else function(x, *as_tuple(args))


def root_from(name: str, function: Any, x0: Any, iterates: bool = False) -> Any:
    """The function takes, and the root has, the shape of `x0`."""
    shape = np.shape(x0)
    recording = record_values(name, lambda x: function(x.reshape(shape)[()]), x0, np.size(x0))
    return find_root(recording, x0, iterates).reshape(shape)[()]


def optimize_result(x: Any, fun: Any, status: int = 0) -> Any:
    return named_tuple(RESULT_FIELDS, [x, fun, True, status, ""])
