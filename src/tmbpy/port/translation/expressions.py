"""Translates expressions, and finds the type of each."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import assert_never

from tmbpy.port.analysis import root_name
from tmbpy.port.code import Comment, assign, own_callee, py
from tmbpy.port.library import assignments, densities, macros, methods, operators, parts, standard
from tmbpy.port.library.conversions import copied, truth
from tmbpy.port.library.functions import CONSTANTS
from tmbpy.port.library.values import INPUT, Unweighted, Value, computed, literal
from tmbpy.port.refusals import TWO_CHANGES, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.calls import Calls


class Expressions(Calls):
    """Translates the parts of one full expression."""

    def around(self, lines: list[ast.stmt]) -> list[ast.stmt]:
        return [*self.before, *lines, *self.after]

    def require_nothing_after(self) -> None:
        if self.after:
            raise Refusal("give the `++` or `--` its own statement")

    def condition(self, node: cpp.Expression) -> ast.expr:
        value = self.value(node)
        return value.code if value.kind.is_whole else truth(value).code

    def operand(self, node: cpp.Expression) -> Value:
        match node:
            case cpp.Literal(value):
                return literal(value)
            case cpp.Name():
                return self.scope.find(node) or _constant(node)
            case cpp.Member(owner, member):
                whole = self.operand(owner)
                return self.field(whole, member) or methods.attribute(whole, member)
            case cpp.Call():
                return self.call(node)
            case cpp.Operation("{}" | "pointer&" as operator):
                raise Refusal(
                    "pointers are not translated" if operator != "{}" else "give these braces their type"
                )
            case cpp.Operation("lambda"):
                raise Refusal("a lambda is translated only where it is called, or given to a solver")
            case cpp.Operation("pointer*", [pointer]):
                return parts.element(self.value(pointer), literal(0)).but(is_assignable=False)
            case cpp.Operation(operator, [operand]):
                return operators.unary(operator, self.value(operand))
            case cpp.Operation("?:", [test, *sides]):
                either = replace(self, is_conditional=True)
                return operators.choice(self.condition(test), *either.values(sides))
            case cpp.Operation(operator, operands):
                second = replace(self, is_conditional=True) if operator in ("&&", "||") else self
                return operators.binary(operator, self.value(operands[0]), second.value(operands[1]))
            case cpp.Assignment(target, is_postfix=is_postfix):
                self.move(target)
                if self.effects.within(target):
                    raise Refusal(TWO_CHANGES)
                line = self.assignment(node, self.value(node.value))
                (self.after if is_postfix else self.before).append(line)
                return self.value(target).but(is_assignable=False)
            case cpp.Unsupported(reason):
                raise Refusal(reason)
        assert_never(node)

    def evaluation(self, node: cpp.Expression) -> list[ast.stmt]:
        """For an expression whose value is not used."""
        is_own = isinstance(node, cpp.Call) and self.overloads.named(cpp.Name(node.function.span.text))
        match node:
            case cpp.Assignment():
                return self._assignments(node)
            case cpp.Operation("<<", [target, *items]):
                if any(root_name(target) in item.names() for item in items):
                    raise Refusal(f"`{root_name(target)}` is read while `<<` fills it")
                return [assignments.listed(self.target(target), self.values(items))]
            case cpp.Call(cpp.Member(owner, "simulate"), [part]) if self._is_library(owner, "simulate"):
                density, like = self.operand(owner), self.target(part)
                return [assignments.filled(like, densities.draw(density, like))]
            case cpp.Call(cpp.Member(owner, key), given) if key in assignments.CHANGES and self._is_library(
                owner, key
            ):
                return [assignments.changed(owner.span.text, key, self.values([owner, *given]))]
            case cpp.Call(cpp.Member(first, "swap"), [second]) | cpp.Call(
                cpp.Name("swap"), [first, second]
            ) if not is_own:
                return [assignments.swapped(self.target(first), self.target(second))]
            case cpp.Call(cpp.Name("sort", space="std"), [first, last]):
                elements = standard.span(self.value(first), self.value(last))
                return [assignments.sorted_in_place(elements, node.span.text)]
            case cpp.Call(cpp.Name("assert"), [test, text]):
                failure = macros.error("error", [self.value(text)])
                return [ast.If(py("not {0}", self.condition(test)), [failure], [])]
            case cpp.Call(cpp.Name(key), given) if key in macros.ERRORS and not is_own:
                return [macros.error(key, self.values(given) if key.endswith("error") else [])]
            case cpp.Call(cpp.Name(key)) if key in macros.PRINTING and not is_own:
                if self.effects.within(node):
                    raise Refusal(
                        "this both prints and changes a variable. Give the change its own statement"
                    )
                return [Comment(" " + " ".join(node.span.text.split()))]  # a compiled model prints nothing
        code = self.value(node).code
        return [ast.Expr(code)] if any(map(own_callee, ast.walk(code))) else []

    def _is_library(self, owner: cpp.Expression, key: str) -> bool:
        """Whether a method is the library's, and not that of a struct."""
        is_defined = any(x.owner and x.name == key for x in self.overloads.functions)
        trial = replace(self, scope=self.scope.inner(), before=[], after=[], _moved=set())
        return not (is_defined and self.overloads.members(trial.operand(owner).kind, key))

    def _assignments(self, node: cpp.Assignment) -> list[ast.stmt]:
        changes = self.effects.within
        match node.value:
            case cpp.Operation("?:", [test, *sides]) if changes(node.value):  # `x = c ? a : b(k++)`
                if changes(test) or changes(node.target):
                    raise Refusal(TWO_CHANGES)
                blocks, kinds = [], set()
                for side in sides:
                    branch = replace(self, before=[], after=[])
                    kinds.add((value := branch.value(side)).kind)
                    blocks.append(branch.around([branch.assignment(node, value)]))
                if len(kinds) > 1:
                    raise Refusal("give both sides of this `?:` one type")
                return [ast.If(self.condition(test), *blocks)]
            case cpp.Assignment(middle, is_postfix=False) as inner if node.operator is None:  # `a = b = c`
                if changes(node.target) or changes(middle):
                    raise Refusal(TWO_CHANGES)
                if {write.name for write in changes(inner)} & {*node.target.names()[1:], *middle.names()[1:]}:
                    raise Refusal(
                        "an index changes inside this expression. Give the change its own statement"
                    )
                lines = replace(self, whole=inner)._assignments(inner)
                return [*lines, self.assignment(node, self.value(middle))]
            case cpp.Operation("{}", items) if node.operator is None:
                return [self.assignment(node, self.braced(self.target(node.target).kind, items))]
        value = self.value(node.value)
        is_idle = isinstance(value, Unweighted) and node.operator in ("+", "-") and not changes(node.target)
        return [] if is_idle else [self.assignment(node, value)]

    def assignment(self, node: cpp.Assignment, value: Value) -> ast.stmt:
        """With `value` for its right side."""
        target, left = self.target(node.target), node.target
        if node.binds:
            return assign(target.code, value.code, is_container=True, binds=True)
        owned: Callable[[Value], Value] = copied
        if isinstance(left, cpp.Name):
            owned = partial(self.owned, left.name, left)
        elif isinstance(left, cpp.Member) and left.member not in self.effects.changed_fields:
            owned = _sharing_inputs
        if node.operator is None:
            return assignments.assigned(target, value, owned)
        return assignments.updated(target, node.operator, value, owned)

    def owned(self, owner: str, node: cpp.Node, value: Value) -> Value:
        """C++ copies on assignment. Python must too if either side is changed later."""
        is_changed = self.effects.changed_after(node) & {owner, *value.aliases}
        return copied(value) if is_changed or owner in self.effects.escaping else value


def _sharing_inputs(value: Value) -> Value:
    """A field that never changes need not copy what it reads from an R list."""
    return value if value.aliases == {INPUT} else copied(value)


def _constant(node: cpp.Name) -> Value:
    if node.name == "isDouble":
        raise Refusal("`isDouble` is translated only as the whole test of an `if` that only reports")
    if node.name not in CONSTANTS:
        raise Refusal(f"`{node.span.text}` is not a variable or a constant that is translated")
    return computed(*CONSTANTS[node.name])
