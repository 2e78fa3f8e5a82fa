"""The C++ types that a port tracks, and the values that have them."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tmbpy.port.code import constant, py

Element = Literal["bool", "int", "real", "other"]
Form = Literal[
    "scalar",
    "column",  # one axis in Python
    "row",  # likewise
    "grid",  # two axes
    "array",  # TMB's, with any number of axes, which Eigen sees as one column
    "sparse",
    "list",
    "text",
    "struct",
    "density",
    "void",
]


@dataclass(frozen=True)
class Kind:
    form: Form
    element: Element = "real"
    #: Eigen's Matrix, whose `*` is a product, as against its Array.
    is_matrix: bool = False
    #: What a list holds.
    item: Kind | None = None
    #: The class of a struct or a density.
    label: str = ""
    is_unsigned: bool = field(default=False, compare=False)
    #: A transpose that has not been stored in a matrix, so that one index runs along its rows.
    is_row_major: bool = field(default=False, compare=False)

    @property
    def is_scalar(self) -> bool:
        return self.form == "scalar"

    @property
    def is_line(self) -> bool:
        return self.form in ("column", "row")

    @property
    def is_dense(self) -> bool:
        return self.form in ("column", "row", "grid", "array")

    @property
    def is_whole(self) -> bool:
        return self.is_scalar and self.element != "real"

    @property
    def scalar(self) -> Kind:
        return Kind("scalar", self.element)

    @property
    def vector(self) -> Kind:
        return Kind("column", self.element)

    def __str__(self) -> str:
        element = {"real": "Type"}.get(self.element, self.element)
        if self.is_dense:
            name = "matrix" if self.is_matrix else "array" if self.form in ("array", "grid") else "vector"
            return f"{self.form + ' of a ' if self.is_line and self.is_matrix else ''}{name}<{element}>"
        names = {
            "scalar": element,
            "sparse": "SparseMatrix",
            "list": f"vector<{self.item}>",
            "text": "string",
        }
        return names.get(self.form, self.label or self.form)


BOOL, INT, REAL = Kind("scalar", "bool"), Kind("scalar", "int"), Kind("scalar")
VECTOR, MATRIX, ARRAY = Kind("column"), Kind("grid", is_matrix=True), Kind("array")
SPARSE, TEXT, VOID = Kind("sparse", is_matrix=True), Kind("text", "other"), Kind("void", "other")


@dataclass(frozen=True)
class Value:
    code: ast.expr
    kind: Kind
    #: The variables whose memory the Python value may share.
    aliases: frozenset[str] = frozenset()
    #: The parts of variables that Eigen has yet to read, each as its variable and the code of the part.
    pending: frozenset[tuple[str, str]] = frozenset()
    is_assignable: bool = False
    #: An integer that cannot be negative.
    is_natural: bool = False
    #: The number of axes of an array, if it is known.
    rank: int | None = None
    #: Arrays with equal code here have equal shapes.
    shape: ast.expr | None = None
    #: The result of `array.col`, which stays a view in a variable or an argument.
    is_slice: bool = False
    #: The description of a density.
    density: Any = None

    def view(self, template: str, kind: Kind, *parts: Any, **facts: Any) -> Value:
        """A value that NumPy may take from this one without a copy. `{0}` is this one."""
        return Value(py(template, self.code, *parts), kind, self.aliases, self.pending, **facts)

    def but(self, **changes: Any) -> Value:
        return replace(self, **changes)


def literal(value: float) -> Value:
    kind = BOOL if isinstance(value, bool) else INT if isinstance(value, int) else REAL
    return Value(ast.Constant(value), kind, is_natural=kind != REAL and value >= 0)


def computed(template: str, kind: Kind, *parts: Any, **facts: Any) -> Value:
    """A new value, made from parts that are values or code."""
    codes = [part.code if isinstance(part, Value) else part for part in parts]
    lazy = [part.pending for part in parts if isinstance(part, Value) and kind.is_dense]
    return Value(py(template, *codes), kind, pending=frozenset().union(*lazy), **facts)


def is_literal(value: Value, number: float) -> bool:
    return constant(value.code) == number
