"""Rewrites the expressions that would branch on parameters, and notes each `if` that does."""

import ast
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from tmbpy.port.code import Module, called, note, noted, parts_of, py


def use_masks(module: Module, varying: set[ast.AST]) -> None:
    for function in module.functions:
        _Masks(set(varying)).visit(function.tree)


@dataclass
class _Masks(ast.NodeTransformer):
    """Python's `and`, `or`, `not` and `a if c else b` would branch."""

    varying: set[ast.AST]

    def visit(self, node: ast.AST) -> ast.AST:
        result = self._rewritten(self.generic_visit(node))
        if node in self.varying:
            self.varying.add(result)
        return result

    def _rewritten(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Call(args=[data]) if called(node) == "asDouble":
                return data
            case ast.If(test) | ast.IfExp(test) if test in self.varying:
                return _choice(node)
            case _ if node not in self.varying:
                return node
            case ast.Compare(subject, [ast.In()], [labels]):  # those of a `case`
                return _joined("|", [py("{0} == {1}", subject, label) for label in parts_of(labels)])
            case ast.UnaryOp(ast.Not(), operand):
                return py("np.logical_not({0})", operand)
            case ast.BoolOp(operator, parts):
                # Tests on data go first, wherever they stand, so that they still guard an index.
                guards = [part for part in parts if part not in self.varying]
                masks = [part for part in parts if part in self.varying]
                mask = _joined("&" if isinstance(operator, ast.And) else "|", masks)
                self.varying.add(mask)
                return ast.BoolOp(operator, [*guards, mask]) if guards else mask
        return node


def _joined(operator: str, masks: list[ast.expr]) -> ast.expr:
    return reduce(partial(py, f"{{0}} {operator} {{1}}"), masks)


def _choice(node: ast.If | ast.IfExp) -> ast.AST:
    """In `i > 0 and x[i - 1] > 0`, the test on data must also keep the sides from running."""
    test = node.test
    *guards, mask = test.values if isinstance(test, ast.BoolOp) else [test]
    if isinstance(node, ast.If):
        chosen = noted(ast.If(mask, node.body, node.orelse), **vars(note(node)) | {"varies": True})
    else:
        chosen = py("np.where({0}, {1}, {2})", mask, node.body, node.orelse)
    if not isinstance(test, ast.BoolOp):
        return chosen
    guard = guards[0] if len(guards) == 1 else ast.BoolOp(test.op, guards)
    inner: Any = [chosen] if isinstance(node, ast.If) else chosen
    sides = (inner, deepcopy(node.orelse)) if isinstance(test.op, ast.And) else (deepcopy(node.body), inner)
    return type(node)(guard, *sides)
