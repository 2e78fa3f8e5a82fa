"""A table is a list of rows. The first that fits a name and the types of its arguments translates them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tmbpy.port.library.conversions import converted
from tmbpy.port.library.kinds import Element, Form, Kind
from tmbpy.port.library.values import Value, computed
from tmbpy.port.refusals import Refusal

Result = TypeVar("Result")


@dataclass(frozen=True)
class Kinds:
    """All the types of these forms. What is not given may be anything."""

    forms: Sequence[Form]
    element: Element | None = None
    is_matrix: bool | None = None

    def __contains__(self, kind: Kind) -> bool:
        is_alike = self.element in (None, kind.element) and self.is_matrix in (None, kind.is_matrix)
        return kind.form in self.forms and is_alike


ANY, NUMBER = Kinds(list(Form)), Kinds([Form.SCALAR])
LINE, GRID, ARRAYS = Kinds([Form.COLUMN, Form.ROW]), Kinds([Form.GRID]), Kinds([Form.ARRAY])
EIGEN = Kinds([*LINE.forms, Form.GRID])
DENSE = Kinds([*EIGEN.forms, Form.ARRAY])
LISTS = Kinds([Form.LIST])
REALS, ELEMENTWISE = Kinds(DENSE.forms, Element.REAL), Kinds(DENSE.forms, Element.REAL, is_matrix=False)


@dataclass(frozen=True)
class Row(Generic[Result]):
    name: str
    #: An argument is converted to a `Kind`, and must be one of `Kinds`. The owner of a method comes first.
    takes: Sequence[Kind | Kinds]
    #: It may still decline, with None.
    gives: Callable[..., Result | None]


def look_up(table: Iterable[Row[Result]], name: str, arguments: Sequence[Value]) -> Result | None:
    for row in (row for row in table if row.name == name and len(row.takes) == len(arguments)):
        pairs = list(zip(arguments, row.takes, strict=True))
        try:
            fitted = [converted(x, kind).evaluated() if isinstance(kind, Kind) else x for x, kind in pairs]
        except Refusal:
            continue
        if all(isinstance(kind, Kind) or x.kind in kind for x, kind in pairs) and (
            made := row.gives(*fitted)
        ):
            return made
    return None


def new(template: str, kind: Kind | None = None) -> Callable[..., Value]:
    """Gives a new value, of the type of the first argument unless another is named."""
    return lambda *arguments: computed(template, kind or arguments[0].kind, *arguments)


def with_defaults(
    name: str, takes: Sequence[Kind | Kinds], fewest: int, gives: Callable[..., Result | None]
) -> list[Row[Result]]:
    """The last arguments may be left out."""
    return [Row(name, takes[:count], gives) for count in range(fewest, len(takes) + 1)]


def call(function: str, kind: Kind) -> Callable[..., Value]:
    """Gives a call with the same arguments."""
    return lambda *arguments: computed(f"{function}({{0}})", kind, [x.code for x in arguments])
