"""Checks a desugared function against the meanings of its names, and leaves nothing but the core language."""

import ast
import re
from functools import lru_cache
from typing import Any, NamedTuple

from tmbpy.compiler.dsl import calls, index, refusals
from tmbpy.compiler.dsl.code import literal
from tmbpy.compiler.dsl.lookup import Kind, Meaning, Missing
from tmbpy.compiler.dsl.refusals import Refusal, blaming
from tmbpy.compiler.dsl.source import FUNCTIONS_KEPT, Source
from tmbpy.compiler.dsl.syntax import (
    CoreExpression,
    CoreStatement,
    Fail,
    Found,
    Function,
    MethodCall,
    Need,
    Primitive,
    Temporary,
    library_call,
    mapped,
)

#: What has no children to resolve.
Leaf = ast.expr_context | ast.operator | ast.unaryop | ast.boolop | ast.cmpop | Temporary
JOINERS: dict[object, str] = {Kind.ROW_JOINER: "internal.r_", Kind.COLUMN_JOINER: "numpy.column_stack"}


class Doubt(NamedTuple):
    """A method or an attribute to refuse, unless it turns out to be the field of a named tuple."""

    name: str
    is_called: bool
    node: ast.AST


class Resolved(NamedTuple):
    function: Function
    needs: list[Need]
    doubts: list[Doubt]


@lru_cache(FUNCTIONS_KEPT)
def resolve(function: Function, source: Source, meanings: tuple[tuple[ast.AST, Meaning], ...]) -> Resolved:
    resolver = _Resolver(source, dict(meanings))
    return Resolved(resolver.visit(function), resolver.needs, resolver.doubts)


class _Resolver:
    def __init__(self, source: Source, meanings: dict[ast.AST, Meaning]) -> None:
        self.source, self.meanings = source, meanings
        self.needs: list[Need] = []
        self.doubts: list[Doubt] = []

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, Leaf):
            return node
        with blaming(self.source, node):
            match core := self._outside(node) if node in self.meanings else self._rewrite(node):
                case list():
                    return mapped(ast.Module(core, []), self.visit).body
                case Need():
                    self.needs.append(core)
                    return core
                case MethodCall(name=name) if not index.methods(name):
                    self.doubts.append(Doubt(name, True, node))
                case ast.Attribute(attr=name) if refusals.is_missing_attribute(name):
                    self.doubts.append(Doubt(name, False, node))
            if not isinstance(core, CoreExpression | CoreStatement | Function):
                raise refusals.of_syntax(core)
            return mapped(core, self.visit)

    def _meaning(self, node: ast.AST) -> Meaning | None:
        if isinstance(meaning := self.meanings.get(node), Missing):
            raise Refusal(meaning.reason)
        return meaning

    def _outside(self, node: ast.AST, is_searched: bool = False) -> ast.expr:
        if isinstance(meaning := self._meaning(node), float):
            return ast.Constant(meaning)
        # Whoever is handed a function may call it.
        need = Need(Found(node, is_searched), ast.unparse(node), has_effects=meaning is not Kind.DATA)
        return ast.copy_location(need, node)

    def _rewrite(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        """Only the node itself. Its children are visited afterwards."""
        match node:
            case ast.Call(func=function):
                return calls.rewrite(node, self._meaning(function))
            case ast.Constant(value=value):
                literal(value)  # refuses what C++ cannot hold
            case ast.Subscript(value=owner, slice=where, ctx=context):
                if (meaning := self._meaning(owner)) in JOINERS:
                    return _joined(JOINERS[meaning], where)
                where = (
                    mapped(where, calls.as_index) if isinstance(where, ast.Tuple) else calls.as_index(where)
                )
                return ast.Subscript(owner, where, context)
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[right]):
                if isinstance(right, ast.Set):
                    return ast.Compare(left, node.ops, [ast.Tuple(right.elts, ast.Load())])
                if right in self.meanings:
                    return ast.Compare(left, node.ops, [self._outside(right, is_searched=True)])
            case ast.BinOp(left=ast.Constant(value=str()), op=ast.Mod()):
                raise refusals.of_member("format", is_called=True)
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                raise Refusal("attributes cannot be assigned. Use a variable or a dict")
            case ast.FormattedValue():
                return _field(node)
            case ast.Raise(exc=ast.Call(func=kind, args=[message])):
                if not isinstance(meaning := self._meaning(kind), type):
                    raise Refusal("`raise` needs an exception, as in raise ValueError('...')")
                return Fail(meaning, message)
            case ast.With(items=items, body=body):
                for item in items:
                    manager = getattr(item.context_expr, "func", item.context_expr)
                    if item.optional_vars or self._meaning(manager) is not Kind.SILENCER:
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
        return library_call("numpy.arange", *bounds)

    parts = where.elts if isinstance(where, ast.Tuple) else [where]
    return library_call(joiner, ast.List([spelt(part) for part in parts], ast.Load()))


def _field(node: ast.FormattedValue) -> Primitive:
    specification = ast.unparse(node.format_spec)[2:-1] if node.format_spec else ""
    if not re.fullmatch(r"(\+?\d{0,2}(d|(\.\d\d?)?[efg]))?", specification):
        raise Refusal(f"the format :{specification} is not supported. Use one such as :02d or :.3f")
    return Primitive("format_field", [node.value, specification, ast.Constant(node.conversion == ord("r"))])
