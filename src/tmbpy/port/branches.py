"""Rewrites each condition on parameters with `np.where`, which computes both sides and keeps one."""

import ast
import copy
from collections.abc import Callable

from tmbpy.port.code import (
    Comment,
    base_name,
    blocks_of,
    comment,
    leaves,
    name,
    names_in,
    note,
    noted,
    parts_of,
    py,
    rename,
    same,
    statement,
    without_comments,
)
from tmbpy.port.dependence import may_return, varies
from tmbpy.port.frame import free_name
from tmbpy.port.helpers import Helper
from tmbpy.port.masks import guard_and_mask, is_conjunction
from tmbpy.port.refusals import Refusal
from tmbpy.port.tidying import read_by

ACTIONS = {
    ast.Raise: "raises an error",
    ast.Return: "returns early",
    ast.Break: "leaves a loop",
    ast.Continue: "skips the rest of a loop",
}


class Branches:
    def __init__(self, function: Helper, helpers: list[Helper], refuse: Callable[[int, str], None]) -> None:
        self._refuse = refuse
        self._taken = names_in(function.tree) | {
            part.arg for part in ast.walk(function.tree) if isinstance(part, ast.arg)
        }
        self._changing = {helper.name for helper in helpers if helper.references}

    def rewrite(self, block: list[ast.stmt]) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        for position, line in enumerate(block):
            is_last = isinstance(line, ast.If) and may_return(line)
            if isinstance(line, ast.If):
                line = _continued(_guard_first(line), block[position + 1 :] if is_last else [])
            if isinstance(line, ast.If | ast.For | ast.While):
                line.body, line.orelse = self.rewrite(line.body), self.rewrite(line.orelse)
            try:
                lines += self._flattened(line) if isinstance(line, ast.If) and varies(line.test) else [line]
            except Refusal as refusal:
                self._refuse(
                    note(line).row or 0, f"this condition depends on parameters, and a branch {refusal}"
                )
            if is_last:
                break
        return lines

    def _keep(self, wanted: str, code: ast.expr, lines: list[ast.stmt]) -> ast.expr:
        variable = name(free_name(wanted, self._taken))
        self._taken.add(variable.id)
        lines.append(noted(statement("{0} = {1}", variable, code), declares=True))
        return variable

    def _flattened(self, line: ast.If) -> list[ast.stmt]:
        sides = [_with_one_return(line.body), _with_one_return(line.orelse)]
        first, second = codes = [without_comments(side) for side in sides]
        lines: list[ast.stmt] = [comment(text) for text in note(line).trailing]
        remarks = [
            part for side in sides for part in side if isinstance(part, Comment) and part.text is not None
        ]
        if len(first) == len(second) == 1 and (merged := self._merged(line.test, first[0], second[0])):
            return [*lines, *remarks, merged]
        if clashes := _declared(sides[0]) & read_by(sides[1]):
            raise Refusal(f"reads `{min(clashes)}`, which is declared again below. Rename one")
        returns = all(code and isinstance(code[-1], ast.Return) for code in codes)
        is_single = len(first) + len(second) == 1 and isinstance(
            (first or second)[0], ast.Assign | ast.AugAssign
        )
        test = line.test if is_single or not (first or second) else self._keep("condition", line.test, lines)
        if not returns:
            return [*lines, *self._guarded(sides[0], test, True), *self._guarded(sides[1], test, False)]
        lines += self._guarded([part for part in sides[0] if part is not first[-1]], test, True)
        others = self._guarded([part for part in sides[1] if part is not second[-1]], test, False)
        result = first[-1]
        if isinstance(result, ast.Return) and result.value and _declared(others) & names_in(result):
            kept = [self._keep("result", part, lines) for part in parts_of(result.value)]
            result.value = kept[0] if len(kept) == 1 else py("({0},)", kept)
        if (merged := self._merged(test, result, second[-1])) is None:
            raise Refusal("returns something other than numbers")
        return [*lines, *others, merged]

    def _merged(self, test: ast.expr, first: ast.stmt, second: ast.stmt) -> ast.stmt | None:
        """One statement for two that differ only in their values."""
        if any(
            note(x).is_container or note(x).declares or names_in(x) & self._changing for x in (first, second)
        ):
            return None
        match first, second:
            case ast.Return(value=ast.expr() as a), ast.Return(value=ast.expr() as b):
                pairs = zip(parts_of(a), parts_of(b), strict=True)
                parts = [x if same(x, y) else py("np.where({0}, {1}, {2})", test, x, y) for x, y in pairs]
                merged: ast.stmt = ast.Return(parts[0] if len(parts) == 1 else py("({0},)", parts))
            case ast.Assign(), ast.Assign() if same(first.targets[0], second.targets[0]):
                merged = statement(
                    "{0} = np.where({1}, {2}, {3})", first.targets[0], test, first.value, second.value
                )
            case ast.AugAssign(), ast.AugAssign() if same(first.target, second.target) and type(
                first.op
            ) is type(second.op):
                merged = ast.AugAssign(
                    first.target, first.op, py("np.where({0}, {1}, {2})", test, first.value, second.value)
                )
                note(merged).is_number = note(first).is_number
            case _:
                return None
        return noted(merged, trailing=note(first).trailing + note(second).trailing)

    def _guarded(self, block: list[ast.stmt], test: ast.expr, is_true: bool) -> list[ast.stmt]:
        """The statements, changed so that they have no effect unless `test` is as given."""
        own: set[str] = set()  # declared here, and so seen by nothing else

        def chosen(value: ast.expr, otherwise: object) -> ast.expr:
            return py(
                "np.where({0}, {1}, {2})", test, *((value, otherwise) if is_true else (otherwise, value))
            )

        def guarded(line: ast.stmt, is_in_loop: bool) -> ast.stmt:
            if names_in(line) & self._changing:
                raise Refusal("calls a function that changes its arguments")
            if isinstance(line, ast.For) and not (note(line).declares or base_name(line.target) in own):
                line = self._with_own_counter(line)
            match line := copy.copy(line):
                case Comment():
                    pass
                case ast.Break() | ast.Continue() if is_in_loop:
                    pass
                case ast.Assign(targets=[target]) | ast.AugAssign(target=target) if (
                    note(line).declares or base_name(target) in own
                ):
                    own.add(base_name(target))
                case ast.Assign() if note(line).is_container:
                    raise Refusal("assigns a whole vector or matrix. Assign its elements")
                case ast.Assign():
                    line.value = chosen(line.value, line.targets[0])
                case ast.AugAssign(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
                    line.value = chosen(line.value, int(isinstance(line.op, ast.Mult | ast.Div)))
                case ast.If() | ast.For() | ast.While():
                    is_in_loop |= not isinstance(line, ast.If)
                    line.body = [guarded(part, is_in_loop) for part in line.body]
                    line.orelse = [guarded(part, is_in_loop) for part in line.orelse]
                case _:
                    raise Refusal(ACTIONS.get(type(line), "does more than assign numbers"))
            return line

        return [guarded(line, False) for line in block]

    def _with_own_counter(self, loop: ast.For) -> ast.stmt:
        """The loop will run on either side of its condition, so it must leave the outer counter alone."""
        if loop.orelse:
            raise Refusal("counts with a variable that is read afterwards")
        loop, outer = copy.deepcopy(loop), base_name(loop.target)
        self._taken.add(counter := free_name(outer, self._taken))
        rename(loop, outer, counter)
        return noted(loop, declares=True)


def _declared(block: list[ast.stmt]) -> set[str]:
    lines = [line for inner in blocks_of(block) for line in inner if note(line).declares]
    counters = (line.target for line in lines if isinstance(line, ast.For))
    return names_in(*counters, *(line.targets[0] for line in lines if isinstance(line, ast.Assign)))


def _continued(line: ast.If, rest: list[ast.stmt]) -> ast.If:
    """Moves what follows a branch into each side that reaches it."""
    for side in (line.body, line.orelse):
        side += [] if leaves(side) else copy.deepcopy(rest)
    return line


def _with_one_return(block: list[ast.stmt]) -> list[ast.stmt]:
    """Writes a closing `if log: return a` and `return b` as one statement."""
    match without_comments(block):
        case [*_, ast.If(body=[ast.Return() as a], orelse=[]) as choice, ast.Return() as b]:
            pass
        case [*_, ast.If(body=[ast.Return() as a], orelse=[ast.Return() as b]) as choice]:
            pass
        case _:
            return block
    if not (a.value and b.value) or isinstance(a.value, ast.Tuple) or note(a).is_container:
        return block
    return [*block[: block.index(choice)], ast.Return(ast.IfExp(choice.test, a.value, b.value))]


def _guard_first(line: ast.If) -> ast.If:
    """In `if i > 0 and x[i - 1] > 0`, the test on data must also keep the body from running."""
    guard, mask = guard_and_mask(line.test)
    if guard is None:
        return line
    inner = noted(ast.If(mask, line.body, line.orelse), row=note(line).row, trailing=note(line).trailing)
    if is_conjunction(line.test):
        return ast.If(guard, [inner], copy.deepcopy(line.orelse))
    return ast.If(guard, copy.deepcopy(line.body), [inner])
