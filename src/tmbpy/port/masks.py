"""Rewrites the expressions that would branch on parameters."""

import ast
import copy
from functools import partial, reduce

from tmbpy.port.code import called, parts_of, py
from tmbpy.port.dependence import varies


class Masks(ast.NodeTransformer):
    """Python's `and`, `or`, `not` and `a if c else b` would branch."""

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        if not varies(node.test):
            return node
        guard, mask = guard_and_mask(node.test)
        chosen = _varying(py("np.where({0}, {1}, {2})", mask, node.body, node.orelse))
        if guard is None:
            return chosen
        sides = (chosen, node.orelse) if is_conjunction(node.test) else (node.body, chosen)
        return _varying(ast.IfExp(guard, *copy.deepcopy(sides)))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if not (varies(node) and isinstance(node.ops[0], ast.In)):  # the labels of a `case`
            return node
        return _joined("|", [py("{0} == {1}", node.left, label) for label in parts_of(node.comparators[0])])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return (
            _varying(py("np.logical_not({0})", node.operand))
            if isinstance(node.op, ast.Not) and varies(node)
            else node
        )

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if not varies(node):
            return node
        # Tests on data go first, wherever they stand, so that they still guard an index.
        guards = [part for part in node.values if not varies(part)]
        mask = _joined("&" if is_conjunction(node) else "|", list(filter(varies, node.values)))
        return _varying(ast.BoolOp(node.op, [*guards, mask])) if guards else mask

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return node.args[0] if called(node) == "frozen" else node


def _varying(node: ast.expr) -> ast.expr:
    vars(node)["varies"] = True
    return node


def _joined(operator: str, masks: list[ast.expr]) -> ast.expr:
    return _varying(reduce(partial(py, f"{{0}} {operator} {{1}}"), masks))


def is_conjunction(test: ast.expr) -> bool:
    return isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)


def guard_and_mask(test: ast.expr) -> tuple[ast.expr | None, ast.expr]:
    """The part of a test that reads only data, if it has one, and the rest."""
    if not (isinstance(test, ast.BoolOp) and varies(test)):
        return None, test
    *guards, mask = test.values
    return guards[0] if len(guards) == 1 else ast.BoolOp(test.op, guards), mask
