"""Checks a desugared function against the meanings of its names, and leaves nothing but the core language."""

import ast
import re
from functools import lru_cache
from typing import Any, NamedTuple

from tmbpy.compiler.dsl import calls, refusals, syntax
from tmbpy.compiler.dsl.code import literal
from tmbpy.compiler.dsl.lookup import Kind, Meaning
from tmbpy.compiler.dsl.refusals import Refusal, blaming
from tmbpy.compiler.dsl.source import FUNCTIONS_KEPT, Source
from tmbpy.compiler.dsl.syntax import Found, Function, Method, Need, Primitive, Temporary, mapped

#: What has no children to resolve.
Leaf = ast.expr_context | ast.operator | ast.unaryop | ast.boolop | ast.cmpop | Temporary
JOINERS: dict[object, str] = {Kind.ROW_JOINER: "internal.r_", Kind.COLUMN_JOINER: "numpy.column_stack"}
NO_EXCEPTION = "`raise` needs an exception, as in raise ValueError('...')"


class Resolved(NamedTuple):
    function: Function
    needs: list[Need]
    #: Methods and attributes to refuse, unless they turn out to be fields of named tuples.
    doubts: list[ast.Attribute]


@lru_cache(FUNCTIONS_KEPT)
def resolve(function: Function, source: Source, meanings: tuple[tuple[ast.AST, Meaning], ...]) -> Resolved:
    known, needs, doubts = dict(meanings), [], []

    def visit(node: ast.AST) -> Any:
        if isinstance(node, Leaf):
            return node
        with blaming(source, node):
            match core := _outside(node, known[node]) if node in known else _rewrite(node, known):
                case list():
                    return mapped(ast.Module(core, []), visit).body
                case Need():
                    needs.append(core)
                    return core
                case ast.Attribute(attr=name) if refusals.is_doubtful(name, isinstance(core, Method)):
                    doubts.append(core)
            if not isinstance(core, syntax.CoreExpression | syntax.CoreStatement):
                raise refusals.of_syntax(core)
            return mapped(core, visit)

    resolved = visit(function)
    return Resolved(resolved, needs, doubts if source.is_users else [])  # the library knows its own fields


def _outside(node: ast.AST, meaning: Meaning) -> ast.expr:
    if isinstance(meaning, Refusal):
        raise meaning
    if isinstance(meaning, float):
        return ast.Constant(meaning)
    # Whoever is handed a function may call it.
    return ast.copy_location(Need(Found(node), ast.unparse(node), meaning is not Kind.DATA), node)


def _rewrite(node: ast.AST, known: dict[ast.AST, Meaning]) -> ast.AST | list[ast.stmt]:
    """Only the node itself. Its children are visited afterwards."""
    match node:
        case ast.Call(func=function):
            return calls.rewrite(node, known.get(function))
        case ast.Constant(value=complex() as number):
            return syntax.library_call(
                "builtins.complex", ast.Constant(number.real), ast.Constant(number.imag)
            )
        case ast.Constant(value=value):
            literal(value)  # refuses what C++ cannot hold
        case ast.Subscript(value=owner, slice=where) if known.get(owner) in JOINERS:
            return _joined(JOINERS[known[owner]], where)
        case ast.Subscript(value=owner, slice=where):
            where = mapped(where, calls.as_index) if isinstance(where, ast.Tuple) else calls.as_index(where)
            return ast.Subscript(owner, where)
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[ast.Set(elts=items)]):
            return ast.Compare(left, node.ops, [ast.Tuple(items)])
        case ast.BinOp(left=ast.Constant(value=str()), op=ast.Mod()):
            raise refusals.of_member("format", is_called=True)
        case ast.Assign(
            targets=[ast.Attribute(value=event, attr="terminal" | "direction" as name)], value=value
        ):
            return [ast.Expr(syntax.library_call("internal.mark_event", event, ast.Constant(name), value))]
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            raise Refusal("attributes cannot be assigned. Use a variable or a dict")
        case ast.FormattedValue():
            return _field(node)
        case ast.Raise(exc=ast.Call(func=error, args=[message])):
            if not isinstance(kind := known.get(error), type):
                raise kind if isinstance(kind, Refusal) else Refusal(NO_EXCEPTION)
            return syntax.failure(kind, message)
        case ast.With(items=managed, body=body):
            for item in managed:
                manager = getattr(item.context_expr, "func", item.context_expr)
                if item.optional_vars or known.get(manager) is not Kind.SILENCER:
                    raise Refusal("`with` is supported only for np.errstate")
            return body
        case ast.Pass() | ast.Nonlocal() | ast.AnnAssign() | ast.Import() | ast.ImportFrom():
            return []
    return node


def _joined(joiner: str, where: ast.expr) -> ast.expr:
    """np.r_ or np.c_, in which a slice stands for np.arange."""

    def spelt(part: ast.expr) -> ast.expr:
        if not isinstance(part, ast.Slice):
            return part
        bounds = part.lower or ast.Constant(0), part.upper or ast.Constant(None), part.step or ast.Constant(1)
        return syntax.library_call("numpy.arange", *bounds)

    parts = where.elts if isinstance(where, ast.Tuple) else [where]
    return syntax.library_call(joiner, ast.List([spelt(part) for part in parts]))


def _field(node: ast.FormattedValue) -> Primitive:
    specification = ast.unparse(node.format_spec)[2:-1] if node.format_spec else ""
    if not re.fullmatch(r"(\+?\d{0,2}(d|(\.\d\d?)?[efg]))?", specification):
        raise Refusal(f"the format :{specification} is not supported. Use one such as :02d or :.3f")
    return Primitive("format_field", [node.value, specification, ast.Constant(node.conversion == ord("r"))])
