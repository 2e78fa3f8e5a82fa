"""Python's view of the table of distributions and special functions, cpp/include/tmbpy/function_table.hpp."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from inspect import Parameter, Signature
from math import inf
from typing import Any, TypeAlias, assert_never

import numpy as np
from numpy.typing import NDArray

from tmbpy._core import Entry, Kind, Reach, Support, catalogue

#: An array in the shape to which the arguments broadcast, or a NumPy float if they are single numbers.
Values: TypeAlias = NDArray[np.float64]
Size: TypeAlias = int | tuple[int, ...] | None
Seed: TypeAlias = "int | np.random.Generator | None"

#: Every elementwise function, by name.
ENTRIES = {entry.name: entry for entry in catalogue()}


@dataclass(frozen=True)
class Call:
    """A call of an entry. It holds whatever objects were bound: numbers, or the translator's syntax."""

    entry: Entry
    #: One for each number that the entry takes.
    arguments: tuple[Any, ...]
    #: Those that were given of `log`, `lower_tail`, `n` and `seed`. `by_rate` says that the last argument is
    #: the reciprocal of the entry's, and `any_shapes` that no argument need have the result's shape.
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Row:
    """A Python function that is a call of an entry."""

    name: str
    signature: Signature
    #: Takes the function's own arguments, as any objects. Raises TypeError if they do not fit.
    bind: Callable[..., Call]


def ends(support: Support) -> tuple[float, float]:
    """Those that hold whatever the parameters are."""
    match support:
        case Support.line | Support.interval:
            return -inf, inf
        case Support.positive | Support.zero_or_positive | Support.counts:
            return 0, inf
        case Support.unit:
            return 0, 1
    assert_never(support)


def describe(entry: Entry) -> str:
    """The function's docstring."""
    advice = " Give `scale` or `rate`, by keyword." if entry.takes_rate else ""
    return f"{_form(entry)[0]}{entry.description}.{advice}"


def numbers(entry: Entry) -> list[Parameter]:
    """The entry's numeric arguments in order, with their defaults: as in C++, and so in a TMB template."""
    return [*_form(entry)[1], *_parse(entry.parameters)]


@cache
def _parse(parameters: str) -> list[Parameter]:
    written = inspect.signature(eval(f"lambda {parameters[1:-1]}: None"))
    return [parameter.replace(annotation="ArrayLike") for parameter in written.parameters.values()]


def _keyword(name: str, annotation: str, default: object = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


_LOG = _keyword("log", "bool", False)
_TAIL = [_keyword("lower_tail", "bool", True), _LOG]
_DRAWS = [_keyword("n", "Size"), _keyword("seed", "Seed")]
_SCALE_OR_RATE = [_keyword("scale", "ArrayLike | None"), _keyword("rate", "ArrayLike | None")]


def _form(entry: Entry) -> tuple[str, list[Parameter], list[Parameter]]:
    """The words before a description, and the arguments before and after a distribution's parameters."""
    match entry.kind:
        case Kind.density:
            words = "Probabilities of " if entry.support is Support.counts else "The density of "
            log = _LOG if entry.takes_rate else _LOG.replace(kind=Parameter.POSITIONAL_OR_KEYWORD)
            return words, _parse("(x)"), [log]
        case Kind.cumulative:
            return "The distribution function of ", _parse("(q)"), _TAIL
        case Kind.quantile:
            return "Quantiles of ", _parse("(p)"), _TAIL
        case Kind.sampler:
            return "Draws from ", [], _DRAWS
        case Kind.special:
            return "", [], []
    assert_never(entry.kind)


@cache
def row_of(entry: Entry) -> Row:
    name, takes_rate, own = entry.name, entry.takes_rate, numbers(entry)
    shown = [*own[:-1], *_SCALE_OR_RATE] if takes_rate else own
    signature = Signature([*shown, *_form(entry)[2]], return_annotation="Values")

    def bind(*args: Any, **kwargs: Any) -> Call:
        by_rate: dict[str, bool] = {}
        if takes_rate:
            scale, rate = kwargs.pop("scale", None), kwargs.pop("rate", None)
            if (scale is None) == (rate is None):
                raise TypeError(f"{name}() needs either scale= or rate=, by keyword")
            kwargs["scale"], by_rate = (scale, {}) if rate is None else (rate, {"by_rate": True})
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        arguments = tuple(given.pop(number.name, number.default) for number in own)
        return Call(entry, arguments, given | by_rate)

    return Row(name, signature, bind)


#: tmbpy's own elementwise functions, by name.
ROWS = {name: row_of(entry) for name, entry in ENTRIES.items() if entry.reach is not Reach.foreign}
#: Those that a TMB template can call too.
IN_TMB = {name: entry for name, entry in ENTRIES.items() if entry.reach not in (Reach.foreign, Reach.python)}
