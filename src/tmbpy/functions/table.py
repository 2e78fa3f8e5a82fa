"""The table of elementwise functions, which plain Python, the translator and the tests all read."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any, Literal, ParamSpec, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tmbpy.functions.plain import evaluate

#: An array in the shape to which the arguments broadcast, or a NumPy float if they are single numbers.
Values: TypeAlias = NDArray[np.float64]
Size: TypeAlias = int | tuple[int, ...] | None
Seed: TypeAlias = "int | np.random.Generator | None"
Kind: TypeAlias = Literal["density", "mass", "cumulative", "quantile", "sampler", "special"]

P = ParamSpec("P")

_OPTIONS = ("log", "lower_tail", "n", "seed")
_BY_RATE = "_by_rate"


@dataclass(frozen=True)
class Call:
    """A call of an entry of the C++ catalogue. The fields hold whatever objects were bound, or defaults."""

    entry: str
    arguments: tuple[Any, ...]
    log: Any = False
    lower_tail: Any = True
    #: For a sampler: the shape of the draws, and their seed in plain Python.
    n: Any = None
    seed: Any = None

    def counterpart(self, prefix: Literal["p", "r"]) -> "Call | None":
        """The distribution function or the sampler that matches this call of a density, if there is one."""
        entry = prefix + self.entry[1:]
        if entry.removesuffix(_BY_RATE) not in ROWS:
            return None
        return Call(entry, self.arguments[1:] if prefix == "r" else self.arguments)


@dataclass(frozen=True)
class Row:
    name: str
    #: "mass" is the density of a discrete distribution.
    kind: Kind
    #: Takes the function's own arguments, as any objects. Raises TypeError if they do not fit.
    bind: Callable[..., Call]

    @property
    def strict_shapes(self) -> bool:
        """Whether the arguments must broadcast to the shape of one of them."""
        return self.kind != "special"


#: tmbpy's own functions, by name.
ROWS: dict[str, Row] = {}


def _bind(name: str, signature: inspect.Signature, /, *args: Any, **kwargs: Any) -> Call:
    by_rate = kwargs.get("rate") is not None
    if {"scale", "rate"} <= signature.parameters.keys() and by_rate == (kwargs.get("scale") is not None):
        raise TypeError(f"{name}() needs either scale= or rate=, by keyword")
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{name}(): {error}") from None
    bound.apply_defaults()
    given = bound.arguments
    if {"scale", "rate"} <= given.keys():
        del given["scale" if by_rate else "rate"]
        name += _BY_RATE if by_rate else ""
    options = [
        key for key in given if key in _OPTIONS and signature.parameters[key].default is not signature.empty
    ]
    call = Call(name, tuple(value for key, value in given.items() if key not in options))
    return replace(call, **{key: given[key] for key in options})


def _catalogued(kind: Kind) -> Callable[[Callable[P, Values]], Callable[P, Values]]:
    def register(declared: Callable[P, Values]) -> Callable[P, Values]:
        name = declared.__name__
        row = ROWS[name] = Row(name, kind, partial(_bind, name, inspect.signature(declared)))

        @wraps(declared)
        def function(*args: P.args, **kwargs: P.kwargs) -> Values:
            return evaluate(row, row.bind(*args, **kwargs))

        FUNCTIONS[name] = function
        return function

    return register


#: The functions themselves, by name.
FUNCTIONS: dict[str, Callable[..., Values]] = {}

density = _catalogued("density")
mass = _catalogued("mass")
cumulative = _catalogued("cumulative")
quantile = _catalogued("quantile")
sampler = _catalogued("sampler")
special = _catalogued("special")
