"""Translates an expression whose value is not used."""

import ast
from dataclasses import replace

from tmbpy.port.analysis.effects import root_name
from tmbpy.port.code import Comment, holds
from tmbpy.port.library import assignments, densities, macros
from tmbpy.port.refusals import TWO_CHANGES, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.expressions import Expressions


def evaluation(node: cpp.Expression, expressions: Expressions) -> list[ast.stmt]:
    is_own = isinstance(node, cpp.Call) and expressions.overloads.named(cpp.Name(node.function.span.text))
    match node:
        case cpp.Assignment():
            return _assignment(node, expressions)
        case cpp.Operation("<<", [target, *items]):
            if any(root_name(target) in item.names() for item in items):
                raise Refusal(f"`{root_name(target)}` is read while `<<` fills it")
            return [assignments.listed(expressions.target(target), expressions.values(items))]
        case cpp.Call(cpp.Member(owner, "simulate"), [part]):
            density, like = expressions.operand(owner), expressions.target(part)
            return [assignments.filled(like, densities.draw(density, like))]
        case cpp.Call(cpp.Member(owner, key), parts) if key in assignments.CHANGES:
            return [assignments.changed(owner.span.text, key, expressions.values([owner, *parts]))]
        case cpp.Call(cpp.Name(key), parts) if key in macros.ERRORS and not is_own:
            return [macros.error(key, expressions.values(parts) if key.endswith("error") else [])]
        case cpp.Call(cpp.Name(key)) if key in macros.PRINTING and not is_own:
            if expressions.effects.within(node):
                raise Refusal("this prints and changes a variable at once. Give the change its own statement")
            return [Comment(" " + " ".join(node.span.text.split()))]  # a compiled model prints nothing
    code = expressions.value(node).code
    return [ast.Expr(code)] if holds(code, ast.Call) else []


def _assignment(node: cpp.Assignment, expressions: Expressions) -> list[ast.stmt]:
    changes = expressions.effects.within
    match node.value:
        case cpp.Operation("?:", [test, *sides]) if changes(node.value):  # `x = c ? a : b(k++)` needs an `if`
            if changes(test) or changes(node.target):
                raise Refusal(TWO_CHANGES)
            blocks, kinds = [], set()
            for side in sides:
                branch = replace(expressions, before=[], after=[])
                kinds.add((value := branch.value(side)).kind)
                blocks.append(branch.around([branch.assignment(node, value)]))
            if len(kinds) > 1:
                raise Refusal("give both sides of this `?:` one type")
            return [ast.If(expressions.condition(test), *blocks)]
        case cpp.Assignment(middle, is_postfix=False) as inner if node.operator is None:  # `a = b = c`
            if changes(node.target) or changes(middle):
                raise Refusal(TWO_CHANGES)
            if {write.name for write in changes(inner)} & {*node.target.names()[1:], *middle.names()[1:]}:
                raise Refusal("an index changes inside this expression. Give the change its own statement")
            lines = _assignment(inner, replace(expressions, whole=inner))
            return [*lines, expressions.assignment(node, expressions.value(middle))]
    return [expressions.assignment(node, expressions.value(node.value))]
