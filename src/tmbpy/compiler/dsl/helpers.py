"""Describes a callable as a function to translate. Where it has no source, a small one stands in."""

import dataclasses
import inspect
import sys
from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from tmbpy.base.signatures import parameters_of
from tmbpy.compiler.dsl import index
from tmbpy.compiler.dsl.library.primitives import named_tuple
from tmbpy.compiler.dsl.source import Source, parse_excerpt
from tmbpy.functions.table import Row

#: What a tuple does by itself, and so would do in place of a class's own method.
OPERATIONS = {
    *("add", "mul", "sub", "truediv", "pow", "matmul", "lt"),
    *("bool", "len", "iter", "getitem", "array"),
}


class Helper(NamedTuple):
    name: str
    source: Source
    #: What the names that it does not bind mean at this moment.
    outside: ChainMap[str, Any]
    defaults: dict[str, Any]
    is_method: bool = False


def of_function(function: Any, source: Source) -> Helper:
    """The owner of a method is a constant, whose attributes are looked up now."""
    code, defaults, is_method = function.__code__, function.__defaults__ or (), inspect.ismethod(function)
    closure = {code.co_varnames[0]: function.__self__} if is_method else {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            closure[name] = cell.cell_contents
    outside = ChainMap(closure, function.__globals__, function.__builtins__)
    last_first = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(defaults), strict=False)
    by_name = dict(last_first) | (function.__kwdefaults__ or {})
    return Helper(function.__name__, source, outside, by_name, is_method)


def of_catalogued(function: Callable[..., Any], row: Row) -> Helper:
    """For a density or special function that is passed around, or is called with * or **."""
    kept = [p for p in row.signature.parameters.values() if p.name != "seed"]

    def call(without: str = "") -> str:
        passed = [
            p.name if p.kind is p.POSITIONAL_ONLY else f"{p.name}={p.name}" for p in kept if p.name != without
        ]
        return f"function({', '.join(passed)})"

    body = f"return {call()}"
    if {"scale", "rate"} <= row.signature.parameters.keys():
        body = (
            "if (scale is None) == (rate is None):\n"
            f"        raise TypeError('{row.name}() needs either scale= or rate=')\n"
            f"    return {call(without='rate')} if rate is None else {call(without='scale')}"
        )
    return _stand_in(row.name, kept, body, function=function, TypeError=TypeError)


def of_record(kind: type, fields: list[str]) -> Helper:
    body = f"return _make({list(fields)}, [{', '.join(fields)}])"
    parameters = list(parameters_of(kind).values())
    return _stand_in(kind.__name__, parameters, body, _make=named_tuple)


def _stand_in(name: str, parameters: list[inspect.Parameter], body: str, /, **outside: Any) -> Helper:
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    plain = [inspect.Parameter(p.name, p.kind) for p in parameters]
    text = f"def stand_in{inspect.Signature(plain)}:\n    {body}"
    return Helper(name, parse_excerpt("", text), ChainMap(outside), defaults)


def frozen_methods(item: Any) -> dict[str, partial[Any]]:
    """The methods that a model can use, if it is a distribution of scipy.stats such as norm(0, 2)."""
    if not type(item).__module__.startswith("scipy.stats."):
        return {}
    stats = sys.modules["scipy.stats"]
    if type(item).__name__ == "multivariate_normal_frozen":
        family, keywords = stats.multivariate_normal, {"mean": item.mean, "cov": item.cov}
    elif hasattr(item, "dist") and type(family := getattr(stats, item.dist.name, None)) is type(item.dist):
        names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        keywords = dict(zip(names, item.args, strict=False)) | item.kwds
    else:
        return {}
    row = index.find_row(family)
    return {name: partial(getattr(family, name), **keywords) for name in row.fields} if row else {}


def is_inert_class(kind: type) -> bool:
    """Whether it gives no meaning of its own to an operator or a method that a tuple would take otherwise."""
    own = [
        name
        for base in kind.__mro__
        for name, item in vars(base).items()
        if isinstance(item, FunctionType | property) and name not in ("_asdict", "_replace")
    ]
    return not any(name in index.members() or name.strip("_").removeprefix("r") in OPERATIONS for name in own)


def record_fields(kind: type) -> list[str] | None:
    """Of a named tuple, or of a dataclass that only stores what it is given."""
    if not is_inert_class(kind):
        return None
    if issubclass(kind, tuple):
        return getattr(kind, "_fields", None)
    if not dataclasses.is_dataclass(kind) or hasattr(kind, "__post_init__"):
        return None
    fields = dataclasses.fields(kind)
    is_plain = all(field.init and field.default_factory is dataclasses.MISSING for field in fields)
    return [field.name for field in fields] if is_plain else None


def record_values(item: Any) -> dict[str, Any]:
    """Of a named tuple, a dataclass or a namespace."""
    if isinstance(item, tuple) and hasattr(item, "_asdict"):
        return item._asdict()
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    return vars(item) if isinstance(item, SimpleNamespace) else {}
