"""The part of C++ that a port understands, as a typed tree. It has one node for each meaning.

So `x[i]`, `(T) x` and `T x(a)` are all calls, and `i++` is an assignment. The rest of C++ is `Unsupported`,
which is refused only if the translation comes to it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, dataclass_transform


class Span(NamedTuple):
    """Where a node stands in the preprocessed text."""

    start: int = 0
    end: int = 0
    row: int = 0
    text: str = ""

    def holds(self, node: Node) -> bool:
        return self.start <= node.span.start and node.span.end <= self.end


@dataclass_transform(eq_default=False, field_specifiers=(field,))
@dataclass(eq=False)
class Node:
    span: Span = field(default=Span(), kw_only=True, repr=False)

    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False)

    def walk(self) -> Iterator[Node]:
        waiting: list[object] = [self]
        while waiting:
            if isinstance(part := waiting.pop(), Node):
                yield part
                waiting += reversed(vars(part).values())
            elif isinstance(part, list):
                waiting += reversed(part)

    def names(self) -> list[str]:
        return [node.name for node in self.walk() if isinstance(node, Name | Variable)]


class Unsupported(Node):
    reason: str
    parts: list[Expression] = field(default_factory=list)


class Literal(Node):
    value: bool | int | float | str


class Name(Node):
    """`space::name<types>`, of a variable, a function or a type."""

    name: str
    types: list[Type] = field(default_factory=list)
    space: str = ""
    is_qualified: bool = False
    #: The last part of `space`, which may be a type, as in `matrix<Type>::Identity`.
    owner: Name | None = None


class Member(Node):
    owner: Expression
    member: str
    types: list[Type]


class Call(Node):
    function: Expression
    arguments: list[Expression]


class Operation(Node):
    """With one operand, two, or the three of `?:`. That of `x << a, b` has the target and every item.

    A list in braces has the operator `{}`, and `*p` and `&x` have `pointer*` and `pointer&`. That of a
    lambda which is passed on is `lambda`, with its function and then its captures.
    """

    operator: str
    operands: list[Expression]


class Assignment(Node):
    target: Expression
    #: The `+` of `+=`, if there is one.
    operator: str | None
    value: Expression
    is_postfix: bool = False
    #: It makes a field refer to the value, which may then change whenever the field does.
    binds: bool = False


class Variable(Node):
    """One declarator, or a function's parameter."""

    type: Type
    name: str
    initial: Expression | None
    #: Where the variable ceases to exist.
    scope_end: int
    #: That of a C array.
    length: Expression | None = None
    is_constant: bool = False
    is_reference: bool = False
    is_static: bool = False

    @property
    def is_output(self) -> bool:
        """Whether a change to it is one to another variable."""
        return self.is_reference and not self.is_constant


class Lambda(Node):
    """It stands in a line only until `lambdas` has made it a function."""

    name: str
    #: The text of each capture, such as `&`, `=`, `&x` or `x`.
    captures: list[str]
    result: Type
    parameters: list[Variable]
    body: Block
    scope_end: int


class Captured(Node):
    """What a lambda has copied, and so must not change while it lives."""

    variables: list[str]
    scope_end: int


class Alias(Node):
    name: str
    type: Type


class Return(Node):
    value: Expression | None


class Jump(Enum):
    BREAK = auto()
    CONTINUE = auto()


class Line(Node):
    """A statement up to its semicolon, with the comments beside it."""

    actions: list[Action]
    remarks: list[str] = field(default_factory=list)


class Remarks(Node):
    """A comment on lines of its own."""

    lines: list[str]
    follows_blank: bool


class Block(Node):
    statements: list[Statement]


class If(Node):
    test: Expression
    remarks: list[str]
    body: Block
    otherwise: Block


class Case(Node):
    labels: list[Expression]
    is_default: bool
    #: It runs on through the later cases, up to a `break`.
    statements: list[Statement]


class Switch(Node):
    subject: Expression
    cases: list[Case]


class Loop(Node):
    """Any loop, as a `for`."""

    start: Line
    test: Expression
    step: Statement
    remarks: list[str]
    body: Block


class Each(Node):
    """`for (item : items)`"""

    item: Variable
    items: Expression
    body: Block


class Function(Node):
    name: str
    namespace: str
    type_names: list[str]
    result: Type
    parameters: list[Variable]
    body: Block
    #: The struct of a method or a constructor. Both have become functions, which call the object `self`.
    owner: str = ""

    @property
    def is_constructor(self) -> bool:
        return self.name == self.owner


class Struct(Node):
    name: str
    type_names: list[str]
    #: Only a container can be one. Then the struct is that container, with constructors of its own.
    base: Type | None
    fields: list[Variable]
    aliases: list[Alias]
    #: The static method that gives its one object, if it is a singleton.
    accessor: str = ""


class Omitted(Node):
    """A definition that is in the way only if the translation comes to it."""

    name: str
    reason: str


class Template(Node):
    #: The comment at the very top.
    opening: list[str]
    items: list[Item]
    objective: Function
    namespaces: set[str]
    #: The functions that `VECTORIZE` names.
    vectorized: set[str]
    #: The namespaces that a `using` names, anywhere.
    opened: set[str]


Type = Name | Unsupported
Expression = Literal | Name | Member | Call | Operation | Assignment | Unsupported
Action = Expression | Variable | Lambda | Captured | Alias | Return | Jump
Statement = Line | Remarks | Block | If | Switch | Loop | Each
Item = Line | Remarks | Function | Struct | Omitted
#: The name of the object in a method, that of its `operator()`, and what makes it for a constructor.
SELF, CALL, BLANK = "self", "operator()", "<blank>"
#: How the namespace of a lambda's function begins.
LAMBDA = "<lambda>"
#: Stands for the call of a singleton's accessor, whose name is its argument.
SINGLETON = "<singleton>"
