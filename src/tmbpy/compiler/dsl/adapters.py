"""Small functions that stand in for callables that have no source of their own to translate."""

import ast
import copy
import dataclasses
import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from tmbpy.compiler.dsl import index as index_
from tmbpy.compiler.dsl import table
from tmbpy.compiler.dsl.source import Definition, Source
from tmbpy.functions.table import Row

OPERATIONS = (
    "add",
    "mul",
    "sub",
    "truediv",
    "pow",
    "matmul",
    "lt",
    "bool",
    "len",
    "iter",
    "getitem",
    "array",
)


def of_catalogued(function: Callable[..., Any], row: Row) -> tuple[FunctionType, Source]:
    """For a density or special function that is passed around, or is called with * or **."""
    signature = row.signature
    kept = [p for p in signature.parameters.values() if p.name != "seed"]

    def call(without: str = "") -> str:
        passed = [
            p.name if p.kind is p.POSITIONAL_ONLY else f"{p.name}={p.name}" for p in kept if p.name != without
        ]
        return f"function({', '.join(passed)})"

    body = f"return {call()}"
    if {"scale", "rate"} <= signature.parameters.keys():
        body = (
            "if (scale is None) == (rate is None):\n"
            f"        raise TypeError('{row.name}() needs either scale= or rate=')\n"
            f"    return {call(without='rate')} if rate is None else {call(without='scale')}"
        )
    return _define(row.name, kept, body, function=function)


def of_frozen_distribution(item: Any) -> dict[str, partial[Any]]:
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
    row = index_.find_row(family)
    return {name: partial(getattr(family, name), **keywords) for name in row.fields} if row else {}


def is_inert_class(kind: type) -> bool:
    """Whether it gives no meaning of its own to an operator or a method that a tuple would take otherwise."""
    own = [
        name
        for base in kind.__mro__
        for name, item in vars(base).items()
        if isinstance(item, FunctionType | property) and name not in ("_asdict", "_replace")
    ]
    return not any(
        name in index_.members() or name.strip("_").removeprefix("r") in OPERATIONS for name in own
    )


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


def of_record(kind: type) -> tuple[FunctionType, Source]:
    fields = record_fields(kind) or []
    body = f"return _make({list(fields)}, [{', '.join(fields)}])"
    parameters = list(inspect.signature(kind).parameters.values())
    return _define(kind.__name__, parameters, body, _make=table.prebuilt("internal.named_tuple"))


def _define(
    name: str, parameters: list[inspect.Parameter], body: str, /, **outside: Any
) -> tuple[FunctionType, Source]:
    plain = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else None) for p in parameters
    ]
    text = f"def adapter{inspect.Signature(plain)}:\n    {body}"
    exec(text, outside)
    function, node = outside["adapter"], ast.parse(text).body[0]
    assert isinstance(node, ast.FunctionDef)
    function.__name__, function.__signature__ = name, inspect.Signature(parameters)
    return function, Source(node, text.split("\n"), "")


def without_first_parameter(method: Definition) -> Definition:
    node = copy.deepcopy(method)
    (node.args.posonlyargs or node.args.args).pop(0)
    return node
