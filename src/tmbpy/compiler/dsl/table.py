"""The table of the library functions, methods and attributes that models may use.

Functions are found by identity, so any style of import will do. A row is prebuilt (`Rows` in
cpp/frontends/python/table.hpp), or is written in the language itself (`provides`). The elementwise
distributions and special functions have a table of their own, in `tmbpy.functions`.
"""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from tmbpy import _core

F = TypeVar("F", bound=Callable[..., Any])

OWNERS = ("ndarray", "sparse", "list", "tuple", "dict", "str")


@dataclass(frozen=True)
class Row:
    #: The dotted path of a callable, or an owner with its method or attribute.
    name: str
    #: As in a `def`, if it is prebuilt. An attribute has none.
    parameters: str | None = None
    implementation: FunctionType | None = None
    #: Those of the named tuple that it returns.
    fields: tuple[str, ...] = ()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Lets the library call a row that has no Python counterpart."""
        raise NotImplementedError(f"{self.name} exists only in compiled models")

    @property
    def is_attribute(self) -> bool:
        return self.parameters is None and self.implementation is None

    @cached_property
    def signature(self) -> inspect.Signature:
        written = inspect.signature(self.implementation or eval(f"lambda {self.parameters or ''}: None"))
        return inspect.Signature([p.replace(annotation=p.empty) for p in written.parameters.values()])


_written: list[Row] = []


def provides(*names: str, fields: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Makes a function in the modelling language stand for the functions or methods of these names."""

    def register(function: F) -> F:
        assert isinstance(function, FunctionType)
        _written.extend(Row(name, implementation=function, fields=fields) for name in names)
        return function

    return register


@cache
def prebuilt(name: str) -> Row:
    return next(Row(*row) for row in _core.language_rows() if row[0] == name)


def row(name: str) -> Row:
    return next(row for row in rows() if row.name == name)


@cache
def rows() -> list[Row]:
    import_module("tmbpy.compiler.dsl.library")
    return [*(Row(*row) for row in _core.language_rows()), *_written]


@cache
def members() -> dict[str, list[Row]]:
    """The methods and attributes of every owner, by their own name."""
    found = defaultdict(list)
    for row in rows():
        owner, _, name = row.name.partition(".")
        if owner in OWNERS:
            found[name].append(row)
    return dict(found)


def find_row(function: object) -> Row | None:
    if isinstance(function, Row):
        return function
    if not callable(function) or not isinstance(function, Hashable):
        return None
    return _rows_by_function(len(sys.modules), next(reversed(sys.modules))).get(function)


@lru_cache(maxsize=1)
def _rows_by_function(modules: int, last_module: str) -> dict[object, Row]:
    """A module that nobody has imported cannot have supplied a function, so this imports none.

    The arguments only tell when to look again.
    """
    found: dict[object, Row] = {}
    for row in rows():
        root, *path = row.name.split(".")
        item: object = None if root in OWNERS else sys.modules.get(root)
        for name in path:
            is_lazy = isinstance(item, ModuleType) and root != "tmbpy"
            item = vars(item).get(name) if is_lazy else getattr(item, name, None)
        if item is not None:
            found.setdefault(item, row)
    return found
