"""Lowers a function of the core language to C++ statements. It refuses nothing."""

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import assert_never

from tmbpy.compiler.dsl import code
from tmbpy.compiler.dsl.code import Block, Branch, Define, Do, Each, Expression, Repeat, SourceLine, Statement
from tmbpy.compiler.dsl.expressions import OPERATORS, Speller, assigns, has_effects
from tmbpy.compiler.dsl.source import FUNCTIONS_KEPT, Source
from tmbpy.compiler.dsl.syntax import CoreStatement, Function, Line, Need, Temporary


@lru_cache(FUNCTIONS_KEPT)
def lower(function: Function, source: Source, needs: tuple[tuple[Need, Expression], ...]) -> Block:
    """`needs` gives the C++ for each `Need` in it."""
    supplied, names = dict(needs), code.Names(taken=[member.text for _, member in needs])

    def lower_function(function: Function) -> Block:
        spell = Speller(function, supplied, names, code.blamed_file(source))
        variables = [_declare(name, names.of(name, name), function) for name in function.scope.variables]
        body = _block(function.body, spell, source)
        temporaries = [Do(f"Value {name} = None") for name in spell.temporaries.values()]
        inner = [Define(name, lower_function(inner)) for inner, name in spell.functions.items()]
        return (*variables, *temporaries, *inner, *body)

    return lower_function(function)


def _declare(name: str, spelling: str, function: Function) -> Do:
    given = function.parameters
    initial = f"scope.argument({given.index(name)})" if name in given else f"unbound({code.quoted(name)})"
    if name in function.scope.shared:
        return Do(f"Value& {spelling} = scope.shared({initial})")
    return Do(f"Value {spelling} = {initial}")


def _block(nodes: Sequence[ast.AST], spell: Speller, source: Source) -> Block:
    return tuple([statement for node in nodes for statement in _statement(node, spell, source)])


def _statement(node: ast.AST, spell: Speller, source: Source) -> Iterator[Statement]:
    assert isinstance(node, CoreStatement)
    match node:
        case Line(first=first, last=last):
            if source.is_users:
                lines = source.own_lines[first - 1 : last]
                yield SourceLine(first, tuple(code.comment(line.strip()) for line in lines))
        case ast.Expr(value=value):
            if not (spelt := spell.value(value)).is_inert:
                # C++ would read Value(x) as a declaration.
                yield Do(f"(void){spelt.as_owner()}" if spelt.text.startswith("Value(") else spelt.text)
        case ast.Return(value=result):
            yield Do(f"return {spell.value(result) if result else 'None'}")
        case ast.Assign(targets=targets, value=value):
            # Like Python, C++ evaluates the right side first. But it holds a variable only by reference.
            if has_effects(targets[0]):
                yield _assign(held := Temporary("assigned"), spell.value(value), spell)
                value = held
            yield _assign(targets[0], spell.value(value), spell)
        case ast.AugAssign():
            yield from _update(node, spell)
        case ast.Delete(targets=targets):
            (item,) = targets
            assert isinstance(item, ast.Subscript)
            yield Do(f"{spell.value(item.value).as_owner()}.erase({spell.value(item.slice)})")
        case ast.If(test=test, body=body, orelse=rest):
            yield Branch(str(spell.truth(test)), _block(body, spell, source), _block(rest, spell, source))
        case ast.For(target=target, iter=iterable, body=body):
            yield Each(str(spell.value(target)), str(spell.value(iterable)), _block(body, spell, source))
        case ast.While(body=body):
            yield Repeat(_block(body, spell, source))
        case ast.Break():
            yield Do("break")
        case ast.Continue():
            yield Do("continue")
        case _:
            assert_never(node)


def _assign(target: ast.expr, value: Expression, spell: Speller, symbol: str = "") -> Do:
    if isinstance(target, ast.Subscript):
        owner = spell.value(target.value).as_owner()
        return Do(f"{owner}.at({spell.indices(target.slice)}) {symbol}= {value}")
    return Do(f"{spell.value(target)} {symbol}= {value}")


def _update(node: ast.AugAssign, spell: Speller) -> Iterator[Do]:
    """C++ has only four of these operators, and evaluates their right side first."""
    name, symbol, _ = OPERATORS[type(node.op)]
    target, value = node.target, spell.value(node.value)
    is_private = isinstance(target, ast.Name) and spell.value(target).is_inert
    may_interfere = assigns(node.value) if is_private else has_effects(target, node.value)
    if isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div) and not may_interfere:
        yield _assign(target, value, spell, symbol)
        return
    if isinstance(target, ast.Subscript):
        yield _assign(owner := Temporary("container"), spell.value(target.value), spell)
        yield _assign(index := Temporary("index"), spell.value(target.slice), spell)
        target = ast.Subscript(owner, index)
    operands = code.braces([spell.value(target), value])
    yield _assign(target, Expression(f"in_place(Operator::{name}, {operands})"), spell)
