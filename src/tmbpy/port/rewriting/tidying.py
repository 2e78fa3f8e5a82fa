"""Removes what a person would not have written, without changing what a function does."""

import ast
from itertools import pairwise

from tmbpy.port import code
from tmbpy.port.code import blocks_of, called, names_in, note, own_callee, py, same, struct_of

EMPTY = ("[]", "np.zeros(0)", "np.zeros((0, 0))")


def tidy(module: code.Module) -> None:
    for function in module.functions:
        for block in blocks_of(function.tree.body):
            _simplify(block)
    drop_unread(module, declarations=True)
    if any(called(node) == "np.where" for function in module.functions for node in ast.walk(function.tree)):
        for function in module.functions:
            _unshare_numbers(function.tree.body, set() if function is module.model else set(function.names))


def drop_unread(module: code.Module, declarations: bool) -> None:
    """Drops the implied assignments that nothing reads."""
    for function in module.functions:
        needed: set[ast.stmt] = set()
        _live(function.tree.body, set(), set(), needed)
        for block in blocks_of(function.tree.body):
            kept: list[ast.stmt] = []
            for line in block:
                facts = note(line)
                is_dropped = facts.is_implied and line not in needed and (declarations or not facts.declares)
                kept += map(code.Comment, facts.trailing) if is_dropped else [line]
            block[:] = kept


def read_by(block: list[ast.stmt]) -> set[str]:
    """The variables that a block may read before it assigns them."""
    return _live(block, set(), set(), set())


def _live(block: list[ast.stmt], live: set[str], jumps: set[str], needed: set[ast.stmt]) -> set[str]:
    """The variables that may be read from the start of a block, given those after it and after a jump."""
    for line in reversed(block):
        match line:
            case ast.Assign([ast.Name(variable)]):
                if variable in live or not note(line).is_implied or any(map(own_callee, ast.walk(line))):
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


def _simplify(block: list[ast.stmt]) -> None:
    for line in list(block):
        if isinstance(line, ast.For) and not code.holds(line, ast.Break):
            position = block.index(line) + 1
            block[position:position], line.orelse = line.orelse, []
    while any(_joined(block, first, second) for first, second in pairwise(code.without_comments(block))):
        pass


def _joined(block: list[ast.stmt], first: ast.stmt, second: ast.stmt) -> bool:
    """Makes one statement of two neighbours, where that reads better."""
    match first, second:
        case ast.Assign([ast.Name() as array]), _ if made := _made_at_once(array, first, second):
            first.value = made
        case ast.Assign([ast.Name(owner)], ast.Call() as made), ast.Assign(
            [ast.Attribute(ast.Name(used), key) as part], value
        ) if (
            struct_of(made)
            and struct_of(part)
            and owner == used
            and owner not in names_in(value)
            and not any(map(own_callee, ast.walk(made)))
            and block.index(second) == block.index(first) + 1
        ):
            made.keywords = [*(x for x in made.keywords if x.arg != key), ast.keyword(key, value)]
        case ast.Assign([ast.Name(owner)], made), ast.Return(ast.Name(used)) if (
            struct_of(made) and owner == used
        ):
            second.value = made
            first, second = second, first
        case ast.Assign([ast.Tuple([result, *outputs]) as targets]), ast.Assign([target], read) if (
            read is result and note(first).has_result and not names_in(target) & names_in(*outputs)
        ):
            targets.elts = [target, *outputs]
        case ast.Expr(ast.Call(args=[]) as a), ast.Expr(ast.Call(args=[]) as b) if (
            called(a) == called(b) != ""
            and all(labels := [keyword.arg for keyword in a.keywords + b.keywords])
            and len(set(labels)) == len(labels)
            and not note(first).trailing + note(second).trailing
            and block.index(second) == block.index(first) + 1
        ):
            a.keywords = a.keywords + b.keywords
        case _:
            return False
    note(first).trailing += note(second).trailing
    block.remove(second)
    return True


def _made_at_once(array: ast.Name, first: ast.Assign, second: ast.stmt) -> ast.expr | None:
    """One call for a new array and the statement that then sizes it or fills it."""
    match first.value, second:
        case empty, ast.If(_, [ast.Assign([target], sized) as renewal]) if note(renewal).resizes:
            is_new = note(first).is_implied and ast.unparse(empty) in EMPTY
            return sized if is_new and same(target, array) and array.id not in names_in(sized) else None
        case ast.Call() as zeros, ast.Assign([target], fill) if called(zeros) == "np.zeros":
            return _filled(array, zeros, fill) if same(target, py("{0}[:]", array)) else None
    return None


def _filled(array: ast.Name, zeros: ast.Call, fill: ast.expr) -> ast.expr | None:
    match code.constant(fill), zeros:
        case 0, _:
            return zeros
        case None, ast.Call(_, [ast.Constant(size)], keywords) if (
            isinstance(fill, ast.List) and len(fill.elts) == size
        ):
            is_own = array.id in names_in(fill)
            return (
                None
                if is_own
                else py("np.array({0}, {1})", fill, keywords[0].value if keywords else py("float"))
            )
        case int(number) | float(number), ast.Call(_, [shape], []):
            return py("np.ones({0})" if number == 1 else "np.full({0}, {1})", shape, float(number))
        case _, ast.Call(_, [ast.Tuple([rows, columns])], []) if same(fill, py("np.eye(*{0}.shape)", array)):
            return py("np.eye({0})", [rows] if same(rows, columns) else [rows, columns])
    return None


def _unshare_numbers(body: list[ast.stmt], shared: set[str]) -> None:
    """`np.where` gives a number as an array, which `+=` would change for every name that holds it."""
    for line in code.lines_in(body):
        for node in ast.walk(line):  # a struct or a list holds the very object
            if isinstance(node, ast.Call) and (struct_of(node) or getattr(node.func, "attr", "") == "append"):
                held = [*node.args, *(keyword.value for keyword in node.keywords)]
                shared |= set().union(*map(_passed_on, held))
        if isinstance(line, ast.Assign) and (sources := _passed_on(line.value)):
            shared |= sources | {x.id for x in code.parts_of(*line.targets) if isinstance(x, ast.Name)}
    for block in blocks_of(body):
        for position, line in enumerate(block):
            match line:
                case ast.AugAssign(x, op, value) if note(line).is_number and (
                    struct_of(x) or ast.unparse(x) in shared
                ):
                    block[position] = code.assign(x, ast.BinOp(x, op, value), trailing=note(line).trailing)


def _passed_on(value: ast.AST) -> set[str]:
    """The variables whose own objects an expression may give."""
    match value:
        case ast.Name():
            return {value.id}
        case ast.Attribute() | ast.Subscript() if struct_of(value):
            return {ast.unparse(value)}
        case ast.List() | ast.Tuple():
            return set().union(*map(_passed_on, value.elts))
        case ast.IfExp():
            return _passed_on(value.body) | _passed_on(value.orelse)
        case ast.Call() if called(value) in ("max", "min") or own_callee(value):
            return set().union(*map(_passed_on, value.args))
    return set()
