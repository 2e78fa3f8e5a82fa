"""Lowers expressions, other than calls."""

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tmbpy.compiler.dsl import comprehensions, refusals, scopes
from tmbpy.compiler.dsl import index as index_
from tmbpy.compiler.dsl.code import Binding, Expression, braces, literal, quoted
from tmbpy.compiler.dsl.frame import DYNAMIC, Frame
from tmbpy.compiler.dsl.nodes import Generate, Known, Lowered, Skip
from tmbpy.compiler.dsl.refusals import Refusal
from tmbpy.compiler.dsl.source import Definition

# The runtime's name for each operator, and how C++ writes it if it can.
OPERATORS: dict[type[ast.AST], tuple[str, str, Binding]] = {
    ast.Add: ("add", "+", Binding.SUM),
    ast.Sub: ("subtract", "-", Binding.SUM),
    ast.Mult: ("multiply", "*", Binding.PRODUCT),
    ast.Div: ("divide", "/", Binding.PRODUCT),
    ast.Mod: ("remainder", "%", Binding.PRODUCT),
    ast.BitAnd: ("bitwise_and", "&", Binding.LOOSE),
    ast.BitOr: ("bitwise_or", "|", Binding.LOOSE),
    ast.Lt: ("less", "<", Binding.LOOSE),
    ast.LtE: ("less_equal", "<=", Binding.LOOSE),
    ast.Gt: ("greater", ">", Binding.LOOSE),
    ast.GtE: ("greater_equal", ">=", Binding.LOOSE),
    ast.Eq: ("equal", "==", Binding.LOOSE),
    ast.NotEq: ("not_equal", "!=", Binding.LOOSE),
    ast.Pow: ("power", "power", Binding.ATOM),
    ast.MatMult: ("matmul", "matmul", Binding.ATOM),
    ast.FloorDiv: ("floor_divide", "", Binding.ATOM),
    ast.LShift: ("left_shift", "", Binding.ATOM),
    ast.RShift: ("right_shift", "", Binding.ATOM),
    ast.BitXor: ("bitwise_xor", "", Binding.ATOM),
    ast.Is: ("is", "", Binding.ATOM),
    ast.IsNot: ("is_not", "", Binding.ATOM),
    ast.In: ("in", "", Binding.ATOM),
    ast.NotIn: ("not_in", "", Binding.ATOM),
}


