"""The Python tree of a port: Python's own `ast`, with comments and notes, and ways to build and read it."""

import ast
import keyword
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

#: The modules that a port may use, by its names for them.
IMPORTS = {
    "builtins": "import builtins",
    "math": "import math",
    "np": "import numpy",
    **{
        key: f"from scipy import {key}"
        for key in ("interpolate", "linalg", "optimize", "signal", "sparse", "special")
    },
    "deepcopy": "from copy import deepcopy",
    "SimpleNamespace": "from types import SimpleNamespace",
    "tmb": "import tmbpy",
}
# What a port calls. Variables give way to these names, except for inputs.
RESERVED = {*IMPORTS, "numpy", "scipy", "tmbpy", "_", "dict", "complex", "isinstance"} - {"signal", "special"}
RESERVED |= {"range", "len", "int", "float", "abs", "max", "min", "zip", "tuple", "list", "ValueError"}


@dataclass(frozen=True)
class Library:
    """A module or a builtin. It stands in an `ast.Constant`, so that no pass takes it for a variable."""

    name: str

    def __repr__(self) -> str:
        return self.name


class Comment(ast.Pass):
    def __init__(self, text: str = "") -> None:
        self.text = text


class Blank(Comment):
    """An empty line."""


@dataclass
class Note:
    """What the later passes and the printer know about a statement."""

    #: The line of the preprocessed text.
    row: int = 0
    trailing: list[str] = field(default_factory=list)
    #: A declaration, before which the variable does not exist.
    declares: bool = False
    #: An assignment that the template does not spell out, to be dropped if nothing reads it.
    is_implied: bool = False
    #: It assigns or returns a whole container, whose size may be any.
    is_container: bool = False
    #: That container is dense, so that `np.where` can choose between two.
    is_dense: bool = False
    #: It reads a parameter, in the model or in a function that the model lends its inputs to.
    reads_parameter: bool = False
    #: It makes a field refer to its value, which may change along with the field.
    binds: bool = False
    #: It changes one number.
    is_number: bool = False
    #: It gives a container another size, unless it has that size.
    resizes: bool = False
    #: Its first target is an invented name for the result of a call.
    has_result: bool = False
    #: An `if` on parameters.
    varies: bool = False


@dataclass
class Function:
    tree: ast.FunctionDef
    #: The positions of the reference parameters that it changes.
    references: list[int] = field(default_factory=list)
    #: Those of them whose new values it returns. The others are arrays that it changes in place.
    outputs: list[int] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [argument.arg for argument in self.tree.args.args]


@dataclass
class Module:
    body: list[ast.stmt]
    #: Those in the body, with the model.
    functions: list[Function]
    model: Function


def note(statement: ast.stmt) -> Note:
    return vars(statement).setdefault("note", Note())


def noted(statement: ast.stmt, **facts: Any) -> ast.stmt:
    vars(statement)["note"] = replace(note(statement), **facts)
    return statement


@dataclass
class _Filler(ast.NodeTransformer):
    parts: tuple[Any, ...]

    def visit_Name(self, node: ast.Name) -> Any:
        part = self.parts[int(node.id[1:])] if node.id[1:].isdigit() else Library(node.id)
        return part if isinstance(part, ast.AST | list) else ast.Constant(part)  # type: ignore[arg-type]


def statement(template: str, *parts: Any) -> Any:
    """In `template`, `{0}`, `{1}`... are trees, constants or lists to spread, and names are a `Library`."""
    tree = ast.parse(template.format(*(f"_{k}" for k in range(len(parts)))))
    return _Filler(parts).visit(tree).body[0]


def py(template: str, *parts: Any) -> Any:
    """The same for an expression."""
    return statement(template, *parts).value


def assign(target: ast.expr, value: object, **facts: Any) -> ast.stmt:
    return noted(statement("{0} = {1}", target, value), **facts)


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def free_name(wanted: str, taken: set[str]) -> str:
    wanted = "".join(c if f"_{c}".isidentifier() else "_" for c in wanted)
    first = f"{wanted}_" if keyword.iskeyword(wanted) or wanted in RESERVED else wanted
    candidates = (first, *(f"{wanted}_{k}" for k in range(2, len(taken) + 3)))
    return next(candidate for candidate in candidates if candidate not in taken)


def packed(parts: list[ast.expr]) -> ast.expr:
    return parts[0] if len(parts) == 1 else ast.Tuple(parts, ast.Load())


def parts_of(code: ast.expr) -> list[ast.expr]:
    return code.elts if isinstance(code, ast.Tuple) else [code]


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
    match code:
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right) if constant(right) is not None:
            return shifted(left, step + constant(right) * (1 if isinstance(sign, ast.Add) else -1))
    return code if step == 0 else py("{0} + {1}" if step > 0 else "{0} - {1}", code, abs(step))


def root(code: ast.expr) -> ast.expr:
    """`x` in `x.T.flat[i]`."""
    return root(code.value) if isinstance(code, ast.Subscript | ast.Attribute) else code


def of_struct(code: Any, struct: str) -> Any:
    """Marks an attribute as a field, a call as making a struct, or a number as an item of a list."""
    vars(code)["struct"] = struct
    return code


def struct_of(code: ast.AST) -> str:
    return vars(code).get("struct", "")


def field_of(code: ast.AST) -> str:
    """`S.x` in `s.x[i]`, and nothing if it is not within a field."""
    if isinstance(code, ast.Attribute) and struct_of(code):
        return f"{struct_of(code)}.{code.attr}"
    return field_of(code.value) if isinstance(code, ast.Subscript | ast.Attribute) else ""


def base_name(target: ast.expr) -> str:
    return ast.unparse(root(target))


def called(code: ast.AST) -> str:
    """`np.exp` for a call of that library function, and nothing for anything else."""
    is_library = isinstance(code, ast.Call) and isinstance(root(code.func), ast.Constant)
    return ast.unparse(code.func) if is_library else ""  # type: ignore[attr-defined]


def own_callee(code: ast.AST) -> str:
    """The same for a call of one of the model's own functions."""
    return code.func.id if isinstance(code, ast.Call) and isinstance(code.func, ast.Name) else ""


def holds(tree: ast.AST, kind: type[ast.AST]) -> bool:
    return any(isinstance(node, kind) for node in ast.walk(tree))


def names_in(*trees: ast.AST) -> set[str]:
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name | ast.arg))
    return {node.id if isinstance(node, ast.Name) else node.arg for node in nodes}


def without_comments(block: Iterable[ast.stmt]) -> list[ast.stmt]:
    return [line for line in block if not isinstance(line, Comment)]


def blocks_of(block: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    """The block and all those inside it."""
    yield block
    for line in block:
        if isinstance(line, ast.If | ast.For | ast.While):
            yield from blocks_of(line.body)
            yield from blocks_of(line.orelse)


def lines_in(block: list[ast.stmt]) -> list[ast.stmt]:
    return [line for inner in blocks_of(block) for line in inner]


def leaves(block: list[ast.stmt]) -> bool:
    """Whether control never reaches the end of a block."""
    last = (without_comments(block) or [ast.Pass()])[-1]
    if isinstance(last, ast.If):
        return leaves(last.body) and leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Raise | ast.Break | ast.Continue)
