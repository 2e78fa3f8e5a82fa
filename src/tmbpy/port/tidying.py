"""Removes what a person would not have written, without changing what a function does."""

import ast
from itertools import pairwise

from tmbpy.port.code import (
    blocks_of,
    called,
    comment,
    constant,
    names_in,
    note,
    parts_of,
    py,
    same,
    without_comments,
)


def drop_unread(block: list[ast.stmt], declarations: bool) -> None:
    """Drops the implied assignments that nothing reads."""
    needed: set[ast.stmt] = set()
    _live(block, set(), set(), needed)
    for lines in blocks_of(block):
        kept: list[ast.stmt] = []
        for line in lines:
            facts = note(line)
            is_dropped = facts.is_implied and line not in needed and (declarations or not facts.declares)
            kept += map(comment, facts.trailing) if is_dropped else [line]
        lines[:] = kept


def read_by(block: list[ast.stmt]) -> set[str]:
    """The variables that a block may read before it assigns them."""
    return _live(block, set(), set(), set())


def _live(block: list[ast.stmt], live: set[str], jumps: set[str], needed: set[ast.stmt]) -> set[str]:
    """The variables that may be read from the start of a block, given those after it and after a jump."""
    for line in reversed(block):
        match line:
            case ast.Assign(targets=[ast.Name(id=variable)]):
                if variable in live or not note(line).is_implied or _calls_helper(line):
                    needed.add(line)
                    live = live - {variable} | names_in(line.value)
            case ast.If():
                live = _live(line.body, live, jumps, needed) | _live(line.orelse, live, jumps, needed)
                live |= names_in(line.test)
            case ast.For() | ast.While():
                header = names_in(line.iter if isinstance(line, ast.For) else line.test)
                own = names_in(line.target) if isinstance(line, ast.For) else set()
                start, known = _live(line.orelse, live, jumps, needed) | header, None
                while known != start:
                    known = start
                    start = start | (_live(line.body, start, start | live, needed) - own)
                live = start
            case ast.Break() | ast.Continue():
                live = jumps
            case ast.Return() | ast.Raise():
                live = names_in(line)
            case _:
                live = live | names_in(line)
    return live


def _calls_helper(line: ast.stmt) -> bool:
    return any(
        isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not called(node)
        for node in ast.walk(line)
    )


def simplify(block: list[ast.stmt]) -> None:
    for lines in blocks_of(block):
        for line in list(lines):
            if isinstance(line, ast.For) and not any(isinstance(node, ast.Break) for node in ast.walk(line)):
                position = lines.index(line) + 1
                lines[position:position], line.orelse = line.orelse, []
        while any(_joined(lines, first, second) for first, second in pairwise(without_comments(lines))):
            pass


def _joined(lines: list[ast.stmt], first: ast.stmt, second: ast.stmt) -> bool:
    """Makes one statement of two neighbours, where that reads better."""
    match first, second:
        case ast.Assign(targets=[ast.Name() as array], value=ast.Call() as made), ast.Assign(
            targets=[ast.Subscript() as part]
        ) if called(made) == "np.zeros" and same(part, py("{0}[:]", array)):
            fill = constant(second.value)
            if (
                called(second.value) == "np.eye"
                and isinstance(made.args[0], ast.Tuple)
                and not made.keywords
                and array.id in names_in(second.value)
            ):
                rows, columns = made.args[0].elts
                first.value = py("np.eye({0})", [rows] if same(rows, columns) else [rows, columns])
            elif fill is None or (fill and made.keywords):
                return False
            elif fill:
                first.value = (
                    py("np.ones({0})", *made.args)
                    if fill == 1
                    else py("np.full({0}, {1})", *made.args, float(fill))
                )
        case ast.Assign(targets=[ast.Name() as array], value=empty), ast.If(
            test=ast.Compare(left=size), body=[ast.Assign() as fresh]
        ) if note(first).is_implied and _is_empty(empty) and _is_resize(size, fresh, array):
            first.value = fresh.value
        case ast.Assign(targets=[ast.Tuple(elts=[ast.Name() as result, *outputs]) as targets]), ast.Assign(
            value=ast.Name() as read
        ) if (
            read.id == result.id
            and result.id.removesuffix("_value") in names_in(first.value)
            and not names_in(second.targets[0]) & names_in(*outputs)
        ):
            targets.elts = [second.targets[0], *outputs]
        case ast.Expr(value=ast.Call(args=[]) as a), ast.Expr(value=ast.Call(args=[]) as b) if (
            called(a) == called(b) != ""
            and _can_share(a, b)
            and not note(first).trailing + note(second).trailing
            and lines.index(second) == lines.index(first) + 1
        ):
            a.keywords = a.keywords + b.keywords
        case _:
            return False
    note(first).trailing += note(second).trailing
    lines.remove(second)
    return True


def _is_empty(code: ast.expr) -> bool:
    return any(same(code, py(empty)) for empty in ("[]", "np.zeros(0)", "np.zeros((0, 0))"))


def _is_resize(size: ast.expr, fresh: ast.Assign, array: ast.Name) -> bool:
    return (
        note(fresh).resizes
        and same(fresh.targets[0], array)
        and array.id in names_in(size) - names_in(fresh.value)
    )


def _can_share(first: ast.Call, second: ast.Call) -> bool:
    labels = [keyword.arg for keyword in first.keywords + second.keywords]
    return None not in labels and len(set(labels)) == len(labels)


def unshare_numbers(function: ast.FunctionDef) -> None:
    """`np.where` gives a number as an array, which `+=` would change for every name that holds it."""
    shared = {argument.arg for argument in function.args.args} if not function.decorator_list else set()
    lines = [line for block in blocks_of(function.body) for line in block]
    for line in lines:
        if isinstance(line, ast.Assign) and (sources := _passed_on(line.value)):
            shared |= sources | {part.id for part in parts_of(line.targets[0]) if isinstance(part, ast.Name)}
    for block in blocks_of(function.body):
        for position, line in enumerate(block):
            if (
                isinstance(line, ast.AugAssign)
                and note(line).is_number
                and ast.unparse(line.target) in shared
            ):
                block[position] = ast.Assign(
                    [line.target], ast.BinOp(line.target, line.op, line.value), lineno=0
                )
                vars(block[position])["note"] = note(line)


def _passed_on(code: ast.expr) -> set[str]:
    """The variables whose own objects an expression may give."""
    match code:
        case ast.Name():
            return {code.id}
        case ast.IfExp():
            return _passed_on(code.body) | _passed_on(code.orelse)
        case ast.Call() if called(code) in ("max", "min") or (
            isinstance(code.func, ast.Name) and not called(code)
        ):
            return set().union(*map(_passed_on, code.args))
    return set()