class Expressions(Frame):
    def call(self, node: ast.Call) -> Expression:
        raise NotImplementedError

    def expression(self, node: ast.expr) -> Expression:
        with self.blaming(node):
            if (known := self.resolve(node)) is not DYNAMIC:
                self.effects += callable(known)  # whoever is handed a function may call it
                return self.known(known, node)
            return self._dynamic(node)

    def known(self, item: Any, node: ast.expr) -> Expression:
        spelling = ast.unparse(node)
        if (
            isinstance(node, ast.Attribute)
            and type(item) is float
            and any(self.resolve(node.value) is module for module in (np, math))
        ):
            return literal(item)  # such as np.pi
        return self.unit.value(item, spelling)

    def _dynamic(self, node: ast.expr) -> Expression:
        match node:
            case Lowered():
                return node.code
            case ast.Name(id=name):
                return self.variable(name)
            case ast.Constant(value=int() | float() as number):
                return literal(number)
            case ast.Constant(value=value):
                return self.unit.value(value, repr(value))
            case ast.Call():
                return self.call(node)
            case ast.BinOp(left=ast.Constant(value=str()), op=ast.Mod()):
                raise refusals.of_member("format", is_called=True)
            case ast.BinOp(left=left, op=op, right=right):
                return self.binary(op, left, right)
            case ast.Compare():
                return self._either(ast.And(), self._comparisons(node))
            case ast.BoolOp(op=op, values=values):
                return self._either(op, [self.expression(value) for value in values])
            case ast.UnaryOp():
                return self._unary(node)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                parts = [self.expression(part).as_value().within(Binding.SUM) for part in (body, otherwise)]
                return Expression(f"({self.condition(test).within(Binding.SUM)} ? {parts[0]} : {parts[1]})")
            case ast.NamedExpr(target=target, value=value):
                self.effects += 1
                return Expression(f"Value({self.variable(target.id)} = {self.expression(value)})")
            case ast.Attribute(value=owner, attr=name):
                # Any other name may turn out to be a column of a table.
                is_known = any(row.is_attribute for row in index_.members().get(name, ()))
                if not is_known and refusals.is_library_member(name):
                    self.doubt(name, node, is_called=False)
                return Expression(f"{self.expression(owner).as_owner()}.attribute({quoted(name)})")
            case ast.Subscript(value=owner, slice=index):
                return self._subscript(owner, index)
            case ast.Slice(lower=lower, upper=upper, step=step):
                bounds = [self.expression(part) if part else "None" for part in (lower, upper, step)]
                return Expression(f"make_slice({braces(bounds if step else bounds[:2])})")
            case ast.Tuple(elts=items):
                return Expression(f"make_tuple({braces(self.items(items))})")
            case ast.List(elts=items):
                return Expression(f"make_list({braces(self.items(items))})")
            case ast.Dict(keys=keys, values=values):
                entries = [
                    f"{self.expression(key)}, {self.expression(value)}"
                    if key
                    else f'{{"**", {self.expression(value)}}}'
                    for key, value in zip(keys, values, strict=True)
                ]
                return Expression(f"make_dict({braces(entries)})")
            case ast.JoinedStr(values=parts):
                return Expression(f"join_text({braces(map(self.expression, parts))})")
            case ast.FormattedValue():
                return self._field(node)
            case ast.Lambda():
                return self.closure(node, "lambda")
            case ast.ListComp() | ast.DictComp() | ast.GeneratorExp():
                return self.expression(comprehensions.rewrite(node))
            case Generate():
                iterable = self.expression(node.iterable)
                _, inner = self.define(node.function, "comprehension")
                arguments = [iterable, inner, "scope.cells()", self.module.file, literal(node.is_nested)]
                return Expression(f"generate({', '.join(map(str, arguments))})")
            case Skip():
                return Expression("skip()")
        raise refusals.of_syntax(node)

    def doubt(self, name: str, node: ast.expr, is_called: bool) -> None:
        """Refuses a method or an attribute, unless it turns out to be the field of a named tuple."""
        self.unit.doubts.setdefault(name, self.error(str(refusals.of_member(name, is_called)), node))

    def items(self, nodes: Sequence[ast.expr]) -> list[str]:
        return [
            f'{{"*", {self.expression(node.value)}}}'
            if isinstance(node, ast.Starred)
            else str(self.expression(node))
            for node in nodes
        ]

    def closure(self, node: Definition, name: str) -> Expression:
        defaults = braces(map(self.expression, scopes.defaults(node)))
        inner, body = self.define(node, name)
        return Expression(f"make_function({inner.heading(name)}, {defaults}, {body}, scope.cells())")

    def condition(self, node: ast.expr) -> Expression:
        """For a place where C++ asks for the truth of a value."""
        match node:
            case ast.BoolOp(op=op, values=values):
                parts = [self.condition(value) for value in values]
            case ast.Compare():
                op, parts = ast.And(), self._comparisons(node)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Expression(
                    f"!{self.condition(operand).within(Binding.ATOM)}", Binding.UNARY, is_native=True
                )
            case _:
                return self.expression(node)
        if len(parts) == 1:
            return parts[0]
        joint = " && " if isinstance(op, ast.And) else " || "
        return Expression(
            joint.join(part.within(Binding.SUM) for part in parts), Binding.LOOSE, is_native=True
        )

    def binary(self, op: ast.AST, left: ast.expr, right: ast.expr) -> Expression:
        name, symbol, binding = OPERATORS[type(op)]
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.Set):
            right = ast.copy_location(ast.Tuple(right.elts), right)
        elif isinstance(op, ast.In | ast.NotIn) and isinstance(found := self.resolve(right), set | frozenset):
            right = Lowered(self.unit.value(sorted(found, key=repr), ast.unparse(right)), right)
        before = self.effects
        a, b = self.expression(left), self.expression(right)
        may_interfere = _assigns(left) or _assigns(right) or not (a.is_inert or b.is_inert)
        if not symbol or (self.effects > before and may_interfere):
            return Expression(f"in_order(Operator::{name}, {braces([a, b])})")
        if binding is Binding.ATOM:
            return Expression(f"{a.as_owner()}.{symbol}({b})")
        first = (a.as_value() if b.is_native else a).within(min(binding, Binding.SUM))
        return Expression(f"{first} {symbol} {b.within(Binding(binding - 1))}", binding)

    def _comparisons(self, node: ast.Compare) -> list[Expression]:
        """a < b < c evaluates b once."""
        parts, left = [], node.left
        for op, right in zip(node.ops[:-1], node.comparators, strict=False):
            a, b, middle = self.expression(left), self.expression(right), self.temporary("middle")
            parts.append(Expression(f"in_order(Operator::{OPERATORS[type(op)][0]}, {{{a}, {middle} = {b}}})"))
            left = Lowered(middle, right)
        return [*parts, self.binary(node.ops[-1], left, node.comparators[-1])]

    def _either(self, op: ast.boolop, operands: list[Expression]) -> Expression:
        """`and` and `or` give the operand that decided."""
        result = operands[-1]
        for operand in reversed(operands[:-1]):
            held, rest = self.temporary("operand"), result.as_value().within(Binding.SUM)
            choices = f"{rest} : {held}" if isinstance(op, ast.And) else f"{held} : {rest}"
            result = Expression(f"Value(({held} = {operand}) ? {choices})")
        return result

    def _unary(self, node: ast.UnaryOp) -> Expression:
        match node:
            case ast.UnaryOp(op=ast.Not()):
                return self.condition(node)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return literal(-number)
        symbol = {ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"}[type(node.op)]
        return Expression(symbol + self.expression(node.operand).as_owner(), Binding.UNARY)

    def _subscript(self, owner: ast.expr, index: ast.expr) -> Expression:
        found = self.resolve(owner)
        if found is np.r_ or found is np.c_:
            join = self.unit.value(
                index_.row("internal.r_" if found is np.r_ else "numpy.column_stack"), "join"
            )
            parts = map(_as_range, index.elts if isinstance(index, ast.Tuple) else [index])
            return Expression(f"{join}(make_list({braces(self.items(list(parts)))}))")
        before = self.effects
        container, indices = self.expression(owner), self.indices(index)
        # A variable is passed by reference, so the index could still change it.
        is_exposed = self.effects > before and isinstance(owner, ast.Name) and not container.is_inert
        return Expression(f"{f'Value({container})' if is_exposed else container.as_owner()}[{indices}]")

    def indices(self, node: ast.expr) -> str:
        """Several are in braces, which unlike a tuple need no memory."""
        if isinstance(node, ast.Tuple) and not any(isinstance(part, ast.Starred) for part in node.elts):
            return braces(map(self.index, node.elts))
        return str(self.index(node))

    def index(self, node: ast.expr) -> Expression:
        code = self.expression(node)
        return replace(code, text=f"from_end({code})", is_native=False) if _has_minus(node) else code

    def _field(self, node: ast.FormattedValue) -> Expression:
        specification = ast.unparse(node.format_spec)[2:-1] if node.format_spec else ""
        if not re.fullmatch(r"(\+?\d{0,2}(d|(\.\d\d?)?[efg]))?", specification):
            raise Refusal(f"the format :{specification} is not supported. Use one such as :02d or :.3f")
        is_quoted = literal(node.conversion == ord("r"))
        return Expression(
            f"format_field({self.expression(node.value)}, {quoted(specification)}, {is_quoted})"
        )


def _assigns(node: ast.expr) -> bool:
    return any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))


def _has_minus(index: ast.expr) -> bool:
    """Whether it is written to count from the end: -1, -k, -k - 1, [0, -1]."""
    match index:
        case ast.UnaryOp(op=ast.USub() | ast.Invert()):
            return True
        case ast.BinOp(left=left):
            return _has_minus(left)
        case ast.IfExp(body=body, orelse=otherwise):
            return _has_minus(body) or _has_minus(otherwise)
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Call(args=[ast.List(elts=parts)]):
            return any(map(_has_minus, parts))
    return False


def _as_range(part: ast.expr) -> ast.expr:
    """In np.r_, a slice stands for np.arange."""
    if not isinstance(part, ast.Slice):
        return part
    bounds = [part.lower or ast.Constant(0), part.upper or ast.Constant(None), part.step or ast.Constant(1)]
    return ast.fix_missing_locations(ast.copy_location(ast.Call(Known(np.arange), bounds, []), part))
