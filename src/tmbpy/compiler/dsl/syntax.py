"""The core language: a part of Python's syntax, and the nodes that the translator adds to it."""

import ast
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, dataclass_transform

from tmbpy import _core
from tmbpy.compiler.dsl import index
from tmbpy.compiler.dsl.table import OnLabels, Row


@dataclass_transform(eq_default=False)
class Node(ast.expr):
    """Its annotations are its fields, which `ast.walk` and `mapped` follow."""

    def __init_subclass__(cls) -> None:
        cls._fields = tuple(inspect.get_annotations(cls))


class Scope(NamedTuple):
    #: The parameters first, then the others in the order in which they appear.
    variables: list[str]
    #: The names that its inner functions take from outside themselves, and those that it takes itself.
    shared: set[str]
    free: set[str]
    #: What `:=` assigns in a comprehension. These belong to the function around it.
    exported: list[str]
    #: The imports, and then the expressions that may mean something outside the model, each after its parts.
    references: list[ast.AST]
    inner: list["Scope"]


class Function(Node):
    """By itself an argument of the primitive `generate`, which applies it to each item of an iterable."""

    parameters: list[str]
    #: What stands between the commas of its `def`, without defaults: `x`, `/`, `*rest`.
    signature: list[str]
    body: list[Any]
    scope: Scope


class Closure(Node):
    name: str
    defaults: list[ast.keyword]
    function: Function


class Temporary(Node):
    """A variable of the translator's own. The same node is the same variable."""

    wish: str


class Primitive(Node):
    """A call of a function of the runtime's headers. A `str` is passed as a C string."""

    name: str
    arguments: list[ast.expr | str]


class Found(NamedTuple):
    """Whatever this expression means when the model is translated."""

    node: ast.AST


class Entry(NamedTuple):
    """Of the catalogue of distributions and special functions."""

    name: str
    labels: OnLabels


class Need(Node):
    """Something from outside the function, which `link` supplies."""

    target: Found | Row | Entry
    spelling: str
    has_effects: bool


class Call(Node):
    function: ast.expr
    arguments: list[ast.expr | ast.keyword]
    has_effects: bool


class Method(ast.Attribute):
    """The function of a call, which the runtime finds by the type of its owner."""


class Line(Node):
    """A statement that notes the first of these lines of the source for errors, and shows them all."""

    first: int
    last: int


#: All that is left for `lower`. A comparison has one operator, and an assignment one target. A loop has no
#: `else`, and a `while` no test.
CoreExpression = (
    Function | Closure | Temporary | Primitive | Need | Call | ast.Name | ast.Constant | ast.Attribute
    | ast.Subscript | ast.Slice | ast.Starred | ast.keyword | ast.BinOp | ast.Compare | ast.BoolOp
    | ast.UnaryOp | ast.IfExp | ast.NamedExpr | ast.Tuple | ast.List | ast.Dict | ast.JoinedStr
)  # fmt: skip
CoreStatement = (
    Line | ast.Expr | ast.Return | ast.Assign | ast.AugAssign | ast.Delete
    | ast.If | ast.For | ast.While | ast.Break | ast.Continue
)  # fmt: skip


def library_call(name: str, *arguments: ast.expr) -> Call:
    """Of a function that a rewrite needs, whatever the user has called by its name."""
    return Call(Need(index.row(name), name.rpartition(".")[2], False), [*arguments], False)


def failure(kind: type, message: ast.expr) -> ast.stmt:
    """A statement that raises that kind of exception."""
    number = ast.Constant(_core.error_kind(kind))
    return ast.Expr(Primitive("raise_error", [Primitive("ErrorKind", [number]), message]))


def mapped(node: ast.AST, change: Callable[[Any], Any]) -> Any:
    """A copy whose children have been changed. A statement may become a list of them."""
    copy = type(node).__new__(type(node))
    vars(copy).update(vars(node))
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            setattr(copy, name, items := [])
            for item in value:
                changed = change(item) if isinstance(item, ast.AST) else item
                items += changed if isinstance(changed, list) else [changed]
        elif isinstance(value, ast.AST):
            setattr(copy, name, change(value))
    return copy
