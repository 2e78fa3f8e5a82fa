"""Lowers calls, and checks those of library functions against their signatures."""

import ast
from typing import Any

import numpy as np

from tmbpy.compiler.dsl import index as index_
from tmbpy.compiler.dsl import table
from tmbpy.compiler.dsl.code import Expression, braces, literal, quoted
from tmbpy.compiler.dsl.expressions import Expressions
from tmbpy.compiler.dsl.frame import DYNAMIC
from tmbpy.compiler.dsl.nodes import Known
from tmbpy.compiler.dsl.refusals import Refusal
from tmbpy.functions.foreign import find_row as find_catalogued
from tmbpy.functions.table import Kind
from tmbpy.functions.table import Row as Catalogued

# The library functions and methods that change something, as any of the user's own may.
CHANGING = {
    *("append", "extend", "insert", "pop", "remove", "reverse", "clear", "sort", "setdefault", "update"),
    *("fill", "fill_diagonal", "copyto", "at", "next", "report", "adreport"),
}
# Where these take an index, by position.
INDEX_ARGUMENTS = {"at": 1, "take": 1, "delete": 1}


class Calls(Expressions):
    def call(self, node: ast.Call) -> Expression:
        function = self.resolve(node.func)
        if function is DYNAMIC and isinstance(node.func, ast.Attribute):
            return self._method(node, node.func.value, node.func.attr)
        if function is print or function is breakpoint:
            return literal(None)
        if isinstance(function, np.ufunc) and any(keyword.arg == "out" for keyword in node.keywords):
            self.effects += 1
            plain = ast.copy_location(ast.Call(node.func, node.args, []), node)
            stored = ast.Call(Known(index_.row("internal.store_result")), [plain], node.keywords)
            return self.call(ast.fix_missing_locations(ast.copy_location(stored, node)))
        if row := index_.find_row(function):
            name = row.name.rpartition(".")[2]
            spelling = name if isinstance(node.func, Known) else ast.unparse(node.func)
            _check([row], node, spelling)
            self.effects += name in CHANGING
            return _applied(self.unit.value(row, spelling), self._arguments(node, INDEX_ARGUMENTS.get(name)))
        catalogued = find_catalogued(function)
        if catalogued and not _spreads(node) and (direct := self._catalogued(catalogued, node)):
            return direct
        self.effects += 1
        return _applied(self.expression(node.func), self._arguments(node))

    def _arguments(self, node: ast.Call, index_position: int | None = None) -> list[str]:
        given = [
            str(self.index(part)) if k == index_position and not _spreads(node) else self.items([part])[0]
            for k, part in enumerate(node.args)
        ]
        return given + [
            braces([quoted(key.arg or "**"), self.expression(key.value)]) for key in node.keywords
        ]

    def _method(self, node: ast.Call, owner: ast.expr, name: str) -> Expression:
        rows = [row for row in index_.members().get(name, ()) if not row.is_attribute]
        if rows:
            _check(rows, node, f".{name}", owner)
        else:
            self.doubt(name, node, is_called=True)
        self.effects += name in CHANGING or not rows
        receiver, arguments = self.expression(owner), self._arguments(node, 0 if name == "take" else None)
        if rows and rows[0].implementation:
            return _applied(self.unit.value(rows[0], name), [str(receiver), *arguments])
        given = f", {braces(arguments)}" if arguments else ""
        return Expression(f"{receiver.as_owner()}.call({quoted(name)}{given})")

    def _catalogued(self, row: Catalogued, node: ast.Call) -> Expression | None:
        """A direct call of the entry, or None if that would change the order of side effects."""
        written = [*node.args, *(keyword.value for keyword in node.keywords)]
        try:
            call = row.bind(*node.args, **{str(keyword.arg): keyword.value for keyword in node.keywords})
        except TypeError as error:
            raise Refusal(f"{row.name}(){str(error).partition('()')[2]}") from None
        options = dict(call.options)
        if "seed" in options:
            raise Refusal("a model cannot choose its own seed. Give it to obj.simulate")
        passed = [part for part in (*call.arguments, *options.values()) if isinstance(part, ast.expr)]
        calling = [
            part
            for part in written
            if any(isinstance(inner, ast.Call | ast.NamedExpr) for inner in ast.walk(part))
        ]
        if calling and [part for part in passed if not isinstance(part, ast.Constant)] != [
            part for part in written if not isinstance(part, ast.Constant)
        ]:
            return None
        if isinstance(self.resolve(node.func), np.ufunc):
            options["ufunc"] = True  # which aligns Series, and keeps their labels
        self.effects += call.entry.kind is Kind.sampler
        entry = self.unit.member(
            call.entry, call.entry.name, lambda: f"catalogued({quoted(call.entry.name)})"
        )
        arguments = [str(self._bound(part)) for part in call.arguments]
        return _applied(
            entry, arguments + [braces([quoted(name), self._bound(part)]) for name, part in options.items()]
        )

    def _bound(self, part: Any) -> Expression:
        return self.expression(part) if isinstance(part, ast.expr) else literal(part)


def _applied(function: Expression, arguments: list[str]) -> Expression:
    is_plain = len(arguments) == 0 or (len(arguments) == 1 and not arguments[0].startswith("{"))
    return Expression(f"{function.as_owner()}({''.join(arguments) if is_plain else braces(arguments)})")


def _spreads(node: ast.Call) -> bool:
    return any(isinstance(part, ast.Starred) for part in node.args) or any(
        not key.arg for key in node.keywords
    )


def _check(rows: list[table.Row], node: ast.Call, spelling: str, *owner: ast.expr) -> None:
    """Refuses arguments that none of the rows takes."""
    positional = [*owner, *(part for part in node.args if not isinstance(part, ast.Starred))]
    keywords = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    for row in rows:
        try:
            (row.signature.bind_partial if _spreads(node) else row.signature.bind)(*positional, **keywords)
            return
        except TypeError as error:
            problem = error
    shown = list(rows[-1].signature.parameters.values())[len(owner) :]
    raise Refusal(
        f"{spelling}(): {problem}. In a model it is {spelling}{row.signature.replace(parameters=shown)}"
    )
