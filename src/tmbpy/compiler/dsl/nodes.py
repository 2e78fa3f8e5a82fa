"""Syntax that the translator makes for itself, beside Python's."""

import ast
from typing import Any

from tmbpy.compiler.dsl.code import Expression


class Known(ast.expr):
    """A library function that a rewrite needs, whatever the user has called by its name."""

    def __init__(self, function: Any) -> None:
        self.function = function


class Lowered(ast.expr):
    """An expression that is C++ already."""

    def __init__(self, code: Expression, place: ast.expr | ast.stmt) -> None:
        self.code, self.lineno = code, place.lineno


class Generate(ast.expr):
    """Applies `function` to each item. If it is nested, the function gives an iterable of results."""

    _fields = ("iterable", "function")

    def __init__(self, iterable: ast.expr, function: ast.FunctionDef, is_nested: bool) -> None:
        self.iterable, self.function, self.is_nested = iterable, function, is_nested


class Skip(ast.expr):
    """What that function returns for an item that an `if` rejects."""
