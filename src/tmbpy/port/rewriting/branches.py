"""Rewrites each branch on parameters with `np.where`, which computes both sides and keeps one."""

import ast
import copy
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from tmbpy.port import code
from tmbpy.port.code import Comment, base_name, called, names_in, note, noted, packed, parts_of, py, same
from tmbpy.port.refusals import Obstacles, Refusal
from tmbpy.port.rewriting.dependence import Leniency, find_varying, may_return
from tmbpy.port.rewriting.tidying import read_by

ACTIONS = {
    ast.Raise: "raises an error",
    ast.Return: "returns early",
    ast.Break: "leaves a loop",
    ast.Continue: "skips the rest of a loop",
}


def flatten_branches(module: code.Module, obstacles: Obstacles, leniency: Leniency) -> None:
    masks = _Masks(find_varying(module, obstacles, leniency))
    changing = {function.tree.name for function in module.functions if function.references}
    for tree in (function.tree for function in module.functions):
        tree.body = _Branches(names_in(tree), changing, obstacles).rewrite(masks.visit(tree).body)


@dataclass
class _Branches:
    taken: set[str]
    #: The functions that change their arguments.
    changing: set[str]
    obstacles: Obstacles

    def rewrite(self, block: list[ast.stmt]) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        for position, line in enumerate(block):
            is_last = isinstance(line, ast.If) and may_return(line)
            if isinstance(line, ast.If | ast.For | ast.While):
                for side in (line.body, line.orelse):
                    # What follows a return moves into each side that reaches it.
                    rest = block[position + 1 :] if is_last and not code.leaves(side) else []
                    side[:] = self.rewrite(side + copy.deepcopy(rest))
            with self.obstacles.at(note(line).row):
                lines += self._flattened(line) if isinstance(line, ast.If) and note(line).varies else [line]
            if is_last:
                break
        return lines

    def _new_name(self, wanted: str) -> ast.Name:
        self.taken.add(chosen := code.free_name(wanted, self.taken))
        return code.name(chosen)

    def _keep(self, wanted: str, value: ast.expr, lines: list[ast.stmt]) -> ast.expr:
        lines.append(code.assign(variable := self._new_name(wanted), value, declares=True))
        return variable

    def _flattened(self, line: ast.If) -> list[ast.stmt]:
        sides = [_with_one_return(line.body), _with_one_return(line.orelse)]
        first, second = map(code.without_comments, sides)
        lines: list[ast.stmt] = [Comment(text) for text in note(line).trailing]
        if len(first) == len(second) == 1 and (merged := self._merged(line.test, *first, *second)):
            return [*lines, *(part for side in sides for part in side if type(part) is Comment), merged]
        if clashes := _declared(sides[0]) & read_by(sides[1]):
            raise _refused(f"reads `{min(clashes)}`, which is declared again below. Rename one")
        match first + second:
            case [] | [ast.Assign() | ast.AugAssign()]:
                test = line.test
            case _:
                test = self._keep("condition", line.test, lines)
        match first, second:
            case [*_, ast.Return() as result], [*_, ast.Return() as other]:
                lines += self._guarded([part for part in sides[0] if part is not result], test, True)
                others = self._guarded([part for part in sides[1] if part is not other], test, False)
                if result.value and _declared(others) & names_in(result):
                    result.value = packed([self._keep("result", x, lines) for x in parts_of(result.value)])
                if not (merged := self._merged(test, result, other)):
                    raise _refused("returns something other than numbers")
                return [*lines, *others, merged]
        return [*lines, *self._guarded(sides[0], test, True), *self._guarded(sides[1], test, False)]

    def _merged(self, test: ast.expr, first: ast.stmt, second: ast.stmt) -> ast.stmt | None:
        """One statement for two that differ only in their values."""
        notes = note(first), note(second)
        if (
            any((x.is_container and not x.is_dense) or x.declares for x in notes)
            or names_in(first, second) & self.changing
        ):
            return None
        merged: ast.stmt
        match first, second:
            case ast.Return(ast.expr() as a), ast.Return(ast.expr() as b):
                pairs = zip(parts_of(a), parts_of(b), strict=True)
                merged = ast.Return(packed([x if same(x, y) else _where(test, x, y) for x, y in pairs]))
            case ast.Assign([x], a), ast.Assign([y], b) if same(x, y):
                merged = code.assign(x, _where(test, a, b, notes[0].is_dense))
            case ast.AugAssign(x, op, a), ast.AugAssign(y, op2, b) if same(x, y) and type(op) is type(op2):
                merged = ast.AugAssign(x, op, _where(test, a, b))
            case _:
                return None
        return noted(merged, **vars(notes[0]) | {"trailing": notes[0].trailing + notes[1].trailing})

    def _guarded(self, block: list[ast.stmt], test: ast.expr, is_true: bool) -> list[ast.stmt]:
        """The statements, changed so that they have no effect unless `test` is as given."""
        own: set[str] = set()  # declared here, and so seen by nothing else

        def chosen(value: ast.expr, otherwise: object, is_dense: bool = False) -> ast.expr:
            first, second = (value, otherwise) if is_true else (otherwise, value)
            return _where(test, first, second, is_dense)

        def guarded(line: ast.stmt, is_in_loop: bool) -> ast.stmt:
            if names_in(line) & self.changing:
                raise _refused("calls a function that changes its arguments")
            if isinstance(line, ast.For) and not (note(line).declares or base_name(line.target) in own):
                line = self._with_own_counter(line)
            match line := copy.copy(line):
                case Comment():
                    pass
                case ast.Break() | ast.Continue() if is_in_loop:
                    pass
                case ast.Assign([x]) | ast.AugAssign(x) if note(line).declares or base_name(x) in own:
                    own.add(base_name(x))
                case ast.Assign() if note(line).is_container and not note(line).is_dense:
                    raise _refused("resizes or replaces a container. Assign its elements")
                case ast.Assign():
                    line.value = chosen(line.value, line.targets[0], note(line).is_dense)
                case ast.AugAssign(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
                    line.value = chosen(line.value, int(isinstance(line.op, ast.Mult | ast.Div)))
                case ast.If() | ast.For() | ast.While():
                    is_in_loop |= not isinstance(line, ast.If)
                    line.body = [guarded(part, is_in_loop) for part in line.body]
                    line.orelse = [guarded(part, is_in_loop) for part in line.orelse]
                case _:
                    raise _refused(ACTIONS.get(type(line), "does more than assign numbers"))
            return line

        return [guarded(line, False) for line in block]

    def _with_own_counter(self, loop: ast.For) -> ast.stmt:
        """The loop will run on either side of its condition, so it must leave the outer counter alone."""
        if loop.orelse:
            raise _refused("counts with a variable that is read afterwards")
        loop, outer = copy.deepcopy(loop), base_name(loop.target)
        counter = self._new_name(outer)
        for node in ast.walk(loop):
            if isinstance(node, ast.Name) and node.id == outer:
                node.id = counter.id
        return noted(loop, declares=True)


def _refused(action: str) -> Refusal:
    return Refusal(f"this condition depends on parameters, and a branch {action}")


def _where(test: ast.expr, first: object, second: object, is_dense: bool = False) -> Any:
    """Two whole arrays must have one shape, where NumPy would broadcast them."""
    return py(f"{'support.either' if is_dense else 'np.where'}({{0}}, {{1}}, {{2}})", test, first, second)


def _declared(block: list[ast.stmt]) -> set[str]:
    lines = [line for line in code.lines_in(block) if note(line).declares]
    counters = (line.target for line in lines if isinstance(line, ast.For))
    return names_in(*counters, *(line.targets[0] for line in lines if isinstance(line, ast.Assign)))


def _with_one_return(block: list[ast.stmt]) -> list[ast.stmt]:
    """Writes a closing `if log: return a` and `return b` as one statement."""
    match code.without_comments(block):
        case [*_, ast.If(_, [ast.Return(first)], []) as choice, ast.Return(second)]:
            pass
        case [*_, ast.If(_, [ast.Return(first)], [ast.Return(second)]) as choice]:
            pass
        case _:
            return block
    if not (first and second) or isinstance(first, ast.Tuple) or note(choice.body[0]).is_container:
        return block
    return [*block[: block.index(choice)], ast.Return(ast.IfExp(choice.test, first, second))]


@dataclass
class _Masks(ast.NodeTransformer):
    """Python's `and`, `or`, `not` and `a if c else b` would branch."""

    varying: set[ast.AST]

    def visit(self, node: ast.AST) -> Any:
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
        chosen = noted(ast.If(mask, node.body, node.orelse), **vars(note(node)))
    else:
        chosen = _where(mask, node.body, node.orelse, "is_dense" in vars(node))
    if not isinstance(test, ast.BoolOp):
        return chosen
    guard = guards[0] if len(guards) == 1 else ast.BoolOp(test.op, guards)
    inner: Any = [chosen] if isinstance(node, ast.If) else chosen
    sides = (
        (inner, copy.deepcopy(node.orelse))
        if isinstance(test.op, ast.And)
        else (copy.deepcopy(node.body), inner)
    )
    return type(node)(guard, *sides)
