"""The function being lowered: its variables, the meaning of its other names, and the blame for its errors."""

from __future__ import annotations

import ast
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tmbpy.compiler.dsl import adapters, scopes
from tmbpy.compiler.dsl.code import Define, Do, Expression, Function, Statement, Variable, braces, quoted
from tmbpy.compiler.dsl.nodes import Known
from tmbpy.compiler.dsl.refusals import Refusal
from tmbpy.compiler.dsl.source import Definition, Source
from tmbpy.errors import UnsupportedError

if TYPE_CHECKING:
    from tmbpy.compiler.dsl.unit import Unit

#: What `Frame.resolve` gives for an expression whose value is known only when the model runs.
DYNAMIC: Any = object()


@dataclass(frozen=True)
class Module:
    """What a helper shares with the functions inside it."""

    source: Source
    #: Its closure, globals and builtins.
    outside: ChainMap[str, Any]
    #: As a C++ string; or nullptr for tmbpy's own functions, whose errors belong to their caller's line.
    file: str


class Frame:
    def __init__(self, unit: Unit, module: Module, node: Definition, parent: Frame | None = None) -> None:
        self.unit, self.module, self.node = unit, module, node
        self.function = Function()
        self.block = self.function.body
        #: How many expressions so far may have changed something.
        self.effects = 0
        self.locals, self.shared = scopes.local_names(node), scopes.shared_names(node)
        self.variables: set[str] = {*self.locals, *(parent.variables if parent else ())}
        self.outside: ChainMap[str, Any] = ChainMap({}, parent.outside if parent else module.outside)
        given = scopes.parameters(node)
        for name in self.locals:
            initial = f"scope.argument({given.index(name)})" if name in given else f"unbound({quoted(name)})"
            self.function.variables.append(
                Variable(unit.names.of_variable(name), initial, name in self.shared)
            )

    def lower(self) -> None:
        """Fills in the function's body."""
        raise NotImplementedError

    def heading(self, name: str) -> str:
        return braces([quoted(name), quoted(scopes.signature_text(self.node)), self.module.file])

    def emit(self, statement: Statement | str) -> None:
        self.block.append(Do(statement) if isinstance(statement, str) else statement)

    @contextmanager
    def nested_block(self) -> Iterator[list[Statement]]:
        outer, self.block = self.block, []
        try:
            yield self.block
        finally:
            self.block = outer

    def define(self, node: Definition, name: str) -> tuple[Self, str]:
        """Lowers an inner function ahead of the current statement, and gives the name of its body."""
        inner = type(self)(self.unit, self.module, node, self)
        inner.lower()
        self.effects += inner.effects
        body = self.unit.names.fresh(f"{name}_body")
        self.emit(Define(body, inner.function))
        return inner, body

    def temporary(self, wish: str) -> Expression:
        name = self.unit.names.fresh(wish)
        self.function.variables.append(Variable(name, "None"))
        return Expression(name, is_inert=True)

    def stored(self, value: Expression, wish: str) -> Expression:
        """Evaluates it now, for use later in the statement."""
        name = self.temporary(wish)
        self.emit(f"{name} = {value}")
        return name

    def variable(self, name: str) -> Expression:
        is_private = name in self.locals and name not in self.shared
        return Expression(self.unit.names.of_variable(name), is_inert=is_private)

    def resolve(self, node: ast.expr) -> Any:
        """What a name from outside the model stands for, or an attribute of one; else `DYNAMIC`."""
        match node:
            case Known():
                return node.function
            case ast.Name(id=name) if name not in self.variables:
                if name not in self.outside:
                    raise Refusal(f"the name '{name}' is not defined")
                return self.outside[name]
            case ast.Attribute(value=owner, attr=name) if _is_fixed(found := self.resolve(owner), name):
                try:
                    return getattr(found, name)
                except AttributeError as error:
                    raise Refusal(str(error)) from None
            case ast.Subscript(value=owner, slice=ast.Constant(value=str(key))):
                if hasattr(found := self.resolve(owner), "columns") and key in found.columns:
                    return found[key]
            case ast.Call(func=function, args=[dtype], keywords=[]) if self.resolve(function) is np.finfo:
                kind = dtype.value if isinstance(dtype, ast.Constant) else self.resolve(dtype)
                return np.finfo(float if kind is DYNAMIC else kind)
        return DYNAMIC

    def error(self, message: str, node: ast.stmt | ast.expr) -> UnsupportedError:
        source = self.module.source
        text = source.lines[node.lineno - 1].strip()
        return UnsupportedError(f'{message}\n  File "{source.file}", line {node.lineno}\n    {text}')

    @contextmanager
    def blaming(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise self.error(str(refusal), node) from None


def _is_fixed(item: object, attribute: str) -> bool:
    """Whether the attribute is looked up now. Those of data are the runtime's."""
    if adapters.of_frozen_distribution(item):
        return False
    if isinstance(item, tuple):
        return not hasattr(tuple, attribute)
    if isinstance(item, type | Enum) or hasattr(item, "columns"):
        return attribute not in ("values", "to_numpy", "loc", "iloc", "at", "iat") or not hasattr(
            item, "columns"
        )
    is_data = isinstance(item, int | float | str | list | Mapping | range)
    return not (item is DYNAMIC or is_data or hasattr(item, "__array__") or hasattr(item, "tocsc"))
