"""Lowers statements."""

import ast
import warnings
from collections.abc import Sequence

import numpy as np

from tmbpy.compiler.dsl import refusals, scopes
from tmbpy.compiler.dsl.calls import Calls
from tmbpy.compiler.dsl.code import (
    Binding,
    Branch,
    Do,
    Each,
    Expression,
    Repeat,
    SourceLine,
    Statement,
    comment,
    literal,
    quoted,
)
from tmbpy.compiler.dsl.expressions import OPERATORS
from tmbpy.compiler.dsl.nodes import Lowered
from tmbpy.compiler.dsl.refusals import Refusal

# The runtime's name for each exception that a model can raise.
ERROR_KINDS = {
    ValueError: "value",
    TypeError: "type",
    IndexError: "index",
    KeyError: "key",
    NameError: "name",
    AttributeError: "attribute",
    ZeroDivisionError: "zero_division",
    OverflowError: "overflow",
    AssertionError: "assertion",
    MemoryError: "memory",
}
# What `with` can manage: they only silence warnings, which compiled models do not give.
HARMLESS = (np.errstate, warnings.catch_warnings)


class Statements(Calls):
    #: The flag that `break` sets in the innermost loop, if that has an `else`.
    _broke: Expression | None = None
    _marked_line = 0

    def lower(self) -> None:
        body = scopes.body_of(self.node)

        self.block += self._statements(body)
        if not isinstance(body[-1], ast.Return):
            self._mark(body[-1])
            self.emit("return None")

    def _statements(self, nodes: Sequence[ast.stmt]) -> list[Statement]:
        with self.nested_block() as block:
            for node in nodes:
                with self.blaming(node):
                    self._statement(node)
        return block

    def _mark(self, node: ast.stmt | ast.expr) -> None:
        """Notes the line for errors, and shows its text, up to the first statement inside it."""
        if self.module.file == "nullptr" or self._marked_line == node.lineno:
            return
        self._marked_line = node.lineno
        inner = getattr(node, "body", None) or [case.pattern for case in getattr(node, "cases", [])]
        end = inner[0].lineno - 1 if isinstance(inner, list) and inner else node.end_lineno or 0
        lines = self.module.source.own_lines[node.lineno - 1 : max(end, node.lineno)]
        self.emit(SourceLine(node.lineno, [comment(line.strip()) for line in lines]))

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value=ast.Constant()) | ast.Nonlocal() | ast.AnnAssign(value=None):
                return
            case ast.While():
                return self._loop(node)
        self._mark(node)
        match node:
            case ast.Pass():
                pass
            case ast.Expr(value=value):
                if not (code := self.expression(value)).is_inert:
                    self.emit(f"(void){code.as_owner()}" if code.text.startswith("Value(") else str(code))
            case ast.Return(value=value):
                self.emit(f"return {self.expression(value) if value else 'None'}")
            case (
                ast.Assign(targets=[target], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                self._assign(target, self.expression(value))
            case ast.Assign(targets=targets, value=value):
                held = self.stored(self.expression(value), "assigned")
                for target in targets:
                    self._assign(target, held)
            case ast.AugAssign():
                self._update(node)
            case ast.Delete(targets=targets):
                for target in targets:
                    self._delete(target)
            case ast.If(test=test, body=body, orelse=otherwise):
                self.emit(
                    Branch(str(self.condition(test)), self._statements(body), self._statements(otherwise))
                )
            case ast.Match(subject=subject, cases=cases):
                self._match(Lowered(self.stored(self.expression(subject), "subject"), node), cases)
            case ast.For():
                self._loop(node)
            case ast.Break():
                if self._broke:
                    self.emit(f"{self._broke} = true")
                self.emit("break")
            case ast.Continue():
                self.emit("continue")
            case ast.FunctionDef(name=name, decorator_list=decorators):
                function = self.closure(node, name)
                for decorator in reversed(decorators):
                    function = Expression(f"{self.expression(decorator).as_owner()}({function})")
                self.emit(f"{self.variable(name)} = {function}")
            case ast.Assert(test=test, msg=message):
                failed = f"!{self.condition(test).within(Binding.ATOM)}"
                self.emit(Branch(failed, [self._raise(AssertionError, message, "this assertion fails")]))
            case ast.Raise(exc=ast.expr() as error):
                kind, given = (error.func, error.args) if isinstance(error, ast.Call) else (error, [])
                self.emit(self._raise(self.resolve(kind), given[0] if given else None, ast.unparse(kind)))
            case ast.With(items=items, body=body):
                for item in items:
                    manager = item.context_expr
                    if item.optional_vars or not any(
                        self.resolve(getattr(manager, "func", manager)) is known for known in HARMLESS
                    ):
                        raise Refusal("`with` is supported only for np.errstate")
                self.block += self._statements(body)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case _:
                raise refusals.of_syntax(node)

    def _assign(self, target: ast.expr, value: Expression) -> None:
        match target:
            case ast.Name(id=name):
                self.emit(f"{self.variable(name)} = {value}")
            case ast.Subscript(value=owner, slice=index):
                # Like Python, C++ evaluates the right side first. But it holds a variable only by reference.
                before = self.effects
                element = f"{self.expression(owner).as_owner()}.at({self.indices(index)})"
                self.emit(f"{element} = {self.stored(value, 'assigned') if self.effects > before else value}")
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                starred = [f", {k}" for k, part in enumerate(parts) if isinstance(part, ast.Starred)]
                items = self.stored(Expression(f"unpack({value}, {len(parts)}{''.join(starred)})"), "items")
                for k, part in enumerate(parts):
                    self._assign(
                        part.value if isinstance(part, ast.Starred) else part, Expression(f"{items}[{k}]")
                    )
            case _:
                raise refusals.of_syntax(target)

    def _update(self, node: ast.AugAssign) -> None:
        name, symbol, _ = OPERATORS[type(node.op)]
        target, before = node.target, self.effects
        if isinstance(target, ast.Attribute):
            raise refusals.of_syntax(target)
        value = self.expression(node.value)
        is_short = name in ("add", "subtract", "multiply", "divide")
        if isinstance(target, ast.Name):
            place = current = str(variable := self.variable(target.id))
            is_short &= self.effects == before or (
                variable.is_inert and f"Value({place} = " not in value.text
            )
        else:
            owner, index = self.expression(target.value), self.indices(target.slice)
            is_short &= self.effects == before
            if not is_short:
                owner = self.stored(owner, "container")
                index = str(
                    self.stored(Expression(f"make_tuple({index})" if index[0] == "{" else index), "index")
                )
            place, current = f"{owner.as_owner()}.at({index})", f"{owner}[{index}]"
        self.emit(
            f"{place} {symbol}= {value}"
            if is_short
            else f"{place} = in_place(Operator::{name}, {{{current}, {value}}})"
        )

    def _delete(self, target: ast.expr) -> None:
        match target:
            case ast.Name(id=name):
                self.emit(f"{self.variable(name)} = unbound({quoted(name)})")
            case ast.Subscript(value=owner, slice=index):
                self.emit(f"{self.expression(owner).as_owner()}.erase({self.index(index)})")
            case _:
                raise refusals.of_syntax(target)

    def _loop(self, node: ast.For | ast.While) -> None:
        outer, self._broke = self._broke, self.stored(literal(False), "broke") if node.orelse else None
        if isinstance(node, ast.For):
            iterable = self.expression(node.iter)
            item = (
                self.variable(node.target.id) if isinstance(node.target, ast.Name) else self.temporary("item")
            )
        self._marked_line = 0
        with self.nested_block() as body:
            if isinstance(node, ast.While):
                self._mark(node)
                self.emit(Branch(f"!{self.condition(node.test).within(Binding.ATOM)}", [Do("break")]))
            elif not isinstance(node.target, ast.Name):
                self._mark(node)
                self._assign(node.target, item)
            body += self._statements(node.body)
        self.emit(Repeat(body) if isinstance(node, ast.While) else Each(str(item), str(iterable), body))
        broke, self._broke = self._broke, outer
        if broke:
            self.emit(Branch(f"!{broke}", self._statements(node.orelse)))

    def _match(self, subject: ast.expr, cases: list[ast.match_case]) -> None:
        if not cases:
            return
        case, *rest = cases
        tests = [self._pattern(subject, case.pattern), *([self.condition(case.guard)] if case.guard else [])]
        body = self._statements(case.body)
        with self.nested_block() as otherwise:
            self._match(subject, rest)
        self.emit(Branch(" && ".join(test.within(Binding.SUM) for test in tests), body, otherwise))

    def _pattern(self, subject: ast.expr, pattern: ast.pattern) -> Expression:
        match pattern:
            case ast.MatchValue(value=value):
                return self.binary(ast.Eq(), subject, value)
            case ast.MatchSingleton(value=single):
                return self.binary(ast.Is(), subject, Lowered(literal(single), subject))
            case ast.MatchOr(patterns=choices):
                return Expression(
                    " || ".join(str(self._pattern(subject, choice)) for choice in choices), Binding.LOOSE
                )
            case ast.MatchAs(pattern=None, name=name):
                return Expression(
                    f"({self.variable(name)} = {self.expression(subject)}, true)" if name else "true"
                )
        raise Refusal("`case` is supported only with constants, | and _. Use `if` for other patterns")

    def _raise(self, kind: object, message: ast.expr | None, otherwise: str) -> Do:
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise Refusal("`raise` needs an exception, as in raise ValueError('...')")
        name = next((name for known, name in ERROR_KINDS.items() if issubclass(kind, known)), "runtime")
        match message:
            case ast.BinOp(op=ast.Mod(), left=ast.Constant()) | ast.Call(func=ast.Attribute(attr="format")):
                text = literal(ast.unparse(message))  # only f-strings are filled in
            case _:
                text = self.expression(message) if message else literal(otherwise)
        return Do(f"raise_error(ErrorKind::{name}, {text})")

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        """It happens now, and its names are constants."""
        imported: dict[str, object] = {}
        package = {name: self.outside.get(name) for name in ("__name__", "__package__", "__builtins__")}
        try:
            exec(compile(ast.Module([node], []), self.module.source.file, "exec"), package, imported)
        except ImportError as error:
            raise Refusal(str(error)) from None
        for name, item in imported.items():
            if name in self.variables or self.outside.maps[0].setdefault(name, item) is not item:
                raise Refusal(
                    f"'{name}' is imported here and has another meaning too. Import it under a new name"
                )
