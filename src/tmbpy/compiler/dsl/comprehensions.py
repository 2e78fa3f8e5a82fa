"""Rewrites a comprehension as lazy iterators, with one inner function for each `for`."""

import ast
from typing import Any

from tmbpy.compiler.dsl import scopes
from tmbpy.compiler.dsl.nodes import Generate, Known, Skip

ITEM = ".item"  # no Python variable can have this name


def rewrite(node: ast.ListComp | ast.DictComp | ast.GeneratorExp) -> ast.expr:
    result = ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
    outer = [name.id for name in scopes.walrus_targets(node)]
    first, *rest = node.generators
    items: ast.expr
    # A closure that outlives one item must see the later ones, so then one function owns the loop variables.
    if any(isinstance(part, ast.Lambda | ast.GeneratorExp) and part is not node for part in ast.walk(node)):
        own = scopes.targets(node)
        declared = [ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(None), None, 1) for name in own]
        inner = _generate(ast.Name(ITEM, ast.Load()), first, rest, result, [*outer, *own])
        items = _node(ast.Tuple([first.iter], ast.Load()), [*declared, ast.Return(inner)], is_nested=True)
    else:
        items = _generate(first.iter, first, rest, result, outer)
    if not isinstance(node, ast.GeneratorExp):
        items = ast.Call(Known(dict if isinstance(node, ast.DictComp) else list), [items], [])
    return ast.fix_missing_locations(ast.copy_location(items, node))


def _generate(
    iterable: ast.expr,
    clause: ast.comprehension,
    rest: list[ast.comprehension],
    result: ast.expr,
    outer: list[str],
) -> Generate:
    body: list[ast.stmt] = [ast.Nonlocal(outer), ast.Assign([clause.target], ast.Name(ITEM, ast.Load()))]
    body += [ast.If(ast.UnaryOp(ast.Not(), test), [ast.Return(Skip())], []) for test in clause.ifs]
    body.append(ast.Return(_generate(rest[0].iter, rest[0], rest[1:], result, outer) if rest else result))
    return _node(iterable, body, is_nested=bool(rest))


def _node(iterable: ast.expr, body: list[Any], is_nested: bool) -> Generate:
    signature = ast.arguments([], [ast.arg(ITEM)], None, [], [], None, [])
    return Generate(iterable, ast.FunctionDef(ITEM, signature, body, []), is_nested)
