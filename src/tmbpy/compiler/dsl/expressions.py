"""Spells the core language's expressions in C++, which leaves the order of most operands open."""

import ast
from collections.abc import Iterable, Mapping
from typing import NamedTuple, assert_never

from tmbpy.compiler.dsl import syntax
from tmbpy.compiler.dsl.code import Binding, Expression, Names, braces, heading, literal, quoted
from tmbpy.compiler.dsl.syntax import Call, Closure, Function, Method, Need, Primitive, Temporary


class Operator(NamedTuple):
    #: As the runtime calls it.
    name: str
    #: As C++ writes it, if it can.
    symbol: str = ""
    binding: Binding = Binding.LOOSE


OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: Operator("add", "+", Binding.SUM),
    ast.Sub: Operator("subtract", "-", Binding.SUM),
    ast.Mult: Operator("multiply", "*", Binding.PRODUCT),
    ast.Div: Operator("divide", "/", Binding.PRODUCT),
    ast.Mod: Operator("remainder", "%", Binding.PRODUCT),
    ast.BitAnd: Operator("bitwise_and", "&"),
    ast.BitOr: Operator("bitwise_or", "|"),
    ast.Lt: Operator("less", "<"),
    ast.LtE: Operator("less_equal", "<="),
    ast.Gt: Operator("greater", ">"),
    ast.GtE: Operator("greater_equal", ">="),
    ast.Eq: Operator("equal", "=="),
    ast.NotEq: Operator("not_equal", "!="),
    ast.Pow: Operator("power"),
    ast.MatMult: Operator("matmul"),
    ast.FloorDiv: Operator("floor_divide"),
    ast.LShift: Operator("left_shift"),
    ast.RShift: Operator("right_shift"),
    ast.BitXor: Operator("bitwise_xor"),
    ast.Is: Operator("is"),
    ast.IsNot: Operator("is_not"),
    ast.In: Operator("in"),
    ast.NotIn: Operator("not_in"),
}


def has_effects(*nodes: ast.AST) -> bool:
    """Whether evaluating them may change something."""
    parts = (part for node in nodes for part in ast.walk(node))
    return any(isinstance(part, ast.NamedExpr) or getattr(part, "has_effects", False) for part in parts)


def assigns(*nodes: ast.AST) -> bool:
    return any(isinstance(part, ast.NamedExpr) for node in nodes for part in ast.walk(node))


