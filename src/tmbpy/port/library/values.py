"""Translated expressions, with what is known of them."""

import ast
from dataclasses import dataclass, replace
from typing import Any, Self

from tmbpy.port.code import constant, number, py
from tmbpy.port.library.kinds import BOOL, INT, REAL, TEXT, Form, Kind

#: Stands among the aliases of what was read from an R list.
INPUT = "<input>"


@dataclass(frozen=True)
class Part:
    """A variable of the template, or a piece of it."""

    variable: str
    code: ast.expr
    #: Each element of the result reads only its own row of this piece, or only its own column.
    lines: Form | None = None


@dataclass(frozen=True)
class Value:
    code: ast.expr
    kind: Kind
    #: The variables whose memory the Python value may share.
    aliases: frozenset[str] = frozenset()
    #: What Eigen has yet to read, since it computes lazily.
    pending: frozenset[Part] = frozenset()
    is_assignable: bool = False
    #: A method gave it, so that an assignment fills it and cannot change its size.
    is_view: bool = False
    #: An integer that is known not to be negative, though neither its type nor its code says so.
    is_count: bool = False
    #: The number of axes of an array, if it is known.
    rank: int | None = None
    #: Arrays with equal code here have equal shapes.
    shape: ast.expr | None = None
    #: The result of `array.col`, which stays a view in a variable or an argument.
    is_slice: bool = False

    @property
    def is_natural(self) -> bool:
        known = constant(self.code)
        is_sure = self.is_count or self.kind == BOOL or self.kind.is_unsigned
        return self.kind.is_whole and (is_sure if known is None else known >= 0)

    def view(self, template: str, kind: Kind, *parts: Any, **facts: Any) -> "Value":
        """A value that NumPy may take from this one without a copy. `{0}` is this one."""
        return Value(py(template, self.code, *parts), kind, self.aliases, self.pending, **facts)

    def evaluated(self) -> Self:
        """As Eigen has it in a temporary."""
        return replace(self, pending=frozenset(), is_assignable=False)

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


class Unweighted(Value):
    """The 0 by which an indicator weighs a distribution function, or its product with anything."""


@dataclass(frozen=True, kw_only=True)
class Pointer(Value):
    """Its code is the position."""

    base: Value


@dataclass(frozen=True, kw_only=True)
class Cursor(Value):
    """An `InnerIterator`. Its code is the row."""

    matrix: Value
    column: Value


def literal(value: float | str) -> Value:
    code = ast.Constant(value) if isinstance(value, str) else number(value)
    return Value(code, {bool: BOOL, int: INT, float: REAL, str: TEXT}[type(value)])


def computed(template: str, kind: Kind, *parts: Any, **facts: Any) -> Value:
    """A new value, made from parts that are values or code."""
    codes = [part.code if isinstance(part, Value) else part for part in parts]
    lazy = [part.pending for part in parts if isinstance(part, Value) and kind.is_dense]
    return Value(py(template, *codes), kind, pending=frozenset().union(*lazy), **facts)
