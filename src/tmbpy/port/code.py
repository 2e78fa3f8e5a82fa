"""Builds Python syntax trees."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

# Marks the names of modules and builtins. A template may use the same names, so the printer spells them last.
LIBRARY = "@"


@dataclass
class Note:
    """What the later passes and the printer know about a statement."""

    row: int | None = None
    trailing: list[str] = field(default_factory=list)
    #: A declaration, before which the variable does not exist.
    declares: bool = False
    #: An assignment that the template does not spell out, to be dropped if nothing reads it.
    is_implied: bool = False
    #: It assigns or returns a whole container, whose size may be any.
    is_container: bool = False
    #: It changes one number.
    is_number: bool = False
    #: It gives a container another size, unless it has that size.
    resizes: bool = False


def note(statement: ast.stmt) -> Note:
    return vars(statement).setdefault("note", Note())


def noted(statement: ast.stmt, **facts: Any) -> ast.stmt:
    vars(note(statement)).update(facts)
    return statement


class Comment(ast.Pass):
    """A line of comment, or a blank line."""

    text: str | None = None


def comment(text: str | None) -> ast.stmt:
    line = Comment()
    line.text = text
    return line


def py(template: str, *parts: Any) -> Any:
    """The expression `template`, whose `{0}`, `{1}`... are trees, constants, or lists to spread."""
    return _filled(template, parts, "eval").body


def statement(template: str, *parts: Any) -> Any:
    return _filled(template, parts, "exec").body[0]


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def _filled(template: str, parts: tuple[Any, ...], mode: str) -> Any:
    def tree(part: Any) -> Any:
        if isinstance(part, list):
            return [tree(item) for item in part]
        return part if isinstance(part, ast.AST) else ast.Constant(part)

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            return tree(parts[int(node.id[1:])]) if node.id[1:].isdigit() else name(LIBRARY + node.id)

    return Filler().visit(ast.parse(template.format(*(f"_{k}" for k in range(len(parts)))), mode=mode))


def same(first: ast.AST, second: ast.AST) -> bool:
    return ast.unparse(first) == ast.unparse(second)


def constant(code: ast.expr) -> Any:
    """The number that is written, or None."""
    if isinstance(code, ast.UnaryOp) and isinstance(code.op, ast.USub):
        return None if (inner := constant(code.operand)) is None else -inner
    return code.value if isinstance(code, ast.Constant) and isinstance(code.value, int | float) else None


def number(value: float) -> ast.expr:
    return py("-{0}", -value) if value < 0 else ast.Constant(value)


def shifted(code: ast.expr, step: int) -> ast.expr:
    """An integer plus a constant, so that `n - 1` plus 1 is `n`."""
    if (value := constant(code)) is not None:
        return number(value + step)
    if (
        isinstance(code, ast.BinOp)
        and isinstance(code.op, ast.Add | ast.Sub)
        and constant(code.right) is not None
    ):
        return shifted(code.left, step + constant(code.right) * (1 if isinstance(code.op, ast.Add) else -1))
    return code if step == 0 else py("{0} + {1}" if step > 0 else "{0} - {1}", code, abs(step))


def plus(first: ast.expr, second: ast.expr) -> ast.expr:
    if (step := constant(second)) is not None:
        return shifted(first, step)
    return second if constant(first) == 0 else py("{0} + {1}", first, second)


def called(code: ast.AST) -> str:
    """`np.exp` for a call of that library function, and nothing for anything else."""
    spelling = ast.unparse(code.func) if isinstance(code, ast.Call) else ""
    return spelling[1:] if spelling.startswith(LIBRARY) and "(" not in spelling else ""


def names_in(*trees: ast.AST) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def rename(tree: ast.AST, old: str, new: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == old:
            node.id = new
        elif isinstance(node, ast.arg) and node.arg == old:
            node.arg = new


def base_name(target: ast.expr) -> str:
    """`x` in `x.T.flat[i]`."""
    while isinstance(target, ast.Subscript | ast.Attribute):
        target = target.value
    return target.id if isinstance(target, ast.Name) else ""


def parts_of(code: ast.expr) -> list[ast.expr]:
    return code.elts if isinstance(code, ast.Tuple) else [code]


def without_comments(block: Iterable[ast.stmt]) -> list[ast.stmt]:
    return [line for line in block if not isinstance(line, Comment)]


def blocks_of(block: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    """The block and all those inside it."""
    yield block
    for line in block:
        if isinstance(line, ast.If | ast.For | ast.While):
            yield from blocks_of(line.body)
            yield from blocks_of(line.orelse)


def branch(test: ast.expr, body: list[ast.stmt], otherwise: Iterable[ast.stmt] = ()) -> ast.If:
    return ast.If(test, body, list(otherwise))


def leaves(block: list[ast.stmt]) -> bool:
    """Whether control never reaches the end of a block."""
    last = (without_comments(block) or [ast.Pass()])[-1]
    if isinstance(last, ast.If):
        return leaves(last.body) and leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Raise | ast.Break | ast.Continue)
