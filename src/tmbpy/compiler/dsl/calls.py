"""Decides what kind of call each one is, and checks those of library functions against their signatures."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from tmbpy import _core
from tmbpy.compiler.dsl import index
from tmbpy.compiler.dsl.lookup import Kind, Library, Meaning
from tmbpy.compiler.dsl.refusals import Refusal
from tmbpy.compiler.dsl.syntax import Call, Entry, Method, Need, Primitive
from tmbpy.compiler.dsl.table import Row
from tmbpy.functions.table import Row as Catalogued

OWN_SEED = "a model cannot choose its own seed. Give it to obj.simulate"
#: SciPy's keywords that only say how to spend time and memory. A row that lacks one drops it.
HINTS = re.compile(r"overwrite_\w+|check_finite|(lapack_)?driver|workers|copy")


def rewrite(node: ast.Call, callee: Meaning | None) -> ast.expr:
    """`callee` is None if the function is known only when the model runs."""
    match callee:
        case None if isinstance(node.func, ast.Attribute):
            return _method(node, node.func)
        case Kind.PRINT:
            return ast.Constant(None)
        case Library(is_ufunc=True) if any(keyword.arg == "out" for keyword in node.keywords):
            stored = ast.Call(node.func, [ast.Call(node.func, node.args, [])], node.keywords)
            return _library(stored, index.row("internal.store_result"), "store_result")
        case Library(row=Row() as row):
            return _library(node, row, ast.unparse(node.func))
        case Library(row=Catalogued() as catalogued, is_ufunc=is_ufunc) if not _spreads(node):
            if direct := _catalogued(node, catalogued, is_ufunc):
                return direct
    return Call(node.func, [*node.args, *node.keywords], has_effects=True)


def as_index(node: Any) -> Any:
    return Primitive("from_end", [node]) if _has_minus(node) else node


def _has_minus(node: ast.AST) -> bool:
    """Whether it is written to count from the end: -1, -k, -k - 1, [0, -1]."""
    match node:
        case ast.UnaryOp(op=ast.USub() | ast.Invert()):
            return True
        case ast.BinOp(left=left):
            return _has_minus(left)
        case ast.IfExp(body=body, orelse=otherwise):
            return _has_minus(body) or _has_minus(otherwise)
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Call(args=[ast.List(elts=parts)]):
            return any(map(_has_minus, parts))
    return False


def _library(node: ast.Call, row: Row, spelling: str) -> Call:
    if row.name.startswith("scipy."):
        known = row.signature.parameters
        kept = [key for key in node.keywords if key.arg in known or not HINTS.fullmatch(key.arg or "")]
        node = ast.Call(node.func, node.args, kept)
    _check([row], node, spelling)
    if row.implementation and "seed" in row.signature.parameters.keys() & (key.arg for key in node.keywords):
        raise Refusal(OWN_SEED)
    return Call(Need(row, spelling, False), _arguments(node, [row]), row.changes)


def _method(node: ast.Call, method: ast.Attribute) -> Call:
    owner, name = method.value, method.attr
    if rows := [row for row in index.members().get(name, ()) if not row.is_attribute]:
        _check(rows, node, f".{name}", owner)
    arguments, has_effects = _arguments(node, rows, owner), any(row.changes for row in rows) or not rows
    if rows and rows[0].implementation:
        return Call(Need(rows[0], name, False), arguments, has_effects)
    return Call(Method(**vars(method)), arguments[1:], has_effects)


def _arguments(node: ast.Call, rows: list[Row], *owner: ast.expr) -> list[ast.expr | ast.keyword]:
    given = [*owner, *node.args]
    if any(row.takes_index for row in rows) and not _spreads(node):
        given[1:2] = map(as_index, given[1:2])
    return [*given, *node.keywords]


def _catalogued(node: ast.Call, row: Catalogued, is_ufunc: bool) -> Call | None:
    """A direct call of the entry, or None if that would change the order of side effects."""
    try:
        call = row.bind(*node.args, **{str(keyword.arg): keyword.value for keyword in node.keywords})
    except TypeError as error:
        raise Refusal(f"{row.name}(){str(error).partition('()')[2]}") from None
    if "seed" in call.options:
        raise Refusal(OWN_SEED)
    options = {name: _as_node(given) for name, given in call.options.items()}
    arguments: list[Any] = [*map(_as_node, call.arguments), *map(ast.keyword, options, options.values())]
    may_act = any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node) if part is not node)
    if may_act and _computed(arguments) != _computed([*node.args, *node.keywords]):
        return None
    entry = Need(Entry(call.entry.name, "aligns" if is_ufunc else "pairs"), call.entry.name, False)
    return Call(entry, arguments, call.entry.kind is _core.Kind.sampler)


def _computed(arguments: Sequence[ast.expr | ast.keyword]) -> list[ast.expr]:
    values = [part.value if isinstance(part, ast.keyword) else part for part in arguments]
    return [value for value in values if not isinstance(value, ast.Constant)]


def _as_node(argument: Any) -> ast.expr:
    return argument if isinstance(argument, ast.expr) else ast.Constant(argument)


def _spreads(node: ast.Call) -> bool:
    return ast.Starred in map(type, node.args) or any(keyword.arg is None for keyword in node.keywords)


def _check(rows: list[Row], node: ast.Call, spelling: str, *owner: ast.expr) -> None:
    """Refuses arguments that none of the rows takes."""
    positional = [*owner, *(part for part in node.args if not isinstance(part, ast.Starred))]
    keywords = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    for row in rows:
        try:
            (row.signature.bind_partial if _spreads(node) else row.signature.bind)(*positional, **keywords)
            return
        except TypeError as error:
            problem = error
    raise Refusal(f"{spelling}(): {problem}. In a model it is {spelling}{row.shown}")
