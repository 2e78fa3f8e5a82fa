"""Finds what a function's names from outside stand for at this moment. It runs afresh at each translation."""

import ast
import math
import warnings
from collections import ChainMap
from collections.abc import Mapping
from enum import Enum, auto
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from tmbpy.compiler.dsl import index
from tmbpy.compiler.dsl.helpers import frozen_methods
from tmbpy.compiler.dsl.refusals import Refusal
from tmbpy.compiler.dsl.syntax import Scope
from tmbpy.compiler.dsl.table import Row
from tmbpy.functions.foreign import find_row as find_catalogued
from tmbpy.functions.table import Row as Catalogued


class Kind(Enum):
    DATA = auto()
    FUNCTION = auto()
    #: Its calls are dropped.
    PRINT = auto()
    #: `with` can manage it: it only silences warnings, which compiled models do not give.
    SILENCER = auto()
    ROW_JOINER = auto()
    COLUMN_JOINER = auto()


class Library(NamedTuple):
    row: Row | Catalogued
    is_ufunc: bool


#: All that `resolve` may know of an object. It holds nothing of the user's data, so it can key a cache.
Meaning = Kind | Library | Refusal | float | type
#: By expression. Those that are known only when the model runs are absent. Where the search fails there is a
#: `Refusal`, which is raised only if `resolve` gets there.
Objects = dict[ast.AST, Any]

_KINDS = {
    id(print): Kind.PRINT,
    id(breakpoint): Kind.PRINT,
    id(np.errstate): Kind.SILENCER,
    id(warnings.catch_warnings): Kind.SILENCER,
    id(np.r_): Kind.ROW_JOINER,
    id(np.c_): Kind.COLUMN_JOINER,
}


def look_up(scope: Scope, outside: ChainMap[str, Any], enclosing: frozenset[str] = frozenset()) -> Objects:
    """`outside` has its closure, globals and builtins, and `enclosing` the variables around it."""
    found: Objects = {}
    names, variables = outside.new_child(), enclosing.union(scope.variables)
    for node in scope.references:
        try:
            match node:
                case ast.Name(id=name) if name not in variables:
                    if name not in names:
                        raise Refusal(f"the name '{name}' is not defined")
                    if not isinstance(node.ctx, ast.Load):
                        raise Refusal(f"'{name}' is outside the model, which cannot assign to it")
                    found[node] = names[name]
                case ast.Attribute(value=owner, attr=name) if owner in found:
                    if isinstance(found[owner], Refusal):
                        found[node] = found[owner]
                    elif _is_fixed(found[owner], name):
                        found[node] = getattr(found[owner], name)
                case ast.Subscript(value=owner, slice=ast.Constant(value=str(key))) if owner in found:
                    if key in getattr(found[owner], "columns", ()):
                        found[node] = found[owner][key]
                case ast.Call(func=function, args=[dtype], keywords=[]) if found.get(function) is np.finfo:
                    kind: Any = dtype.value if isinstance(dtype, ast.Constant) else found.get(dtype, float)
                    found[node] = kind if isinstance(kind, Refusal) else np.finfo(kind)
                case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[items]):
                    if isinstance(found.get(items), set | frozenset):  # the only use that a set may have
                        found[items] = sorted(found[items], key=repr)
                case ast.Import() | ast.ImportFrom():
                    _import(node, names, variables)
        except (Refusal, AttributeError, ImportError) as error:
            found[node] = Refusal(str(error))
    for inner in scope.inner:
        found |= look_up(inner, names, variables)
    return found


def meaning(node: ast.AST, found: Objects) -> Meaning:
    item = found[node]
    if isinstance(item, Refusal) or (isinstance(item, type) and issubclass(item, BaseException)):
        return item
    if id(item) in _KINDS:
        return _KINDS[id(item)]
    if callable(item):
        row = index.find_row(item) or find_catalogued(item)
        return Library(row, isinstance(item, np.ufunc)) if row else Kind.FUNCTION
    owner = found.get(node.value) if isinstance(node, ast.Attribute) else None
    return item if type(item) is float and (owner is np or owner is math) else Kind.DATA  # such as np.pi


def _import(node: ast.stmt, names: ChainMap[str, Any], variables: frozenset[str]) -> None:
    """It happens now, and its names are constants."""
    imported: dict[str, object] = {}
    package = {name: names.get(name) for name in ("__name__", "__package__", "__builtins__")}
    exec(compile(ast.Module([node], []), "<model>", "exec"), package, imported)
    for name, item in imported.items():
        if name in variables or names.maps[0].setdefault(name, item) is not item:
            raise Refusal(
                f"'{name}' is imported here and has another meaning too. Import it under a new name"
            )


def _is_fixed(item: object, attribute: str) -> bool:
    """Whether the attribute is looked up now. Those of data are the runtime's."""
    if isinstance(item, ModuleType | type | Enum):
        return True
    if isinstance(item, tuple):
        return not hasattr(tuple, attribute)
    if hasattr(item, "columns"):
        return attribute not in ("values", "to_numpy", "loc", "iloc", "at", "iat", "itertuples")
    is_data = isinstance(item, int | float | str | list | Mapping | range)
    return not (is_data or hasattr(item, "__array__") or hasattr(item, "tocsc") or frozen_methods(item))