class Speller:
    """For the expressions of one function. `file` is the C++ for the name of the file that errors blame."""

    def __init__(self, function: Function, needs: Mapping[Need, Expression], names: Names, file: str) -> None:
        self._scope, self._needs, self._names, self._file = function.scope, needs, names, file
        #: What the expressions so far refer to, and their function must declare, with the C++ names.
        self.temporaries: dict[Temporary, str] = {}
        self.functions: dict[Function, str] = {}

    def value(self, node: ast.AST) -> Expression:
        assert isinstance(node, syntax.CoreExpression)
        match node:
            case ast.Name(id=name):
                is_private = name in self._scope.variables and name not in self._scope.shared
                return Expression(self._names.of(name, name), is_inert=is_private)
            case Temporary(wish=wish):
                self.temporaries[node] = self._names.of(node, wish)
                return Expression(self.temporaries[node], is_inert=True)
            case Need():
                return self._needs[node]
            case ast.Constant(value=value):
                return literal(value)
            case Call(function=Method(value=owner, attr=name), arguments=given):
                arguments = f", {self._each(given)}" if given else ""
                return Expression(f"{self.value(owner).as_owner()}.call({quoted(name)}{arguments})")
            case Call(function=function, arguments=given):
                is_plain = len(given) < 2 and not any(isinstance(x, ast.Starred | ast.keyword) for x in given)
                arguments = "".join(str(self.value(x)) for x in given) if is_plain else self._each(given)
                return Expression(f"{self.value(function).as_owner()}({arguments})")
            case Primitive(name=name, arguments=parts):
                spelt = [quoted(part) if isinstance(part, str) else str(self.value(part)) for part in parts]
                return Expression(f"{name}({', '.join(spelt)})")
            case ast.Starred(value=inner):
                return Expression(braces([quoted("*"), self.value(inner)]))
            case ast.keyword(arg=keyword, value=inner):
                return Expression(braces([quoted(keyword or "**"), self.value(inner)]))
            case ast.BinOp():
                return self._binary(node.op, node.left, node.right)
            case ast.Compare():
                return self._binary(node.ops[0], node.left, node.comparators[0])
            case ast.BoolOp():
                return self._either(node)
            case ast.UnaryOp():
                return self._unary(node)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                first, second = (self.value(x).as_value().within(Binding.SUM) for x in (body, otherwise))
                return Expression(f"({self.truth(test).within(Binding.SUM)} ? {first} : {second})")
            case ast.NamedExpr(target=target, value=inner):
                return Expression(f"Value({self.value(target)} = {self.value(inner)})")
            case ast.Attribute(value=owner, attr=name):
                return Expression(f"{self.value(owner).as_owner()}.attribute({quoted(name)})")
            case ast.Subscript(value=owner, slice=index):
                container = self.value(owner)
                # A variable is passed by reference, so the index could still change it.
                if isinstance(owner, ast.Name) and not container.is_inert and has_effects(index):
                    container = Expression(f"Value({container})")
                return Expression(f"{container.as_owner()}[{self.indices(index)}]")
            case ast.Slice(lower=lower, upper=upper, step=step):
                bounds = [self.value(part) if part else "None" for part in (lower, upper, step)]
                return Expression(f"make_slice({braces(bounds if step else bounds[:2])})")
            case ast.Tuple(elts=items):
                return Expression(f"make_tuple({self._each(items)})")
            case ast.List(elts=items):
                return Expression(f"make_list({self._each(items)})")
            case ast.Dict(keys=keys, values=values):
                entries = [[k, v] if k else [ast.keyword(None, v)] for k, v in zip(keys, values, strict=True)]
                return Expression(f"make_dict({self._each(part for entry in entries for part in entry)})")
            case ast.JoinedStr(values=items):
                return Expression(f"join_text({self._each(items)})")
            case Closure(name=name, defaults=defaults, function=inner_function):
                by_name = {str(default.arg): self.value(default.value) for default in defaults}
                opening = heading(name, inner_function.signature, self._file, by_name)
                return Expression(f"make_function({opening}, {self._body(inner_function, name)})")
            case Function():
                return Expression(f"{self._body(node, 'comprehension')}, {self._file}")
            case _:
                assert_never(node)

    def truth(self, node: ast.expr) -> Expression:
        """For a place where C++ asks for the truth of a value."""
        if not isinstance(node, ast.BoolOp):
            return self.value(node)
        joint = " && " if isinstance(node.op, ast.And) else " || "
        parts = [self.truth(part).within(Binding.SUM) for part in node.values]
        return Expression(joint.join(parts), Binding.LOOSE, is_native=True)

    def indices(self, node: ast.expr) -> str:
        """Several are in braces, which unlike a tuple need no memory."""
        if isinstance(node, ast.Tuple) and not any(isinstance(part, ast.Starred) for part in node.elts):
            return self._each(node.elts)
        return str(self.value(node))

    def _each(self, nodes: Iterable[ast.AST]) -> str:
        return braces([self.value(node) for node in nodes])

    def _body(self, function: Function, name: str) -> str:
        self.functions[function] = self._names.fresh(f"{name}_body")
        return f"{self.functions[function]}, scope.cells()"

    def _binary(self, op: ast.AST, left: ast.expr, right: ast.expr) -> Expression:
        name, symbol, binding = OPERATORS[type(op)]
        a, b = self.value(left), self.value(right)
        may_interfere = assigns(left, right) if a.is_inert or b.is_inert else has_effects(left, right)
        if isinstance(op, ast.Pow | ast.MatMult) and not may_interfere:
            return Expression(f"{a.as_owner()}.{name}({b})")
        if may_interfere or not symbol:
            return Expression(f"in_order(Operator::{name}, {braces([a, b])})")
        first = (a.as_value() if b.is_native else a).within(min(binding, Binding.SUM))
        return Expression(f"{first} {symbol} {b.within(Binding(binding - 1))}", binding)

    def _either(self, node: ast.BoolOp) -> Expression:
        """`and` and `or` give the operand that decided."""
        *operands, result = map(self.value, node.values)
        for operand in reversed(operands):
            held, rest = self.value(Temporary("operand")), result.as_value().within(Binding.SUM)
            choices = f"{rest} : {held}" if isinstance(node.op, ast.And) else f"{held} : {rest}"
            result = Expression(f"Value(({held} = {operand}) ? {choices})")
        return result

    def _unary(self, node: ast.UnaryOp) -> Expression:
        match node.op, node.operand:
            case ast.Not(), _:
                return Expression(f"!{self.truth(node.operand).within(Binding.ATOM)}", Binding.UNARY, True)
            case ast.USub(), ast.Constant(value=int() | float() as number):
                return literal(-number)
        symbol = {ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"}[type(node.op)]
        return Expression(symbol + self.value(node.operand).as_owner(), Binding.UNARY)
