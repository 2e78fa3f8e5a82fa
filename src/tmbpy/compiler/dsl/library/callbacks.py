"""What SciPy's solvers share. cpp/solve/solvers.hpp describes the runtime's functions."""

from typing import Any

import numpy as np

from tmbpy.functions.prebuilt import Prebuilt

#: (name, function of a vector, start): a recording, and the shape that the function returns.
record = Prebuilt("internal.record")
#: (reason): a NaN that is blamed on it.
undefined = Prebuilt("internal.undefined")


def as_tuple(args: Any) -> Any:
    return args if isinstance(args, tuple) else (args,)


def record_values(name: str, function: Any, start: Any, count: Any) -> Any:
    """The recording of a function that must give `count` values."""
    recording, shape = record(name, function, start)
    if np.prod(shape) != count:
        raise ValueError(f"the function that {name} is given must return {count} value(s), not shape {shape}")
    return recording
